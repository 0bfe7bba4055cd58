import { extent } from "d3-array";
import { Chart } from "../chart/chart";
import { Inspector } from "../chart/inspector";
import { padRange } from "../chart/scales";
import { enableZoom } from "../chart/zoom";
import {
  createButton,
  createChangeDetector,
  createDropdown,
  createElement,
  createPanelFrame,
  createToggle,
  setText,
} from "../dom";
import { truncateDistinct } from "../names";
import type { Answer, Axis, Curve, Range } from "../snapshot";
import type { Panel, View } from "../view";
import { drawCurve, drawThumbnail, getCurveExtent, getRowValues } from "./curve";
import { createSliders } from "./sliders";
import { drawSurface } from "./surface";

/** The approximate width of a closed select element. */
const LIST_CHARACTERS = 24;

const canFix = (axis?: Axis) => axis?.typical !== undefined;

/** Return the chart data from the snapshot if present, else from Python's latest answer. */
function getChartData(view: View, second: string | undefined, isSlice: boolean) {
  const { curves, surfaces, revision } = view.snapshot;
  const { layer, at, window } = view.selection;
  const axis = view.axisId ?? "";
  const sent: Answer = second
    ? { surface: surfaces?.find((s) => `${s.axes}` === `${[axis, second]}` && s.layer === layer) }
    : { curve: curves?.[axis] };
  const untouched = second ? Object.keys(at).length === 0 : !isSlice && !window;
  if (!view.can("answer") || (untouched && (sent.curve || sent.surface))) {
    return { answer: sent, current: true };
  }
  const payload = second ? { axis, second, layer, at } : { axis, at: isSlice ? at : null, window };
  const { answer = {}, current } = view.kernel.fetchAnswer("chart", payload, revision);
  view.cacheAxes(answer.axes);
  const axes = answer.axes?.map(({ id }) => id);
  // Reuse the previous answer while a request is pending, but only for the same axes.
  const fits = `${axes}` === `${second ? [axis, second] : axis}`;
  return { answer: fits || current ? answer : sent, current };
}

/** Return the y range of the visible rows and the curve, excluding outliers. */
function getDataRange(view: View, axis: Axis, curve?: Curve): Range {
  if (curve?.domain) return curve.domain;
  const { check, rows, response } = view.snapshot;
  const outliers = new Set(check?.outliers.map(({ row }) => row));
  const [start, end] = axis.domain;
  const positions = axis.values ?? [];
  const visible = (getRowValues(view, curve) ?? []).filter(
    (_, row) => !outliers.has(row) && positions[row] >= start && positions[row] <= end,
  );
  if (!check || !curve) return extent([...(response?.domain ?? []), ...visible]) as Range;
  if (!rows) return getCurveExtent(curve);
  // A slice must not rescale the chart with each move of a slider.
  const model = view.selection.window ? getCurveExtent(curve) : curve.near ? [] : curve.mean;
  return extent([...model, ...visible]) as Range;
}

/** Return a function for a y range that only grows, by at most 35% of the data range. */
function createStableRange() {
  const changed = createChangeDetector();
  let yRange: Range = [0, 1];
  return (key: unknown, data: Range, curve?: Curve): Range => {
    if (changed(key, data)) yRange = padRange(data, 0.06);
    if (!curve) return yRange;
    const [floor, ceiling] = padRange(data, data[0] < data[1] ? 0.35 : 1e9);
    const [low, high] = getCurveExtent(curve);
    const [paddedLow, paddedHigh] = padRange([Math.min(low, data[0]), Math.max(high, data[1])]);
    yRange = [
      low < yRange[0] ? Math.max(paddedLow, floor) : yRange[0],
      high > yRange[1] ? Math.min(paddedHigh, ceiling) : yRange[1],
    ];
    return yRange;
  };
}

function createControls(view: View) {
  const first = createDropdown("Input on the horizontal axis", (axis) =>
    view.updateSelection({ axis }),
  );
  const second = createDropdown("Second input, for a heat map", (id) =>
    view.updateSelection({ axis: view.axisId, second: id || undefined }),
  );
  const layer = createToggle(
    "Heat map of",
    [
      ["mean", "mean", "Colour by the posterior mean."],
      ["sd", "sd", "Colour by the posterior sd: where the model is unsure."],
    ],
    (value) => view.updateSelection({ layer: value }),
  );
  const others = createToggle(
    "Other inputs",
    [
      ["averaged", "average", "Average over the other inputs, as they occur in the data."],
      ["set", "sliders", "Hold the other inputs at values that you set."],
    ],
    (value) => view.updateSelection({ others: value }),
  );
  const rows = createToggle(
    "Rows",
    [
      [
        "adjusted",
        "adjusted",
        "Draw each row without what the other inputs and any offset explain.",
      ],
      [
        "observed",
        "observed",
        "Draw each row at its observed response, which the other inputs move too.",
      ],
    ],
    (value) => view.updateSelection({ rows: value }),
  );
  return { first, second, layer, others, rows };
}

