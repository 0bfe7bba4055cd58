/** The prediction along one axis: a line with bands, or intervals for a factor. */

import { extent } from "d3-array";
import type { Chart, Plot } from "../chart/chart";
import type { Inspector } from "../chart/inspector";
import {
  drawCensored,
  drawDots,
  drawPath,
  drawPolyline,
  drawRibbon,
  getRectanglePath,
} from "../chart/marks";
import { drawProportions } from "../chart/proportions";
import {
  createAxisScale,
  createLinearScale,
  createPaddedAxisScale,
  jitterPositions,
  padRange,
} from "../chart/scales";
import { drawSuggested } from "../chart/suggested";
import { createLegendItem } from "../dom";
import { formatPosition, formatWithinRange } from "../format";
import type { Axis, Curve, Range } from "../snapshot";
import type { TooltipContent } from "../tooltip";
import type { View } from "../view";

export function getCurveExtent({ mean, bands }: Curve): Range {
  const values = [...mean, ...bands.flatMap((band) => [...band.lower, ...band.upper])];
  const [low = 0, high = 1] = extent(values.filter(Number.isFinite));
  return [low, high];
}

/** Return the rows' y values, adjusted or observed according to the selection. */
export function getRowValues(view: View, curve?: Curve): number[] | undefined {
  return (view.selection.rows === "adjusted" && curve?.adjusted) || view.snapshot.rows?.y;
}

/** Return the ranges of `axis` that are far from every row. */
function findEmptyRanges(axis: Axis, { grid, remote }: Curve): Range[] {
  if (!remote) return axis.empty_ranges ?? [];
  const edge = (i: number) => {
    if (axis.levels) return i - 0.5;
    return (grid[Math.max(i - 1, 0)] + grid[Math.min(i, grid.length - 1)]) / 2;
  };
  const ranges: Range[] = [];
  for (const [i, isRemote] of remote.entries()) {
    if (!isRemote) continue;
    if (remote[i - 1]) ranges[ranges.length - 1][1] = edge(i + 1);
    else ranges.push([edge(i), edge(i + 1)]);
  }
  return ranges;
}

function drawHatching(plot: Plot, [from, to]: Range): void {
  const [left, width] = [plot.x(from), Math.max(plot.x(to) - plot.x(from), 0)];
  let lines = "";
  for (let x = -plot.height; x < width; x += 7) {
    lines += `M${x},${plot.height}l${plot.height},${-plot.height}`;
  }
  const stretch = plot.layer.append("svg").attr("class", "gp-gap");
  stretch.attr("x", left).attr("width", width).attr("height", plot.height);
  stretch.append("rect").attr("width", width).attr("height", plot.height);
  stretch.append("path").attr("d", lines);
}

/** Draw the area from the minima of `low` to the maxima of `high`. */
function drawEnvelope(
  plot: Plot,
  className: string,
  grid: number[],
  low: number[],
  high: number[],
) {
  const edge = (ys: number[], side: number) =>
    grid.flatMap((x, i) => (i % 2 === side ? [`${plot.x(x)},${plot.y(ys[i])}`] : []));
  drawPath(plot, className, `M${[...edge(low, 0), ...edge(high, 1).reverse()].join("L")}Z`);
}

function drawBands(plot: Plot, axis: Axis, { grid, bands, envelope }: Curve): void {
  for (const { key, lower, upper } of bands) {
    const className = `gp-band gp-${key}`;
    if (envelope) drawEnvelope(plot, className, grid, lower, upper);
    else if (!axis.levels) drawRibbon(plot, className, grid, lower, upper);
    else {
      const bar = (code: number, i: number) =>
        getRectanglePath(
          plot.x(code - 0.3),
          plot.y(upper[i]),
          plot.x(code + 0.3),
          plot.y(lower[i]),
        );
      drawPath(plot, className, grid.map(bar).join(""));
    }
  }
}

function drawHistogram(plot: Plot, { edges, densities }: NonNullable<Curve["bars"]>): void {
  const bar = (height: number, i: number) =>
    getRectanglePath(plot.x(edges[i]), plot.y(height), plot.x(edges[i + 1]), plot.y(0));
  drawPath(plot, "gp-histogram", densities.map(bar).join(""));
}

function drawMean(plot: Plot, axis: Axis, { grid, mean, envelope }: Curve): void {
  const dash = (code: number, i: number) =>
    `M${plot.x(code - 0.3)},${plot.y(mean[i])}H${plot.x(code + 0.3)}`;
  if (axis.levels) drawPath(plot, "gp-mean", grid.map(dash).join(""));
  else if (envelope) drawEnvelope(plot, "gp-mean gp-envelope", grid, mean, mean);
  else drawPolyline(plot, "gp-mean", grid, mean);
}

function describePoint(axis: Axis, curve: Curve, i: number): TooltipContent {
  const [low, high] = getCurveExtent(curve);
  const text = (value: number) => formatWithinRange(value, high - low);
  const facts: TooltipContent["facts"] = [[curve.label, text(curve.mean[i])]];
  for (const { label, lower, upper } of curve.bands.toReversed()) {
    facts.push([label, `${text(lower[i])} to ${text(upper[i])}`]);
  }
  return { title: `${axis.name} = ${formatPosition(axis, curve.grid[i], curve.precision)}`, facts };
}

