/** Observed proportions with their 95% intervals. */

import { formatFinePercent } from "../format";
import type { Proportions } from "../snapshot";
import type { TooltipContent } from "../tooltip";
import type { Plot } from "./chart";
import { drawDots, drawPath } from "./marks";

export function drawProportions(
  plot: Plot,
  { positions, observed, lower, upper }: Proportions,
): void {
  const whisker = (at: number, i: number) =>
    `M${plot.x(at)},${plot.y(lower[i])}V${plot.y(upper[i])}`;
  drawPath(plot, "gp-shares", positions.map(whisker).join(""));
  drawDots(plot, "gp-shares gp-share", positions, observed);
}

export function describeProportion(proportions: Proportions, i: number): TooltipContent {
  return {
    title: `${proportions.xLabel} ${formatFinePercent(proportions.positions[i])}`,
    facts: [
      [proportions.yLabel, formatFinePercent(proportions.observed[i])],
      [
        "95% interval",
        `${formatFinePercent(proportions.lower[i])} to ${formatFinePercent(proportions.upper[i])}`,
      ],
      [proportions.unit, proportions.totals[i].toLocaleString("en")],
    ],
  };
}