/** Create the prediction panel: a curve or heat map, and its controls. */
export function createPredictionPanel(view: View): Panel {
  const frame = createPanelFrame("prediction", "Prediction");
  const { first, second, layer, others, rows } = createControls(view);
  const chart = new Chart("prediction");
  const inspector = new Inspector(view, chart);
  enableZoom(view, chart, () => inspector.focus);
  const zoomOut = createButton("Zoom out", () => view.updateSelection({ window: undefined }));
  const zoomHint = createElement("span", "gp-muted", "Drag to zoom");
  const components = createElement("div", "gp-components");
  const sliders = createSliders(view);
  const caption = createElement("span", "gp-caption");
  const legend = createElement("span", "gp-legend");
  const choosers = createElement("span", "gp-choosers", "along", first.node, second.node);
  frame.head.append(choosers, createElement("span", "gp-end", layer.node, others.node));
  const footer = createElement(
    "div",
    "gp-footer",
    legend,
    createElement("span", "gp-end", rows.node),
  );
  const above = createElement(
    "div",
    "gp-above",
    caption,
    createElement("span", "gp-end", zoomHint, zoomOut),
  );
  frame.body.append(above, chart.node, footer, components, sliders.node);
  const changed = createChangeDetector();
  const legendChanged = createChangeDetector();
  const verticalRange = createStableRange();

  /** Return the axes that can form a heat map with the current one. */
  function listSecondAxes(): Axis[] {
    const { surfaces = [] } = view.snapshot;
    const isSent = (id: string) => surfaces.some((s) => `${s.axes}` === `${[view.axisId, id]}`);
    if (!canFix(view.getAxis())) return [];
    return view.axes.filter(
      (axis) => axis.id !== view.axisId && canFix(axis) && (view.can("answer") || isSent(axis.id)),
    );
  }

  function drawControls(candidates: Axis[], secondAxis: Axis | undefined, showSliders: boolean) {
    const options = (axes: Axis[], prefix = "") =>
      truncateDistinct(
        axes.map(({ name }) => name),
        LIST_CHARACTERS,
      ).map((name, i): [string, string] => [axes[i].id, prefix + name]);
    first.set(options(view.axes.filter(({ id }) => view.canShow(id))), view.axisId ?? "");
    second.set([["", "alone"], ...options(candidates, "and ")], secondAxis?.id ?? "");
    second.node.hidden = candidates.length === 0;
    layer.set(view.selection.layer);
    layer.node.hidden = !secondAxis;
    others.set(view.selection.others);
    others.node.hidden = !!secondAxis || candidates.length === 0 || !view.can("answer");
    rows.set(view.selection.rows);
    zoomOut.hidden = !view.canZoom || !view.selection.window;
    zoomHint.hidden = !view.canZoom || !zoomOut.hidden;
    chart.node.classList.toggle("gp-zoomable", view.canZoom);
    sliders.draw(showSliders ? candidates.filter((axis) => axis !== secondAxis) : []);
  }

  function drawComponents(axis: Axis, parts: Curve[]) {
    const charts = parts.map(() => new Chart("component"));
    components.replaceChildren(...charts.map(({ node }) => node));
    for (const [i, part] of parts.entries()) drawThumbnail(charts[i], axis, part);
  }

  function draw() {
    const { response, pending, run, status, check, suggested } = view.snapshot;
    frame.show(!!response, pending?.prediction);
    setText(frame.heading, response?.title ?? "Prediction");
    choosers.hidden = !response;
    const candidates = listSecondAxes();
    const secondAxis = candidates.find(({ id }) => id === view.secondId);
    const isSlice = view.selection.others === "set" && (!view.getAxis() || canFix(view.getAxis()));
    const { answer, current } = getChartData(view, secondAxis?.id, isSlice);
    drawControls(
      listSecondAxes(),
      view.getAxis(secondAxis?.id ?? ""),
      view.can("answer") && (isSlice || !!secondAxis),
    );
    const { curve, surface, error } = answer;
    const late = !current && view.kernel.isBusy;
    frame.node.ariaBusy = `${!current}`;
    frame.node.classList.toggle("gp-late", late);
    const subject = curve?.subject ? `The curve is ${curve.subject}. ` : "";
    setText(caption, error ?? subject + ((curve ?? surface)?.caption ?? ""));
    chart.node.classList.toggle("gp-map", (surface?.aspect ?? Infinity) < 1.5);
    rows.node.hidden = !curve?.adjusted;
    components.hidden = !curve?.components;

    const axis = view.getZoomedAxis();
    if (!axis || !response) return;
    const chartKey = [
      run,
      axis.id,
      axis.domain,
      secondAxis?.id,
      answer,
      view.selection.rows,
      !check,
    ];
    if (!changed(chartKey, suggested, chart.size)) return;
    let keys: HTMLElement[];
    if (surface && secondAxis)
      keys = drawSurface(view, chart, inspector, [axis, secondAxis], surface);
    else {
      const key = [run, axis.id, isSlice, status === "sampling"];
      const range = verticalRange(key, getDataRange(view, axis, curve), curve);
      keys = drawCurve(view, chart, inspector, axis, curve, range);
    }
    if (legendChanged(keys.map((key) => key.outerHTML))) {
      legend.replaceChildren(...keys);
      // A wrapped legend changes the chart's height.
      view.redraw();
    }
    drawComponents(axis, curve?.components ?? []);
  }
  return { node: frame.node, draw };
}
