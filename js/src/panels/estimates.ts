import { extent } from "d3-array";
import { scaleLinear } from "d3-scale";
import { createChangeDetector, createElement, setText } from "../dom";
import { formatNumber } from "../format";
import type { Estimate, Range } from "../snapshot";
import type { View } from "../view";

function createCells({ label, value, bounds }: Estimate, scale: (value: number) => number) {
  const gauge = createElement(
    "span",
    "gp-gauge gp-gauge-estimate",
    createElement("b", value < 0 ? "gp-negative" : ""),
    createElement("i"),
  );
  const [low, high] = bounds ?? [value, value];
  for (const [name, position] of Object.entries({ zero: 0, low, mid: value, high })) {
    gauge.style.setProperty(`--${name}`, `${scale(position)}%`);
  }
  return [
    Object.assign(createElement("span", "gp-name", label), { title: label }),
    gauge,
    createElement("b", "gp-value", `${value > 0 ? "+" : ""}${formatNumber(value)}`),
    createElement(
      "span",
      "gp-muted",
      bounds ? `${formatNumber(low)} to ${formatNumber(high)}` : "",
    ),
  ];
}

/** Create a forest plot of the estimates with which Python answers requests on `topic`. */
export function createEstimates(view: View, topic: string) {
  const caption = createElement("span", "gp-caption");
  const plot = createElement("div", "gp-estimates");
  const node = createElement("div", "gp-panel-body", caption, plot);
  const changed = createChangeDetector();

  /** Show the answer to `request`; without a request or a finished fit, show nothing. */
  function draw(request?: object) {
    const { status, revision } = view.snapshot;
    node.hidden = !request || !view.can("answer") || status === "sampling";
    if (!request || node.hidden) return;
    const { answer, current } = view.kernel.fetchAnswer(topic, request, revision);
    const { estimates = [], error, caption: text } = (current && answer) || {};
    node.ariaBusy = `${!current}`;
    setText(caption, error ?? (text ? `${text} Lines are 95% intervals.` : "Computing…"));
    if (!changed(estimates)) return;
    const ends = estimates.flatMap(({ value, bounds = [] }) => [0, value, ...bounds]);
    const scale = scaleLinear(extent(ends) as Range, [0, 100]);
    plot.replaceChildren(...estimates.flatMap((estimate) => createCells(estimate, scale)));
  }
  return { node, draw };
}
