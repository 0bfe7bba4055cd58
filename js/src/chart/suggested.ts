import { groups, range } from "d3-array";
import { createLegendItem } from "../dom";
import type { View } from "../view";
import type { Plot } from "./chart";
import type { Targets } from "./inspector";
import { drawPath } from "./marks";
import { CHARACTER_WIDTH } from "./scales";

const RADIUS = 6;
/** Vertical distance between stacked markers, in pixels. */
const STACK_STEP = 15;
const MAX_LISTED_RUNS = 4;

/** Marker positions at the top of a curve's chart, stacked where they would overlap. */
function stackMarkers(plot: Plot, xs: number[]): number[] {
  const levels: number[] = [];
  for (const x of xs) {
    const isNear = (other: number) => Math.abs(plot.x(x) - plot.x(xs[other])) < 5 * RADIUS;
    const occupied = levels.filter((_, other) => isNear(other));
    levels.push(range(xs.length).find((level) => !occupied.includes(level)) ?? 0);
  }
  return levels.map((level) => plot.y.invert(Math.min(RADIUS + level * STACK_STEP, plot.height)));
}

/** Draw the suggested runs as numbered markers, with vertical lines if `heights` is absent. */
export function drawSuggested(view: View, plot: Plot, xs: number[], heights?: number[]) {
  const ys = heights ?? stackMarkers(plot, xs);
  const isWithin = (at: number, length: number) => at > -RADIUS / 2 && at < length + RADIUS / 2;
  const visible = xs
    .map((x, run) => ({ run, x: plot.x(x), y: plot.y(ys[run]) }))
    .filter(({ x, y }) => isWithin(x, plot.width) && isWithin(y, plot.height));
  if (!heights)
    drawPath(plot, "gp-plumb", visible.map((p) => `M${p.x},${p.y}V${plot.height}`).join(""));
  // A marker on the edge moves inwards, so that it is not clipped.
  const clamp = (at: number, length: number) => Math.min(Math.max(at, RADIUS), length - RADIUS);
  for (const point of visible) {
    [point.x, point.y] = [clamp(point.x, plot.width), clamp(point.y, plot.height)];
  }
  const diamonds = visible.map(
    ({ x, y }) => `M${x - RADIUS},${y}L${x},${y - RADIUS}L${x + RADIUS},${y}L${x},${y + RADIUS}Z`,
  );
  drawPath(plot, "gp-suggested", diamonds.join(""));

  // Markers that coincide on a heat map share one label.
  const clusters = groups(visible, (a) =>
    visible.find((b) => Math.hypot(a.x - b.x, a.y - b.y) < 2 * RADIUS),
  );
  for (const [, members] of clusters) {
    const { x, y } = members[0];
    const numbers = members.map(({ run }) => run + 1);
    const text = numbers.length > MAX_LISTED_RUNS ? `${numbers.length} runs` : numbers.join(",");
    const offset = RADIUS + 2 + (text.length * CHARACTER_WIDTH) / 2;
    const label = plot.layer.append("text").attr("class", "gp-run-label").text(text);
    label.attr("x", x + (x + 2 * offset > plot.width ? -offset : offset));
    label.attr("y", Math.min(Math.max(y + 4, 10), plot.height - 3));
  }
  const hiddenCount = xs.length - visible.length;
  const title = hiddenCount ? `suggested (${hiddenCount} off the chart)` : "suggested";
  const help = "The runs that suggest() last returned. Point at one for all its inputs.";
  const targets: Targets = { xs, ys, describe: (run) => view.describeRun(run) };
  return { targets, legend: createLegendItem("suggested", title, help) };
}
