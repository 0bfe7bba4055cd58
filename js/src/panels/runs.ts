import { range } from "d3-array";
import { createChangeDetector, createElement, createPanelFrame } from "../dom";
import type { Panel, View } from "../view";

/** A table of the suggested runs, numbered as in the prediction chart. */
export function createRunsPanel(view: View): Panel {
  const frame = createPanelFrame("runs", "Suggested runs");
  const table = createElement("table");
  frame.body.append(createElement("div", "gp-scroll", table));
  const changed = createChangeDetector();

  function createRow(tag: "th" | "td", texts: string[]) {
    const cells = texts.map((title) =>
      Object.assign(createElement(tag, "gp-name", title), { title }),
    );
    return createElement("tr", "", ...cells);
  }

  function draw() {
    const runCount = Object.values(view.snapshot.suggested ?? {})[0]?.length ?? 0;
    const runs = range(runCount).map((run) => view.describeRun(run).facts);
    frame.show(runCount > 0);
    if (!changed(runs)) return;
    const titles = createRow("th", ["Run", ...(runs[0] ?? []).map(([name]) => name)]);
    const rows = runs.map((facts, i) => createRow("td", [`${i + 1}`, ...facts.map(([, v]) => v)]));
    table.replaceChildren(
      ...(runCount
        ? [createElement("thead", "", titles), createElement("tbody", "", ...rows)]
        : []),
    );
  }
  return { node: frame.node, draw };
}
