/** The payloads that Python sends. Panels omit whatever is absent. */

export type Status = "idle" | "sampling" | "done" | "stopped" | "failed";
export type Tone = "quiet" | "busy" | "good" | "warn" | "bad";
export type Range = [number, number];
/** Lower end, centre, upper end. */
export type Interval = [number, number, number];

export interface Statistic {
  label: string;
  value: string;
  help: string;
}

export interface Header {
  title: string;
  facts: string[];
  tone: Tone;
  verdict: string;
  statistics: Statistic[];
  message: string;
  /** The notes of the model's summary. */
  notes?: string[];
}

export interface Parameter {
  key: string;
  label: string;
  subtitle: string;
  help: string;
  interval?: Interval;
  /** Set if the posterior is close to the prior. */
  remark?: string;
  /** Absent when the parameter does not vary; bins are equal on a log scale. */
  histogram?: { domain: Range; mass: number[]; prior?: number[] };
  traces?: number[][];
  draws?: number;
}

export interface Axis {
  id: string;
  name: string;
  /** Times are in days, and datetimes in local time. */
  kind: "number" | "factor" | "datetime" | "duration" | "time of day";
  /** Slider values are `origin` plus a multiple of `step`, displayed to `precision`. */
  origin: number;
  step: number;
  precision: number;
  /** The minimum spacing of the column's values. */
  quantum: number;
  /** The chart's range and the data's range. */
  domain: Range;
  span: Range;
  levels?: string[];
  /** The initial slider value; absent for an axis that cannot be fixed. */
  typical?: number;
  /** For longitudes across this meridian: positions above it are labelled 360 lower. */
  wrap_at?: number;
  /** The position of each shown row. */
  values?: number[];
  /** Ranges without data. */
  empty_ranges?: Range[];
}

export interface Band {
  key: "confidence" | "prediction";
  label: string;
  help: string;
  lower: number[];
  upper: number[];
}

export interface Grid {
  grid: number[];
  precision: number;
  /** If true, the points alternate between a local minimum and the adjacent maximum. */
  envelope: boolean;
}

export interface Proportions {
  xLabel: string;
  yLabel: string;
  positions: number[];
  observed: number[];
  lower: number[];
  upper: number[];
  totals: number[];
  unit: "rows" | "trials";
}

export interface Curve extends Grid {
  label: string;
  mean: number[];
  /** Widest first. */
  bands: Band[];
  /** Additive parts of the curve. */
  components?: Curve[];
  /** Each displayed row's response, adjusted for the other inputs. */
  adjusted?: number[];
  /** A histogram of the rows, under a density. */
  bars?: { edges: number[]; densities: number[] };
  /** The proportion of positive labels, binned along the axis. */
  proportions?: Proportions;
  /** Replaces the response's range. */
  domain?: Range;
  caption?: string;
  /** With group effects, which group the curve is for. */
  subject?: string;
  /** Set for a slice: whether it is far from every row, per grid point. */
  remote?: number[];
  /** Set for a slice: whether it passes near each shown row. */
  near?: number[];
}

/** The response's distribution: a survival curve, or a probability per value. */
export interface Distributions {
  title: string;
  quantity: string;
  observedLabel: string;
  axis: Axis;
  /** By the id of the input's axis, a curve for each subgroup of the rows. */
  subgroups: Record<string, Curve[]>;
}

export interface Surface {
  axes: [string, string];
  layer: "mean" | "sd";
  label: string;
  caption: string;
  grids: [Grid, Grid];
  /** For a map, its ground width over its height. */
  aspect?: number;
  /** Row by row, from the low end of both axes. */
  values: number[];
}

export interface Input {
  id: string;
  name: string;
  /** In the input's own units. */
  lengthscale?: Interval;
  unit?: string;
  /** The lengthscale as a multiple of the input's range. */
  relative?: Interval;
  /** Its posterior in equal log bins over that interval, in percent of the tallest bin. */
  histogram?: number[];
  inclusion?: number;
  share?: Interval;
  /** The main effect's part of `share`. */
  alone?: number;
}

export interface Inputs {
  total: number;
  listed: Input[];
  /** All inputs in equal bins, when there are too many to list. */
  profile?: { label: string; values: number[] };
  /** The resolved model settings. */
  choices?: [name: string, value: string][];
  help: Partial<Record<"lengthscale" | "inclusion" | "share", string>>;
}

export interface Check {
  statistics: Statistic[];
  fitLabel: string;
  residualLabel: string;
  fit: number[];
  /** What `fit` should equal, if not the response itself. */
  observed?: number[];
  observedLabel?: string;
  residual: number[];
  /** Rows with a larger absolute residual are drawn at the edge of the charts. */
  residualLimit: number;
  /** Worst first; `row` is an index into the displayed rows. */
  outliers: { row: number; sds: number }[];
  /** If present, replaces the chart of observed values against `fit`. */
  calibration?: Proportions;
  caption?: string;
  /** For a multiclass model, which labels the scores cover. */
  remark?: string;
  coverage?: { level: number; observed: number; help: string }[];
}

export interface Snapshot {
  status: Status;
  /** Changes with each new fit. */
  run: number;
  /** Changes whenever cached answers become stale. */
  revision: number;
  header: Header;
  /** The request types that Python currently accepts. */
  capabilities: ("answer" | "stop" | "extend")[];
  /** The selector of the fit, for a model of several labels or responses. */
  labels?: { options: string[]; chosen: number };
  parameters?: Parameter[];
  response?: {
    label: string;
    domain?: Range;
    title?: string;
    /** For labels: the column's name, and the label of each value of y. */
    outcome?: { name: string; values: string[] };
  };
  /** `censoring` is -1 if the response is at most `y`, 1 if it is at least `y`, and else 0. */
  rows?: { labels: string[]; y?: number[]; censoring?: number[]; trials?: number[]; total: number };
  axes?: Axis[];
  /** The axis shown until the user selects one. */
  defaultAxis?: string;
  /** The default second axis, if the default chart is a map. */
  secondAxis?: string;
  /** By axis, the position of each suggested run. */
  suggested?: Record<string, number[]>;
  /** By axis, the values of each input that can be contrasted. */
  discreteValues?: Record<string, string[]>;
  curves?: Record<string, Curve>;
  surfaces?: Surface[];
  distributions?: Distributions;
  inputs?: Inputs;
  check?: Check;
  /** Placeholder text for each empty panel, by panel name. */
  pending?: Record<string, string>;
}

export interface Estimate {
  label: string;
  value: number;
  /** The 95% interval; absent for a sum of omitted estimates. */
  bounds?: Range;
}

export interface Answer {
  estimates?: Estimate[];
  caption?: string;
  axes?: Axis[];
  curve?: Curve;
  surface?: Surface;
  inputs?: Inputs;
  error?: string;
}

/** Shown until the first snapshot arrives, which may be after the first render. */
export const EMPTY_SNAPSHOT = JSON.stringify({
  status: "idle",
  run: 0,
  revision: 0,
  header: { title: "", facts: [], tone: "quiet", verdict: "Loading", statistics: [], message: "" },
  capabilities: [],
} satisfies Snapshot);

/** Parse Python's JSON, in which an array is base64 float32 with an offset and a unit. */
export function parsePayload<T>(text: string): T {
  return JSON.parse(text, (_key, value) => {
    if (typeof value?.float32 !== "string") return value;
    const bytes = Uint8Array.from(atob(value.float32), (char) => char.charCodeAt(0));
    return Array.from(new Float32Array(bytes.buffer), (x) => value.offset + value.unit * x);
  });
}
