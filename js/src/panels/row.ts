import {
  createButton,
  createChangeDetector,
  createElement,
  createPanelFrame,
  setText,
} from "../dom";
import type { Panel, View } from "../view";
import { createEstimates } from "./estimates";

/** Create the panel with the selected row's values and the explanation of its prediction. */
export function createRowPanel(view: View): Panel {
  const frame = createPanelFrame("row", "The chosen row");
  const close = createButton("Close", () => view.updateSelection({ row: undefined }));
  const values = createElement("div", "gp-choices gp-cells");
  const explanation = createEstimates(view, "explain");
  frame.head.append(createElement("span", "gp-end", close));
  frame.body.append(values, explanation.node);
  const [changed, rowChanged] = [createChangeDetector(), createChangeDetector()];

  function draw() {
    const { row } = view.selection;
    frame.show(row !== undefined);
    if (rowChanged(row)) view.highlight();
    if (row === undefined) return;
    // A density has no response to explain.
    explanation.draw(view.snapshot.rows?.y && { row });
    const inputs = view.axes.filter(({ typical, levels }) => typical !== undefined || levels);
    const { title, facts } = view.describeRow(row, inputs);
    if (!changed(title, facts)) return;
    setText(frame.heading, title);
    values.replaceChildren(
      ...facts.map(([key, value]) =>
        createElement("div", "", createElement("span", "gp-muted", key), value),
      ),
    );
  }
  return { node: frame.node, draw };
}
