/** The prediction over two inputs, as a heat map. */

import { bisect, extent } from "d3-array";
import { interpolateRgbBasis } from "d3-interpolate";
import type { Chart } from "../chart/chart";
import type { Inspector } from "../chart/inspector";
import { drawDots } from "../chart/marks";
import { createAxisScale, jitterPositions } from "../chart/scales";
import { drawSuggested } from "../chart/suggested";
import { createElement } from "../dom";
import { formatPosition, formatWithinRange } from "../format";
import type { Axis, Grid, Surface } from "../snapshot";
import type { View } from "../view";

/** Both colour maps are monotonic in lightness, for readers with colour vision deficiency. */
const COLOR_MAPS = {
  mean: ["#2b1a5e", "#33508f", "#24868e", "#3fb57a", "#a5d94a", "#fbe94a"],
  sd: ["#1a1238", "#5b1a78", "#a8327d", "#ea5f5f", "#fda873", "#fcf3bd"],
};
const PIXELS = 168;

const createGridScale = (axis: Axis, { grid }: Grid) =>
  createAxisScale({ ...axis, domain: [grid[0], grid[grid.length - 1]] });

/** The grid's value at fractions of the way along each axis: interpolated, or by cell for a factor. */
function createSampler({ values, grids }: Surface, axes: Axis[]) {
  const columns = grids[0].grid.length;
  const locate = (fraction: number, side: number) => {
    const { grid } = grids[side];
    const cell = Math.floor(fraction * grid.length);
    if (axes[side].levels || grid.length < 2) return [cell, cell, 0];
    const at = grid[0] + fraction * (grid[grid.length - 1] - grid[0]);
    const next = bisect(grid, at, 1, grid.length - 1);
    return [next - 1, next, (at - grid[next - 1]) / (grid[next] - grid[next - 1])];
  };
  return (horizontal: number, vertical: number) => {
    const [left, right, u] = locate(horizontal, 0);
    const [below, above, v] = locate(vertical, 1);
    const inRow = (row: number) =>
      values[row * columns + left] * (1 - u) + values[row * columns + right] * u;
    return inRow(below) * (1 - v) + inRow(above) * v;
  };
}

function renderHeatMap(surface: Surface, axes: Axis[], low: number, high: number): string {
  const ramp = interpolateRgbBasis(COLOR_MAPS[surface.layer]);
  const palette = Array.from({ length: 256 }, (_, shade) => [
    ...(ramp(shade / 255).match(/\d+/g) ?? []).map(Number),
    255,
  ]);
  // A factor's cells need more pixels to keep sharp edges.
  const [width, height] = axes.map((axis) => (axis.levels ? 3 * PIXELS : PIXELS));
  const image = new ImageData(width, height);
  const valueAt = createSampler(surface, axes);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const [column, row] = [pixel % width, Math.floor(pixel / width)];
    const value = valueAt((column + 0.5) / width, 1 - (row + 0.5) / height);
    const shade = Math.round((255 * (value - low)) / (high - low || 1));
    image.data.set(palette[shade] ?? [], 4 * pixel);
  }
  const canvas = Object.assign(createElement("canvas"), { width, height });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas.toDataURL();
}

/** Draw the heat map with the rows on it. Returns the legend. */
export function drawSurface(
  view: View,
  chart: Chart,
  inspector: Inspector,
  axes: Axis[],
  surface: Surface,
): HTMLElement[] {
  const [horizontal, vertical] = axes;
  const { values, grids, label } = surface;
  const description = `Heat map of ${label} over ${horizontal.name} and ${vertical.name}. Arrow keys read out values.`;
  const plot = chart.drawAxes(
    description,
    createGridScale(horizontal, grids[0]),
    createGridScale(vertical, grids[1]),
    surface.aspect,
  );
  const [low = 0, high = 1] = extent(values);
  // Limit the digits of a nearly constant surface.
  const text = (value: number) =>
    formatWithinRange(value, Math.max(high - low, Math.abs(high) / 100));
  plot.layer
    .append("image")
    .attr("class", "gp-heat")
    .attr("width", plot.width)
    .attr("height", plot.height)
    .attr("preserveAspectRatio", "none")
    .attr("href", renderHeatMap(surface, axes, low, high));
  const [xs, ys] = [jitterPositions(horizontal), jitterPositions(vertical, 0.754878)];
  drawDots(plot, "gp-halo", xs, ys).attr("stroke-width", 4.6);
  drawDots(plot, "gp-on-heat", xs, ys).attr("stroke-width", 2.8);

  const [columns, rows] = grids.map(({ grid }) => grid);
  const gridX = rows.flatMap(() => columns);
  const gridY = rows.flatMap((row) => columns.map(() => row));
  const [runsX, runsY] = axes.map(({ id }) => view.snapshot.suggested?.[id]);
  const runs = runsX && runsY && drawSuggested(view, plot, runsX, runsY);
  inspector.setTargets(
    { xs, ys, describe: (row) => view.describeRow(row, axes) },
    {
      xs: gridX,
      ys: gridY,
      fillsPlane: true,
      describe: (i) => ({
        title: `${label} ${text(values[i])}`,
        facts: [
          [horizontal.name, formatPosition(horizontal, gridX[i], grids[0].precision)],
          [vertical.name, formatPosition(vertical, gridY[i], grids[1].precision)],
        ],
      }),
    },
    runs?.targets,
  );

  const bar = createElement("i", "gp-ramp");
  bar.style.background = `linear-gradient(to right, ${COLOR_MAPS[surface.layer]})`;
  const legend = [
    createElement("span", "gp-key", createElement("b", "", label), text(low), bar, text(high)),
  ];
  return runs ? [...legend, runs.legend] : legend;
}
