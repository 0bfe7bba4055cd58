import { createDropdown, createElement, createPanelFrame } from "../dom";
import type { Contrast, Panel, View } from "../view";
import { createEstimates } from "./estimates";

/** Create the panel that compares two values of a discrete input, overall and by subgroup. */
export function createContrastPanel(view: View): Panel {
  const frame = createPanelFrame("contrast", "Contrast");
  const estimates = createEstimates(view, "contrast");

  function updateContrast(change: Partial<Contrast>) {
    const { contrast } = view.selection;
    if (contrast) view.updateSelection({ contrast: { ...contrast, ...change } });
  }
  const input = createDropdown("Input to contrast", (axis) =>
    view.updateSelection({ contrast: axis ? { axis, first: 1, second: 0 } : undefined }),
  );
  const first = createDropdown("First value", (index) => updateContrast({ first: +index }));
  const second = createDropdown("Baseline value", (index) => updateContrast({ second: +index }));
  const by = createDropdown("Subgroups", (id) => updateContrast({ by: id || undefined }));
  const details = createElement("span", "gp-choosers", first.node, "minus", second.node, by.node);
  frame.head.append(createElement("span", "gp-choosers", "of", input.node), details);
  frame.body.replaceWith(estimates.node);

  function draw() {
    const { discreteValues = {}, status } = view.snapshot;
    const axes = view.axes.filter(({ id }) => discreteValues[id]);
    frame.show(axes.length > 0 && view.can("answer") && status !== "sampling");
    const { contrast } = view.selection;
    const listAxes = (prefix: string, excludedId?: string) =>
      axes
        .filter(({ id }) => id !== excludedId)
        .map(({ id, name }): [string, string] => [id, prefix + name]);
    input.set([["", "an input…"], ...listAxes("")], contrast?.axis ?? "");
    details.hidden = !contrast;
    estimates.draw(contrast);
    if (!contrast) return;
    const values = discreteValues[contrast.axis] ?? [];
    const options = values.map((text, index): [string, string] => [`${index}`, text]);
    first.set(options, `${contrast.first}`);
    second.set(options, `${contrast.second}`);
    by.set([["", "overall"], ...listAxes("by ", contrast.axis)], contrast.by ?? "");
    by.node.hidden = axes.length < 2;
  }
  return { node: frame.node, draw };
}
