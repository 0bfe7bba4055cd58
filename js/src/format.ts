import { format } from "d3-format";
import type { Axis, Interval } from "./snapshot";

export const DAY = 86_400_000;
export const formatPercent = format(".0%");

/** Format a percentage, with two significant digits below 10%. */
export function formatFinePercent(share: number): string {
  return share >= 0.0995 || share < 5e-5 ? formatPercent(share) : format(".2~p")(share);
}

/** Format `value` to `digits` significant digits, with an exponent at extreme magnitudes. */
export function formatNumber(value: number, digits = 3): string {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size === 0) return "0";
  const plain = size >= 1e-4 && size < 10 ** Math.max(7, digits);
  return format(plain ? `,.${digits}~r` : `.${digits - 1}~e`)(value);
}

export function formatInterval([lower, , upper]: Interval): string {
  return `${formatNumber(lower)} to ${formatNumber(upper)}`;
}

/** Omit the thousands separator below 10,000, where values are often years. */
function formatUngrouped(value: number, digits: number): string {
  const text = formatNumber(value, Math.min(digits, 15));
  return Math.abs(value) < 1e4 ? text.replace(",", "") : text;
}

/** Format `value` with enough digits to resolve 1% of `width`. */
export function formatWithinRange(value: number, width: number): string {
  if (Math.abs(value) < width * 1e-4) return "0";
  const digits = Math.ceil(Math.log10(Math.abs(value) / (width || Math.abs(value)))) + 3;
  return formatUngrouped(value, Math.max(digits, 2));
}

const UNITS = Object.entries({ d: DAY, h: 3_600_000, min: 60_000 });

export function formatDuration(milliseconds: number): string {
  let remainder = Math.abs(milliseconds);
  const parts = [];
  for (const [name, length] of UNITS) {
    if (remainder >= length) parts.push(`${Math.floor(remainder / length)} ${name}`);
    remainder %= length;
  }
  if (remainder) parts.push(`${remainder / 1000} s`);
  return (milliseconds < 0 ? "−" : "") + (parts.join(" ") || "0");
}

export function wrapLongitude({ wrap_at: limit }: Axis, value: number): number {
  return limit && value > limit ? value - 360 : value;
}

/** Format `value` as a level, number or time of `axis`, rounded to `precision`. */
export function formatPosition(axis: Axis, value: number, precision = axis.precision): string {
  if (Number.isNaN(value)) return "missing";
  if (axis.levels) return axis.levels[Math.round(value)] ?? "";
  const steps = Math.round(wrapLongitude(axis, value) / precision);
  if (axis.kind === "number")
    return formatUngrouped(steps * precision, `${Math.abs(steps)}`.length);
  const unit = Math.round(precision * DAY);
  if (axis.kind === "duration") return formatDuration(steps * unit);
  const isDate = axis.kind === "datetime";
  const end = isDate && unit >= DAY ? 10 : unit >= 60_000 ? 16 : unit >= 1000 ? 19 : 23;
  const timestamp = new Date(steps * unit).toISOString().replace("T", " ");
  return timestamp.slice(isDate ? 0 : 11, end);
}
