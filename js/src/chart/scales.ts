import { range } from "d3-array";
import { format } from "d3-format";
import { scaleLinear, scaleLog, scaleUtc } from "d3-scale";
import { DAY, formatDuration, formatNumber, wrapLongitude } from "../format";
import { truncateDistinct, truncateEnd } from "../names";
import type { Axis, Range } from "../snapshot";

export const CHARACTER_WIDTH = 6.2;
const MIN_LEVEL_CHARACTERS = 3;

export interface Tick {
  value: number;
  text: string;
}

/** The domain, label and ticks of one chart axis. */
export interface AxisScale {
  label?: string;
  domain: Range;
  log?: boolean;
  /** `spacing` is the minimum distance between labels, in pixels. */
  ticks(pixels: number, spacing: number): Tick[];
}

export function padRange([low, high]: Range, fraction = 0.04): Range {
  const margin = (high - low || Math.abs(low) || 1) * fraction;
  return [low - margin, high + margin];
}

export function createLinearScale(domain: Range, label?: string): AxisScale {
  const scale = scaleLinear().domain(domain);
  const size = Math.max(...domain.map(Math.abs));
  const specifier = size >= 1e7 || size < 1e-3 ? "~e" : size >= 1e4 ? ",f" : "f";
  function ticks(pixels: number, spacing: number) {
    let count = Math.max(Math.floor(pixels / spacing), 2);
    if (scale.ticks(count).length < 2) count += 2;
    const text = scale.tickFormat(count, specifier);
    return scale.ticks(count).map((value) => ({ value, text: value ? text(value) : "0" }));
  }
  return { label, domain, ticks };
}

export function createLogScale(domain: Range): AxisScale {
  const [low, high] = domain.map(Math.log10);
  function ticks(pixels: number, spacing: number) {
    if (high - low < 0.8) return createLinearScale(domain).ticks(pixels, spacing);
    const perDecade = pixels / spacing / (high - low);
    const stride = Math.ceil(1 / perDecade);
    const multiples = perDecade > 2.5 ? [1, 2, 5] : perDecade > 1.3 ? [1, 3] : [1];
    return range(Math.floor(low / stride) * stride, high, stride)
      .flatMap((power) => multiples.map((multiple) => Number(`${multiple}e${power}`)))
      .filter((value) => value >= domain[0] && value <= domain[1])
      .map((value) => ({ value, text: value >= 1e4 ? format("~e")(value) : formatNumber(value) }));
  }
  return { domain, log: true, ticks };
}

export function createUnlabelledScale(domain: Range, log = false): AxisScale {
  return { domain, log, ticks: () => [] };
}

export function createAxisScale(axis: Axis): AxisScale {
  const { levels, domain, name: label } = axis;
  if (levels) {
    const ticks = (pixels: number) => {
      const slotLength = Math.floor(pixels / levels.length / CHARACTER_WIDTH) - 1;
      // If even the shortest labels would overlap, the chart shows every few levels in full.
      const available = slotLength < MIN_LEVEL_CHARACTERS ? 8 : Math.min(slotLength, 18);
      return truncateDistinct(levels, available).map((level, value) => ({
        value,
        text: truncateEnd(level, available),
      }));
    };
    return { label, domain: [-0.5, levels.length - 0.5], ticks };
  }
  const plain = createLinearScale(domain, label);
  if (axis.kind === "number") {
    // An integer input gets only integer ticks.
    const isNamed = ({ value }: Tick) => !axis.quantum || Number.isInteger(value);
    const ticks = (pixels: number, spacing: number) =>
      plain
        .ticks(Math.min(pixels, axis.quantum ? spacing * (domain[1] - domain[0]) : pixels), spacing)
        .filter(isNamed)
        .map(({ value, text }) => ({
          value,
          text: axis.wrap_at ? formatNumber(wrapLongitude(axis, value), 8) : text,
        }));
    return { label, domain, ticks };
  }
  const scale = scaleUtc().domain(domain.map((days) => days * DAY));
  const write = (specifier: string, date: Date) => scale.tickFormat(0, specifier)(date);
  function name(date: Date, i: number, dates: Date[]): string {
    if (axis.kind === "duration") return formatDuration(+date);
    const all = (unit: number) => dates.every((other) => +other % unit === 0);
    const clock = all(60_000) ? "%H:%M" : all(1000) ? "%H:%M:%S" : "%H:%M:%S.%L";
    if (axis.kind === "time of day") return write(clock, date);
    // Each unit is named at the first tick, and wherever it changes.
    const isNew = (unit: string) => i === 0 || write(unit, date) !== write(unit, dates[i - 1]);
    const day = isNew("%Y") ? "%-d %b %Y" : "%-d %b";
    if (!all(DAY)) return write(isNew("%j") ? `${day} ${clock}` : clock, date);
    if (dates.some((other) => other.getUTCDate() > 1)) return write(day, date);
    if (dates.every((other) => other.getUTCMonth() === 0)) return write("%Y", date);
    return write(isNew("%Y") ? "%b %Y" : "%b", date);
  }
  function ticks(pixels: number, spacing: number): Tick[] {
    const dates =
      axis.kind === "duration" && domain[1] - domain[0] > 5
        ? plain.ticks(pixels, spacing).map(({ value }) => new Date(value * DAY))
        : scale.ticks(Math.max(pixels / spacing, 2));
    return dates.map((date, i) => ({ value: +date / DAY, text: name(date, i, dates) }));
  }
  return { label, domain, ticks };
}

/** Like `createAxisScale`, padded so that a row at the lower limit is not clipped. */
export function createPaddedAxisScale(axis: Axis): AxisScale {
  const start = Math.min(axis.domain[0], padRange(axis.span, 0.012)[0]);
  return createAxisScale({ ...axis, domain: [start, axis.domain[1]] });
}

export function toPixels(axisScale: AxisScale, pixels: Range) {
  return (axisScale.log ? scaleLog() : scaleLinear()).domain(axisScale.domain).range(pixels);
}

/** Return the rows' positions, with deterministic jitter within each level of a factor. */
export function jitterPositions(axis: Axis, multiplier = 0.618034): number[] {
  const values = axis.values ?? [];
  if (!axis.levels) return values;
  return values.map((code, row) => code + (((row * multiplier) % 1) - 0.5) * 0.44);
}
