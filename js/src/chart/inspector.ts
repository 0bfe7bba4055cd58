import { least, range } from "d3-array";
import { createChangeDetector } from "../dom";
import type { TooltipContent } from "../tooltip";
import type { View } from "../view";
import type { Chart } from "./chart";

/** Inspectable points, in data coordinates. */
export interface Targets {
  xs: number[];
  ys: number[];
  /** True for a 2D grid, where the pointer's y coordinate is also used. */
  fillsPlane?: boolean;
  describe(index: number): TooltipContent;
}

const HIT_RADIUS = 9;
const STEPS: Record<string, number> = { ArrowRight: 1, ArrowLeft: -1, PageUp: 10, PageDown: -10 };

/**
 * Pointer and keyboard inspection of a chart. The pointer finds a row if one is near, else a
 * point of the model. Left and right step through points; up and down switch between the two sets.
 * A click, or Enter, opens a row.
 */
export class Inspector {
  private rows?: Targets;
  private model?: Targets;
  private runs?: Targets;
  private readonly domainChanged = createChangeDetector();
  private step = -1;
  private inspected?: { targets: Targets; index: number };
  private pressedAt = 0;
  private keyboardOnRows = false;
  private readonly ring;

  constructor(
    private readonly view: View,
    private readonly chart: Chart,
  ) {
    this.ring = chart.overlay.append("circle").attr("class", "gp-ring");
    view.highlighters.push((row) => this.mark(this.rows, row));
    chart.node.tabIndex = 0;
    chart.node.addEventListener("pointermove", (event) => this.onPointer(event));
    chart.node.addEventListener("keydown", (event) => this.onKey(event));
    chart.node.addEventListener("pointerdown", (event) => {
      this.pressedAt = event.clientX;
      this.onPointer(event);
    });
    chart.node.addEventListener("click", (event) => {
      if (Math.abs(event.clientX - this.pressedAt) < HIT_RADIUS / 2) this.openRow();
    });
    for (const type of ["pointerleave", "blur"]) {
      chart.node.addEventListener(type, () => this.inspect());
    }
  }

  setTargets(rows?: Targets, model?: Targets, runs?: Targets): void {
    // After a zoom, the tooltip would describe a point that has moved.
    if (this.domainChanged(this.chart.plot?.x.domain()) && this.inspected) this.view.tooltip.hide();
    this.runs = runs;
    this.rows = rows;
    this.model = model;
    this.mark(rows, this.view.selection.row);
  }

  /** The x coordinate of the inspected point. */
  get focus(): number | undefined {
    return this.inspected?.targets.xs[this.inspected.index];
  }

  private openRow(): void {
    const { inspected } = this;
    if (inspected && inspected.targets === this.rows)
      this.view.updateSelection({ row: inspected.index });
  }

  private locate(targets: Targets | undefined, index: number | undefined) {
    const { plot } = this.chart;
    if (!plot || !targets || index === undefined) return undefined;
    const at = [plot.x(targets.xs[index]), plot.y(targets.ys[index])];
    return at[0] > -1 && at[0] < plot.width + 1 && Number.isFinite(at[1]) ? at : undefined;
  }

  private mark(targets?: Targets, index?: number): void {
    const at = this.locate(targets, index);
    this.ring.attr("r", at ? 5 : 0);
    if (at) this.ring.attr("cx", at[0]).attr("cy", at[1]);
  }

  private inspect(targets?: Targets, index?: number): void {
    this.view.highlight(targets === this.rows ? index : undefined);
    this.inspected = targets && index !== undefined ? { targets, index } : undefined;
    if (this.inspected) this.mark(targets, index);
    const at = this.locate(targets, index);
    const [left, top] = this.chart.corner;
    if (!at || !targets || index === undefined) this.view.tooltip.hide();
    else this.view.tooltip.show(targets.describe(index), left + at[0], top + at[1]);
  }

  private onPointer(event: PointerEvent): void {
    const [left, top] = this.chart.corner;
    const findNearest = (
      targets: Targets | undefined,
      isHorizontalOnly: boolean,
      maxDistance: number,
    ) => {
      const distance = (index: number) => {
        const [x, y] = this.locate(targets, index) ?? [Infinity, Infinity];
        return Math.hypot(left + x - event.clientX, isHorizontalOnly ? 0 : top + y - event.clientY);
      };
      const index = least(range(targets?.xs.length ?? 0), distance);
      return index !== undefined && distance(index) < maxDistance ? index : undefined;
    };
    const row = findNearest(this.rows, false, this.model ? HIT_RADIUS : 3 * HIT_RADIUS);
    const run = findNearest(this.runs, false, HIT_RADIUS);
    if (run !== undefined) this.inspect(this.runs, run);
    else if (row !== undefined) this.inspect(this.rows, row);
    else this.inspect(this.model, findNearest(this.model, !this.model?.fillsPlane, Infinity));
  }

  private onKey(event: KeyboardEvent): void {
    if (event.key === "Enter") this.openRow();
    const switches = event.key === "ArrowUp" || event.key === "ArrowDown";
    if (!switches && !(event.key in STEPS)) return;
    event.preventDefault();
    if (switches) this.keyboardOnRows = !this.keyboardOnRows;
    const targets = (this.keyboardOnRows && this.rows) || this.model || this.rows;
    if (!targets) return;
    const order = range(targets.xs.length)
      .filter((index) => this.locate(targets, index))
      .sort((a, b) => targets.xs[a] - targets.xs[b]);
    this.step = Math.min(Math.max(this.step + (STEPS[event.key] ?? 0), 0), order.length - 1);
    this.inspect(targets, order[this.step]);
  }
}
