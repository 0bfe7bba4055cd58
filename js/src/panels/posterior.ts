import { max, range } from "d3-array";
import { Chart } from "../chart/chart";
import { drawPath, drawPolyline, getRectanglePath } from "../chart/marks";
import { createLinearScale, createLogScale, createUnlabelledScale } from "../chart/scales";
import {
  attachHelp,
  createChangeDetector,
  createElement,
  createLegendItem,
  createPanelFrame,
  setText,
} from "../dom";
import { formatInterval, formatNumber } from "../format";
import type { Parameter } from "../snapshot";
import type { Panel, View } from "../view";

const CHAIN_COLOURS = 4;

function drawHistogram(chart: Chart, { label, histogram, interval }: Parameter): void {
  if (!histogram) return;
  const { domain, mass, prior } = histogram;
  const plot = chart.drawAxes(
    `Histogram of ${label}`,
    createLogScale(domain),
    createUnlabelledScale([0, 1.04]),
  );
  const width = plot.width / mass.length;
  const maxMass = max([...mass, ...(prior ?? [])]) || 1;
  const bars = { inside: "", outside: "" };
  for (const [bin, height] of mass.entries()) {
    if (height <= 0) continue;
    const [left, right] = [bin * width, (bin + 1) * width];
    const inside = !interval || (right >= plot.x(interval[0]) && left <= plot.x(interval[2]));
    const top = plot.y(height / maxMass);
    bars[inside ? "inside" : "outside"] += getRectanglePath(
      left + 0.5,
      top,
      right - 0.5,
      plot.height,
    );
  }
  drawPath(plot, "gp-bars", bars.inside);
  drawPath(plot, "gp-bars gp-tails", bars.outside);
  if (prior) {
    const centres = prior.map((_, bin) => plot.x.invert((bin + 0.5) * width));
    const heights = prior.map((height) => height / maxMass);
    drawPolyline(plot, "gp-prior", centres, heights);
  }
}

function drawTraces(chart: Chart, { label, histogram, traces = [], draws = 1 }: Parameter): void {
  if (!histogram) return;
  const horizontal = createLinearScale([0, Math.max(draws, 10)]);
  const plot = chart.drawAxes(
    `Trace of ${label} in each chain`,
    horizontal,
    createUnlabelledScale(histogram.domain, true),
  );
  for (const [chain, trace] of traces.entries()) {
    const steps = range(trace.length).map((i) => (i * draws) / Math.max(trace.length - 1, 1));
    drawPolyline(plot, `gp-trace gp-chain-${chain % CHAIN_COLOURS}`, steps, trace);
  }
}

function createParameterBlock(key: string) {
  const [name, subtitle] = [createElement("b"), createElement("span", "gp-muted")];
  const title = createElement("span", "gp-name", name, " ", subtitle);
  const [centre, ends] = [createElement("b"), createElement("span", "gp-muted")];
  const estimate = attachHelp(
    createElement("span", "gp-estimate", centre, " ", ends),
    "The posterior median, and the interval that holds 95% of the draws.",
  );
  const histogram = new Chart(`histogram-${key}`);
  const traces = new Chart(`traces-${key}`);
  const charts = createElement("div", "gp-pair", histogram.node, traces.node);
  const remark = createElement("span", "gp-caption");
  const node = createElement(
    "div",
    "gp-parameter",
    createElement("div", "gp-line", title, estimate),
    remark,
    charts,
  );

  function describe(parameter: Parameter) {
    const { interval } = parameter;
    setText(name, parameter.label);
    setText(subtitle, parameter.subtitle);
    attachHelp(title, parameter.help);
    setText(remark, parameter.remark ?? "");
    estimate.hidden = !interval;
    setText(centre, interval ? formatNumber(interval[1]) : "");
    setText(ends, interval && interval[0] < interval[2] ? `(${formatInterval(interval)})` : "");
    charts.hidden = !parameter.histogram;
    node.classList.toggle("gp-fixed", !parameter.histogram);
  }
  function draw(parameter: Parameter) {
    drawHistogram(histogram, parameter);
    drawTraces(traces, parameter);
  }
  return { node, describe, draw };
}

/** Create the panel of parameter histograms, priors and traces. */
export function createPosteriorPanel(view: View): Panel {
  const frame = createPanelFrame("posterior", "Posterior");
  const priorKey = createLegendItem(
    "prior",
    "prior",
    "What the model believed before seeing the response, on the same scale as the draws. The lower it lies under them, the more the data have taught.",
  );
  const legend = createElement(
    "span",
    "gp-legend gp-end",
    createLegendItem(
      "bars",
      "draws",
      "The draws of all chains, on a log scale. The pale tails lie outside the 95% interval.",
    ),
    priorKey,
    createLegendItem(
      "chains",
      "chains",
      "Each chain's draws in order, on the histogram's scale. Chains that overlap and do not drift have converged.",
    ),
  );
  frame.head.append(legend);
  let blocks: ReturnType<typeof createParameterBlock>[] = [];
  const keysChanged = createChangeDetector();
  const changed = createChangeDetector();

  function draw() {
    const { parameters = [], pending } = view.snapshot;
    frame.show(parameters.length > 0, pending?.posterior);
    legend.hidden = !parameters.some((parameter) => parameter.histogram);
    priorKey.hidden = !parameters.some((parameter) => parameter.histogram?.prior);
    if (keysChanged(parameters.map(({ key }) => key))) {
      blocks = parameters.map(({ key }) => createParameterBlock(key));
      frame.body.replaceChildren(...blocks.map((block) => block.node));
    }
    for (const [i, block] of blocks.entries()) block.describe(parameters[i]);
    if (!changed(parameters, frame.body.clientWidth, frame.body.clientHeight)) return;
    for (const [i, block] of blocks.entries()) block.draw(parameters[i]);
  }
  return { node: frame.node, draw };
}
