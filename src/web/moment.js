// Points in time, as people type and read them. All are UTC, and the forms are those of --since and --until.

/** @typedef {{start: number, end: number}} Span Unix time in milliseconds. */

export const DAY_MS = 86400000;
export const MOMENT_FORMS = "10m (ago), 07:40, 2026-12-25T07:40:00Z or Unix seconds";

/** @type {Record<string, number>} */
const UNIT_MS = { "": 1000, ms: 1, s: 1000, m: 60000, min: 60000, h: 3600000, d: DAY_MS };
/** 1973. A smaller bare number is taken for seconds ago. */
const LEAST_UNIX_MS = 1e11;
const CALENDAR =
  /^(?:(\d{4})-?(\d\d)-?(\d\d)[T ]?)?(?:(\d\d?):?(\d\d)(?::?(\d\d(?:\.\d+)?))?)? ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)?$/i;

/**
 * @param {string} text
 * @param {number} now
 */
function parseCalendar(text, now) {
  const [all, year, month, day, hour = "0", minute = "00", second = "00", zoneHour, zoneMinute] =
    CALENDAR.exec(text) ?? [];
  if (!all || !(year || text.includes(":"))) return NaN;

  const date = year ? `${year}-${month}-${day}` : formatTime(now).split("T")[0];
  const zone = zoneHour ? `${zoneHour}:${zoneMinute ?? "00"}` : "Z";
  return Date.parse(`${date}T${hour.padStart(2, "0")}:${minute}:${second}${zone}`);
}

/**
 * @param {string} text
 * @param {number} now
 * @returns {number} NaN if it is no time.
 */
export function parseMoment(text, now) {
  const [, mark, number, unit] = /^([@-]?)(\d+(?:\.\d+)?)([a-z]*)(?: ago)?$/.exec(text) ?? [];
  const calendar = parseCalendar(text, now);
  if (text === "now") return now;
  if (!Number.isNaN(calendar) && (!number || text.length === "20261225".length)) return calendar;

  const ms = Number(number) * UNIT_MS[unit];
  const time = mark === "@" || (!mark && !unit && ms >= LEAST_UNIX_MS) ? ms : now - Math.min(ms, now);
  return new Date(time).getTime();
}

/**
 * As --since and --until take it.
 * @param {number} timeMs
 */
export function formatTime(timeMs) {
  return new Date(timeMs).toISOString().replace(".000Z", "Z");
}

/** @param {number} timeMs */
export function formatClock(timeMs) {
  return new Date(timeMs).toISOString().slice("2026-12-25T".length, -1);
}

/** @param {Span} span */
export function formatSpan({ start, end }) {
  const [from, to] = [start, end].map((time) => formatTime(time).slice(0, -1).split("T"));
  return `${from.join(" ")} to ${from[0] === to[0] ? to[1] : to.join(" ")} UTC`;
}

/**
 * The range that the keys PREFIXsince and PREFIXuntil of a link give. Either may be absent.
 * @param {URLSearchParams} link
 * @param {string} prefix
 * @param {Span} bounds What an absent end stands for. Its end is also "now".
 * @returns {{span: Span | null, failure: string}}
 */
export function readSpan(link, prefix, bounds) {
  const texts = ["since", "until"].map((key) => link.get(prefix + key)?.trim() ?? "");
  const [start, end] = texts.map((text, index) =>
    text ? parseMoment(text, bounds.end) : [bounds.start, bounds.end][index],
  );
  const wrong = texts[[start, end].findIndex(Number.isNaN)];

  if (!texts.some(Boolean)) return { span: null, failure: "" };
  if (wrong) return { span: null, failure: `“${wrong}” is not a time; write ${MOMENT_FORMS}.` };
  if (start >= end) return { span: null, failure: "A range must start before it ends." };
  return { span: { start, end }, failure: "" };
}

/**
 * @param {Span | null} span
 * @param {string} prefix
 */
export function spanFields(span, prefix) {
  return {
    [`${prefix}since`]: span ? formatTime(span.start) : "",
    [`${prefix}until`]: span ? formatTime(span.end) : "",
  };
}

const TICK_STEPS_MS = [0.001, 0.01, 0.1, 1, 10, 100]
  .flatMap((power) => [power, 2 * power, 5 * power])
  .concat(
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200].map((seconds) => 1000 * seconds),
  );

/**
 * Round times for an axis, with their labels.
 * @param {Span} span
 * @param {number} most
 */
export function timeTicks({ start, end }, most) {
  const least = (end - start) / Math.max(1, most);
  const step = TICK_STEPS_MS.find((ms) => ms >= least) ?? Math.ceil(least / DAY_MS) * DAY_MS;
  const decimals = Math.max(0, Math.ceil(3 - Math.log10(step) - 1e-9));
  const length = step >= 60000 ? "00:00".length : "00:00:00".length + (decimals && decimals + 1);
  const stepUs = Math.round(1000 * step);
  const ticks = [];

  for (let us = Math.ceil((1000 * start) / stepUs) * stepUs; us < 1000 * end; us += stepUs) {
    const ms = Math.floor(us / 1000);
    const clock = formatClock(ms) + String(us % 1000).padStart(3, "0");
    ticks.push({
      time: us / 1000,
      label: us % (1000 * DAY_MS) ? clock.slice(0, length) : formatTime(ms).split("T")[0],
    });
  }
  return ticks;
}
