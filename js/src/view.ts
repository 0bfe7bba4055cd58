import { Connection } from "./connection";
import { formatNumber, formatPosition, formatWithinRange } from "./format";
import { Kernel, type Model } from "./kernel";
import { type Axis, EMPTY_SNAPSHOT, parsePayload, type Range, type Snapshot } from "./snapshot";
import { Tooltip, type TooltipContent } from "./tooltip";

/** `first` and `second` index the discrete values of `axis`; `by` is the subgroups' axis id. */
export interface Contrast {
  axis: string;
  first: number;
  second: number;
  by?: string;
}

/** The user's selections in one view. */
export interface Selection {
  axis?: string;
  second?: string;
  layer: "mean" | "sd";
  others: "averaged" | "set";
  rows: "adjusted" | "observed";
  at: Record<string, number>;
  /** The zoomed range of the axis. */
  window?: Range;
  /** An index into the displayed rows. */
  row?: number;
  contrast?: Contrast;
}

export interface Panel {
  node: HTMLElement;
  draw(): void;
}

const createSelection = (): Selection => ({
  layer: "mean",
  others: "averaged",
  rows: "adjusted",
  at: {},
});

/** The state that links the panels of one view. */
export class View {
  snapshot: Snapshot;
  selection = createSelection();
  readonly kernel: Kernel;
  readonly connection: Connection;
  readonly tooltip: Tooltip;
  /** One callback per chart that highlights a row. */
  readonly highlighters: ((row?: number) => void)[] = [];
  /** Axes received in answers; the snapshot holds only the most relevant ones. */
  private readonly fetched = new Map<string, Axis>();

  constructor(
    private readonly model: Model,
    root: HTMLElement,
    readonly redraw: () => void,
  ) {
    this.snapshot = parsePayload(model.get("snapshot") || EMPTY_SNAPSHOT);
    this.kernel = new Kernel(model, redraw);
    this.connection = new Connection(model, root, () => {
      if (this.connection?.isDisconnected) this.reset();
      redraw();
    });
    this.tooltip = new Tooltip(root);
  }

  readSnapshot(): void {
    const { run, rows } = this.snapshot;
    this.snapshot = parsePayload(this.model.get("snapshot") || EMPTY_SNAPSHOT);
    if (this.snapshot.run !== run) this.reset();
    else if (`${this.snapshot.rows?.labels}` !== `${rows?.labels}`) {
      // The displayed rows have changed, so row indices and cached answers are invalid.
      this.selection.row = undefined;
      this.fetched.clear();
      this.kernel.dropAnswers();
    }
  }

  private reset(): void {
    this.selection = createSelection();
    this.fetched.clear();
    this.kernel.clearExchanges();
  }

  updateSelection(change: Partial<Selection>): void {
    if ("axis" in change) this.selection.window = undefined;
    if (change.window) this.selection.axis = this.axisId;
    Object.assign(this.selection, change);
    if (this.selection.second === this.axisId) this.selection.second = undefined;
    this.redraw();
  }

  can(capability: Snapshot["capabilities"][number]): boolean {
    return !this.connection.isDisconnected && this.snapshot.capabilities.includes(capability);
  }

  get canZoom(): boolean {
    const axis = this.getAxis();
    return this.can("answer") && axis?.typical !== undefined && !axis.levels && !this.secondId;
  }

  /** Return the current axis, restricted to the zoomed range. */
  getZoomedAxis(): Axis | undefined {
    const [axis, { window }] = [this.getAxis(), this.selection];
    return axis && window && this.canZoom ? { ...axis, domain: window, span: window } : axis;
  }

  /** Whether the curve along axis `id` is cached or can be requested. */
  canShow(id: string): boolean {
    return this.can("answer") || this.snapshot.curves?.[id] !== undefined;
  }

  get axisId(): string | undefined {
    const { axis } = this.selection;
    return axis && this.canShow(axis) ? axis : this.snapshot.defaultAxis;
  }

  get secondId(): string | undefined {
    return this.selection.axis ? this.selection.second : this.snapshot.secondAxis;
  }

  get axes(): Axis[] {
    const sent = this.snapshot.axes ?? [];
    const others = [...this.fetched.values()].filter((a) => !sent.some((b) => b.id === a.id));
    return [...sent, ...others];
  }

  getAxis(id = this.axisId): Axis | undefined {
    return this.axes.find((axis) => axis.id === id);
  }

  cacheAxes(axes: Axis[] = []): void {
    for (const axis of axes) this.fetched.set(axis.id, axis);
  }

  /** Highlight `row` in every chart; by default, the selected row. */
  highlight(row = this.selection.row): void {
    for (const ring of this.highlighters) ring(row);
  }

  formatResponse(value: number): string {
    const [low, high] = this.snapshot.response?.domain ?? [0, 1];
    return formatWithinRange(value, high - low);
  }

  describeRun(run: number): TooltipContent {
    const { suggested = {} } = this.snapshot;
    const axes = this.axes.filter(({ id }) => suggested[id]);
    const facts: TooltipContent["facts"] = axes.map((a) => [
      a.name,
      formatPosition(a, suggested[a.id][run]),
    ]);
    return { title: `Suggested run ${run + 1}`, facts };
  }

  describeRow(row: number, axes = [this.getAxis()]): TooltipContent {
    const { rows, response, check } = this.snapshot;
    const facts: TooltipContent["facts"] = [];
    for (const axis of axes) {
      if (axis?.values) facts.push([axis.name, formatPosition(axis, axis.values[row])]);
    }
    if (rows?.y && response) {
      const { label, outcome } = response;
      const y = rows.y[row];
      const bound = ["≤ ", "", "≥ "][1 + (rows.censoring?.[row] ?? 0)];
      facts.push(
        outcome ? [outcome.name, outcome.values[y]] : [label, bound + this.formatResponse(y)],
      );
    }
    if (rows?.trials) facts.push(["trials", formatNumber(rows.trials[row], 7)]);
    if (check) {
      facts.push([
        check.fitLabel,
        check.observed ? check.fit[row].toFixed(3) : this.formatResponse(check.fit[row]),
      ]);
      facts.push([check.residualLabel, formatNumber(check.residual[row])]);
    }
    return { title: `Row ${rows?.labels[row]}`, facts };
  }
}
