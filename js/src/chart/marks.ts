import { area, line } from "d3-shape";
import type { Plot } from "./chart";

export function drawPath(plot: Plot, className: string, outline: string | null) {
  return plot.layer.append("path").attr("class", className).attr("d", outline);
}

export function drawPolyline(plot: Plot, className: string, xs: number[], ys: number[]) {
  const outline = line<number>()
    .defined((y) => Number.isFinite(plot.y(y)))
    .x((_, i) => plot.x(xs[i]))
    .y((y) => plot.y(y))
    .digits(1);
  return drawPath(plot, className, outline(ys));
}

export function drawRibbon(
  plot: Plot,
  className: string,
  xs: number[],
  low: number[],
  high: number[],
) {
  const outline = area<number>()
    .defined((_, i) => Number.isFinite(low[i] + high[i]))
    .x((x) => plot.x(x))
    .y0((_, i) => plot.y(low[i]))
    .y1((_, i) => plot.y(high[i]))
    .digits(1);
  return drawPath(plot, className, outline(xs));
}

/** Return the SVG path of a rectangle between two corners, in pixels. */
export function getRectanglePath(x0: number, y0: number, x1: number, y1: number): string {
  const [left, top, right, bottom] = [x0, y0, x1, y1].map((value) => value.toFixed(1));
  return `M${left},${top}H${right}V${bottom}H${left}Z`;
}

/** Draw points as one path of round line caps, which renders faster than circles. */
export function drawDots(
  plot: Plot,
  className: string,
  xs: number[],
  ys: number[],
  keep: (row: number) => boolean = () => true,
) {
  let outline = "";
  for (const [row, x] of xs.entries()) {
    if (!keep(row) || !Number.isFinite(x + ys[row])) continue;
    outline += `M${plot.x(x).toFixed(1)},${plot.y(ys[row]).toFixed(1)}h0`;
  }
  const diameter = xs.length > 300 ? 3.4 : xs.length > 60 ? 4.2 : 5.4;
  return drawPath(plot, `gp-dots ${className}`, outline).attr("stroke-width", diameter);
}

/** Draw a short line from each censored point, in the direction of its unknown value. */
export function drawCensored(plot: Plot, xs: number[], ys: number[], censoring: number[] = []) {
  const lines = censoring.map((sign, row) =>
    sign && Number.isFinite(xs[row] + ys[row])
      ? `M${plot.x(xs[row]).toFixed(1)},${plot.y(ys[row]).toFixed(1)}v${-8 * sign}`
      : "",
  );
  if (lines.length > 0) drawPath(plot, "gp-censored", lines.join(""));
}
