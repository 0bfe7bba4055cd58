import { max } from "d3-array";
import { Chart } from "../chart/chart";
import { drawProportions } from "../chart/proportions";
import {
  createChangeDetector,
  createElement,
  createLegendItem,
  createPanelFrame,
  setText,
} from "../dom";
import type { Panel, View } from "../view";
import { drawThumbnail } from "./curve";

/** Create the panel of the response's distribution in subgroups of the selected input. */
export function createDistributionsPanel(view: View): Panel {
  const frame = createPanelFrame("distributions", "Distribution of the response");
  const legend = createElement("span", "gp-legend gp-end");
  const gallery = createElement("div", "gp-components gp-subgroups");
  frame.head.append(legend);
  frame.body.append(gallery);
  const changed = createChangeDetector();

  function draw() {
    const { distributions, revision } = view.snapshot;
    const curves = distributions?.subgroups[view.axisId ?? ""] ?? [];
    frame.show(curves.length > 0);
    if (!distributions || !changed(revision, view.axisId, gallery.clientWidth)) return;
    const { title, quantity, observedLabel, axis } = distributions;
    setText(frame.heading, title);
    legend.replaceChildren(
      createLegendItem("mean", quantity, "The model's probability, averaged over these rows."),
      createLegendItem("shares", observedLabel, "From these rows alone, with a 95% interval."),
    );
    const charts = curves.map(() => new Chart("distribution"));
    gallery.replaceChildren(...charts.map(({ node }) => node));
    const heights = curves.flatMap(({ mean, proportions }) => [
      ...mean,
      ...(proportions?.upper ?? []),
    ]);
    for (const [i, curve] of curves.entries()) {
      const plot = drawThumbnail(charts[i], axis, curve, [0, max(heights) ?? 1]);
      if (curve.proportions) drawProportions(plot, curve.proportions);
    }
  }
  return { node: frame.node, draw };
}
