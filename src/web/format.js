// Numbers as people read them. caption.c writes the same for pictures without scripts.

/** @typedef {import("./types.js").Unit} Unit */

/** @type {Record<string, [number, string][]>} */
const PREFIXES = {
  seconds: [
    [3600, "h"],
    [60, "min"],
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
    [1e-9, "ns"],
  ],
  bytes: [
    [2 ** 40, "TiB"],
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [2 ** 10, "KiB"],
    [1, "B"],
  ],
};

const COUNTS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} value */
function threeDigits(value) {
  return value >= 100 ? COUNTS.format(value) : String(Number(value.toPrecision(3)));
}

/** @param {number} value */
export function formatCount(value) {
  return COUNTS.format(value);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.01) return "<0.01%";
  if (percent > 99.9 && percent < 99.999999) return "99.9%";
  return `${percent.toFixed(percent > 0 && percent < 1 ? 2 : 1)}%`;
}

/**
 * @param {number} weight
 * @param {Unit} unit
 */
export function formatWeight(weight, unit) {
  const value = weight * unit.factor;
  if (unit.measure === "share") return formatShare(value, 1);
  if (unit.measure === "count")
    return threeDigits(value) + (value === 1 ? unit.suffix.replace(/^( \w+)s\b/, "$1") : unit.suffix);

  const prefixes = PREFIXES[unit.measure];
  const [size, symbol] = prefixes.find(([least]) => (value || 1) >= least) ?? prefixes[prefixes.length - 1];
  return `${threeDigits(value / size)} ${symbol}${unit.suffix}`;
}

/**
 * @param {number} difference
 * @param {Unit} unit
 */
export function formatDifference(difference, unit) {
  const sign = difference > 0 ? "+" : "−";
  return (difference === 0 ? "" : sign) + formatWeight(Math.abs(difference), unit);
}

/**
 * @param {number} before
 * @param {number} after
 */
export function formatChange(before, after) {
  if (before === 0) return after === 0 ? "" : "new";
  if (after === 0) return "gone";

  const percent = Math.round((100 * Math.abs(after - before)) / before);
  if (percent === 0) return "±0%";
  return `${after > before ? "+" : "−"}${formatCount(percent)}%`;
}

/** @param {number} us */
export function formatDuration(us) {
  return formatWeight(us, { measure: "seconds", factor: 1e-6, suffix: "", counted: "" });
}
