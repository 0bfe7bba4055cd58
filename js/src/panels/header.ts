import {
  attachHelp,
  createButton,
  createChangeDetector,
  createDropdown,
  createElement,
  setText,
} from "../dom";
import type { Statistic } from "../snapshot";
import type { Panel, View } from "../view";

/** Update the statistics in place, so that focus and tooltips persist during a fit. */
export function drawStatistics(container: HTMLElement, statistics: Statistic[]): void {
  container.hidden = statistics.length === 0;
  while (container.children.length > statistics.length) container.lastChild?.remove();
  for (const [i, { label, value, help }] of statistics.entries()) {
    const node =
      container.children[i] ??
      container.appendChild(
        createElement("span", "gp-statistic", createElement("span"), " ", createElement("b")),
      );
    attachHelp(node as HTMLElement, help);
    setText(node.children[0], label);
    setText(node.children[1], value);
  }
}

/** Return a notice about a disconnected or busy kernel or a stale static copy, or "". */
function getNotice({ connection, kernel, snapshot }: View): string {
  const isSampling = snapshot.status === "sampling";
  if (connection.isDisconnected) {
    const what = isSampling ? "an unfinished fit" : "the dashboard";
    return `The kernel is gone, so this is a static copy of ${what}. Run the cell again for a live one.`;
  }
  if (kernel.isBusy) {
    const advice = isSampling ? " To stop the fit now, interrupt the kernel." : "";
    return `The kernel is busy, and will answer when it is free.${advice}`;
  }
  return connection.isStaticCopyStale
    ? "Saving the notebook would not keep this fit, because the page was reloaded. Show the model's widget() again before you save."
    : "";
}

/** Create the header: model description, status, diagnostics and sampler controls. */
export function createHeader(view: View): Panel {
  const title = createElement("div", "gp-title");
  const facts = createElement("div", "gp-facts");
  const verdict = createElement("span", "gp-verdict");
  verdict.role = "status";
  const statistics = createElement("span", "gp-statistics");
  const stop = createButton("Stop", () => view.kernel.request("stop"));
  stop.dataset.help = "Stop sampling and keep the draws so far.";
  const extend = createButton("More draws", () => view.kernel.request("extend"));
  extend.dataset.help = "Continue the same chains in the background.";
  const label = createDropdown("Response or label to show", (code) =>
    view.kernel.request("label", { code: +code }),
  );
  const message = createElement("div", "gp-message");
  const bar = createElement(
    "div",
    "gp-bar",
    createElement("div", "gp-identity", title, facts),
    createElement("div", "gp-state", label.node, verdict, statistics, stop, extend),
  );
  const state = createElement("div", "gp-message gp-notice");
  state.role = "status";
  const notes = createElement("ul", "gp-message gp-notes");
  notes.ariaLabel = "Notes";
  const notesChanged = createChangeDetector();
  const node = createElement("div", "gp-header", bar, state, message, notes);

  function draw() {
    const { header, status } = view.snapshot;
    const isInterrupted = view.connection.isDisconnected && status === "sampling";
    node.dataset.tone = isInterrupted ? "warn" : header.tone;
    setText(title, header.title);
    setText(facts, header.facts.join(" · "));
    setText(verdict, isInterrupted ? "Unfinished" : header.verdict);
    drawStatistics(statistics, header.statistics);
    const { options = [], chosen = 0 } = view.snapshot.labels ?? {};
    label.set(
      options.map((text, code) => [`${code}`, text]),
      `${chosen}`,
    );
    label.node.hidden = options.length === 0;
    label.node.disabled = !view.can("answer");
    stop.hidden = !view.can("stop");
    extend.hidden = !view.can("extend");
    message.hidden = !header.message;
    message.role = header.tone === "bad" ? "alert" : "note";
    setText(message, header.message);
    setText(state, getNotice(view));
    state.hidden = !state.textContent;
    notes.hidden = !header.notes?.length;
    if (notesChanged(header.notes)) {
      notes.replaceChildren(...(header.notes ?? []).map((note) => createElement("li", "", note)));
    }
  }
  return { node, draw };
}
