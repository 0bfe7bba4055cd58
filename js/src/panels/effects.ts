import { extent } from "d3-array";
import { Chart } from "../chart/chart";
import {
  createButton,
  createChangeDetector,
  createElement,
  createPanelFrame,
  setText,
} from "../dom";
import { formatPercent } from "../format";
import { truncateDistinct } from "../names";
import type { Input, Range } from "../snapshot";
import type { Panel, View } from "../view";
import { drawThumbnail, getCurveExtent } from "./curve";

const MIN_INTERACTION = 0.01;
const NAME_CHARACTERS = 20;
const LEVELS_PER_COLUMN = 3;
const MIN_COLUMN_WIDTH = 154;

function describeInteractions(inputs: Input[]): string {
  if (!inputs.some(({ share }) => share)) return "";
  const parts = inputs
    .map(({ name, share, alone = 0 }) => ({ name, part: (share?.[1] ?? 0) - alone }))
    .filter(({ part }) => part >= MIN_INTERACTION)
    .sort((a, b) => b.part - a.part)
    .map(({ name, part }) => `${name} ${formatPercent(part)}`);
  return parts.length
    ? `Interactions add to the shares of: ${parts.slice(0, 8).join(", ")}. A heat map shows a pair.`
    : `No input has a share of ${formatPercent(MIN_INTERACTION)} in interactions.`;
}

/** Create the panel of all available effect curves, on a common y scale. */
export function createEffectsPanel(view: View): Panel {
  const frame = createPanelFrame("effects", "Effect of each input");
  const caption = createElement("span", "gp-caption");
  const gallery = createElement("div", "gp-components gp-gallery");
  frame.body.append(caption, gallery);
  const changed = createChangeDetector();

  function draw() {
    const { curves = {}, axes = [], inputs, revision } = view.snapshot;
    const plotted = axes.filter(
      ({ id, typical, levels }) => curves[id] && (typical !== undefined || levels),
    );
    // Marginal densities have no common scale.
    frame.show(plotted.length > 1 && !!inputs?.help.share);
    if (frame.node.hidden || !changed(revision, plotted.length, gallery.clientWidth)) return;
    setText(caption, describeInteractions(inputs?.listed ?? []));
    const parts = plotted.map(({ id }) => curves[id]);
    const thumbnails = parts.map((curve) => ({ ...curve, bands: curve.bands.slice(-1) }));
    const domain = extent(thumbnails.flatMap(getCurveExtent)) as Range;
    const names = truncateDistinct(
      plotted.map(({ name }) => name),
      NAME_CHARACTERS,
    );
    const maxSpan = Math.min(Math.floor(gallery.clientWidth / MIN_COLUMN_WIDTH), 6);
    const charts = plotted.map(({ id, name, levels = [] }) => {
      const chart = new Chart("effect");
      const selectButton = createButton("", () => view.updateSelection({ axis: id }), "gp-pick");
      selectButton.ariaLabel = `Enlarge the curve of ${name}`;
      selectButton.append(chart.node);
      // A factor takes more grid columns, so that every level keeps its label.
      const span = Math.min(Math.ceil(levels.length / LEVELS_PER_COLUMN), maxSpan);
      if (span > 1) selectButton.style.gridColumn = `span ${span}`;
      return { chart, selectButton };
    });
    gallery.replaceChildren(...charts.map(({ selectButton }) => selectButton));
    for (const [i, { chart }] of charts.entries()) {
      drawThumbnail(chart, plotted[i], { ...thumbnails[i], label: names[i] }, domain);
    }
  }
  return { node: frame.node, draw };
}