/** Draw the curve, if there is one yet, with the rows. Returns the legend. */
export function drawCurve(
  view: View,
  chart: Chart,
  inspector: Inspector,
  axis: Axis,
  curve: Curve | undefined,
  domain: Range,
): HTMLElement[] {
  const { response, rows, suggested } = view.snapshot;
  const description = `${response?.label} along ${axis.name}. Arrow keys read out values.`;
  const plot = chart.drawAxes(
    description,
    createPaddedAxisScale(axis),
    createLinearScale(domain, response?.label),
  );
  const xs = jitterPositions(axis);
  const heights = getRowValues(view, curve);
  const [floor, ceiling] = padRange(domain, -0.015);
  const ys = heights?.map((y) => Math.min(Math.max(y, floor), ceiling));
  const isBeyond = (row: number) => !!heights && (heights[row] < floor || heights[row] > ceiling);
  const [start, end] = axis.domain;
  const emptyRanges = (curve ? findEmptyRanges(axis, curve) : [])
    .map(([from, to]): Range => [Math.max(from, start), Math.min(to, end)])
    .filter(([from, to]) => from < to);

  if (curve?.bars) drawHistogram(plot, curve.bars);
  if (curve) drawBands(plot, axis, curve);
  for (const gap of emptyRanges) drawHatching(plot, gap);
  // Draw few rows above the line, and many rows below it.
  const lineOnTop = xs.length > 150;
  if (curve && !lineOnTop) drawMean(plot, axis, curve);
  const near = curve?.near;
  if (!ys) drawPath(plot, "gp-rug", xs.map((x) => `M${plot.x(x)},${plot.height}v-7`).join(""));
  else if (!near) drawDots(plot, "gp-rows", xs, ys);
  else {
    drawDots(plot, "gp-rows gp-far", xs, ys, (row) => !near[row]);
    drawDots(plot, "gp-rows gp-near", xs, ys, (row) => !!near[row]);
  }
  if (ys) drawCensored(plot, xs, ys, rows?.censoring);
  if (ys) drawDots(plot, "gp-outside", xs, ys, isBeyond).attr("stroke-width", 6);
  if (curve && lineOnTop) drawMean(plot, axis, curve);
  if (curve?.proportions) drawProportions(plot, curve.proportions);
  const runs = suggested?.[axis.id] && drawSuggested(view, plot, suggested[axis.id]);
  inspector.setTargets(
    ys && { xs, ys, describe: (row) => view.describeRow(row) },
    curve && {
      xs: curve.grid,
      ys: curve.mean,
      fillsPlane: curve.envelope,
      describe: (i) => describePoint(axis, curve, i),
    },
    runs?.targets,
  );

  const legend = (curve?.bands ?? [])
    .map((b) => createLegendItem(b.key, b.label, b.help))
    .reverse();
  if (rows && xs.length > 0) {
    const label = xs.length < rows.total ? `${xs.length} of the rows` : "rows";
    const help = near
      ? "The data. Rows far from the sliders' values are faint."
      : "The data. Point at a row to find it in the other charts, or click it for its values.";
    legend.push(createLegendItem("rows", label, help));
  }
  if (rows?.censoring) {
    const help =
      "The response is at least, or at most, the value drawn: it lies in the line's direction.";
    legend.push(createLegendItem("censored", "censored", help));
  }
  if (xs.some((x, row) => isBeyond(row) && x >= start && x <= end)) {
    const help = "Outlying rows, drawn at the edge. Point at one for its value.";
    legend.push(createLegendItem("outside", "off the chart", help));
  }
  if (runs) legend.push(runs.legend);
  if (curve?.envelope) {
    const help = "The cycles are too many to draw, so these lines join their crests and troughs.";
    legend.unshift(createLegendItem("envelope", "envelope", help));
  }
  if (curve?.proportions) {
    const help = `The share of successes among the ${curve.proportions.unit} here, with a 95% interval.`;
    legend.push(createLegendItem("shares", curve.proportions.yLabel, help));
  }
  if (emptyRanges.length > 0) {
    const help = "No row lies near here, so the curve rests on the model's assumptions.";
    legend.push(createLegendItem("gap", "no data", help));
  }
  return legend;
}

/** Draw a small chart of `curve`, without rows. */
export function drawThumbnail(
  chart: Chart,
  axis: Axis,
  curve: Curve,
  heights = getCurveExtent(curve),
) {
  const { grid, label } = curve;
  const domain = axis.levels ? axis.domain : (extent(grid) as Range);
  const horizontal = { ...createAxisScale({ ...axis, domain }), label };
  const plot = chart.drawAxes(
    `Curve of ${label}`,
    horizontal,
    createLinearScale(padRange(heights)),
  );
  drawBands(plot, axis, curve);
  drawMean(plot, axis, curve);
  return plot;
}
