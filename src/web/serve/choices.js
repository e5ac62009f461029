// What the link of the server's page asks for, with the defaults filled in, and the queries that follow from it.

import { readLink } from "../chrome.js";
import { DAY_MS, readSpan, spanFields } from "../moment.js";

/** @typedef {import("../moment.js").Span} Span */
/** @typedef {import("../types.js").Summary} Summary */

/** In minutes. */
export const PERIODS = new Map(Object.entries({ "5m": 5, "15m": 15, "1h": 60, "6h": 360, "1d": 1440, "7d": 10080 }));
const DEFAULT_PERIOD = "15m";
const MINUTE_MS = 60000;
/** How much of the lanes is loaded on each side of a stall. */
const STALL_SURROUNDINGS_MS = 5000;
const KINDS_WITH_IDLE = ["offcpu", "wall", "wakers", "locks"];

/** The keys of the link that hold one finding or stall, and the place in the lanes. */
export const NO_FOCUS = {
  ...Object.fromEntries(
    ["focus", "focus_kind", "focus_where", "wait", "seek", "span", "from", "to"].map((key) => [key, ""]),
  ),
  ...spanFields(null, "focus_"),
  ...spanFields(null, "lanes_"),
};

/**
 * @param {URLSearchParams} link
 * @param {string} key
 */
function linesOf(link, key) {
  return link.getAll(key).flatMap((value) => value.split("\n").filter(Boolean));
}

/**
 * @param {Span} span
 * @param {number} margin
 */
export function widened({ start, end }, margin) {
  return { start: Math.floor(start - margin), end: Math.ceil(end + margin) };
}

export class Choices {
  /** @param {Summary} summary */
  constructor(summary) {
    const link = readLink();
    const bounds = { start: Math.max(0, summary.end - 365 * DAY_MS), end: Math.max(summary.now, summary.end) };
    /** @param {string} prefix */
    const read = (prefix) => {
      const { span, failure } = readSpan(link, prefix, bounds);
      this.failure ||= failure;
      return span;
    };

    this.kind = link.get("kind") ?? summary.kinds[0]?.name ?? "cpu";
    this.period = [...PERIODS.keys()].find((key) => key === link.get("period")) ?? DEFAULT_PERIOD;
    this.latest = { start: summary.end - Number(PERIODS.get(this.period)) * MINUTE_MS, end: summary.end };
    this.failure = "";
    this.picked = read("");
    /** What `picked` is compared with. */
    this.baseline = read("base_");
    /** The time of the timeline, if that is not the latest period. */
    this.zoomed = read("chart_");
    this.stall = read("focus_");
    /** The time of the lanes, if they were loaded again for a part of the range. */
    this.loaded = read("lanes_");
    this.groupBy = link.get("group_by") ?? "";
    this.filters = linesOf(link, "where");
    /** The one filter whose samples could be compared with all the others, and whether they are. */
    this.rival = this.filters.filter((filter) => /^\w+=/.test(filter)).at(-1) ?? "";
    this.isAgainst = link.has("against") && this.rival !== "";
    this.hidesIdle = link.get("idle") === "hide";
    this.showsThreads = link.get("view") === "threads";
    /** The words for the finding or stall that the flame graph is narrowed to. */
    this.focus = link.get("focus") ?? "";
    this.focusKind = link.get("focus_kind") ?? this.kind;
    this.focusFilters = linesOf(link, "focus_where");

    // A link to a range of long ago shows that range's surroundings, and not the latest windows.
    const { picked } = this;
    const isAway = picked && !link.has("period") && picked.start < this.latest.start;
    const around = picked && isAway ? widened(picked, (this.latest.end - this.latest.start) / 2) : this.latest;
    this.charted = this.zoomed ?? { start: Math.max(1, around.start), end: Math.min(around.end, summary.end) };
    this.range = this.picked ?? this.baseline ?? this.charted;
  }

  get hasIdle() {
    return KINDS_WITH_IDLE.includes(this.kind) || KINDS_WITH_IDLE.includes(this.focusKind);
  }

  get isDiff() {
    return !this.stall && (this.isAgainst || Boolean(this.picked && this.baseline));
  }

  /**
   * @param {Span} span
   * @param {Record<string, string>} fields Empty ones are left out.
   */
  query(span, fields = {}, filters = this.filters) {
    const given = Object.entries({ ...fields, ...spanFields(span, "") }).filter(([, value]) => value);
    return new URLSearchParams([...given, ...filters.map((filter) => ["where", filter])]);
  }

  /** @param {string} kind */
  profileFields(kind) {
    return { kind, hide_idle: this.hidesIdle && KINDS_WITH_IDLE.includes(kind) ? "1" : "" };
  }

  flameQuery() {
    // Two values of one label would mean either of them, so the focus replaces a filter on the same label.
    const focused = this.focusFilters.map((filter) => `${filter.split("=")[0]}=`);
    const against = this.isDiff && this.isAgainst ? this.rival : "";
    const others = this.filters.filter(
      (filter) => filter !== against && !focused.some((start) => filter.startsWith(start)),
    );
    const fields = {
      ...this.profileFields(this.focusKind),
      ...spanFields(this.isDiff && this.picked ? this.baseline : null, "base_"),
      against,
      group_by: this.groupBy,
    };
    return this.query(this.stall ?? this.range, fields, [...others, ...this.focusFilters]);
  }

  /** @param {boolean} isStacked */
  timelineQuery(isStacked) {
    const stackBy = isStacked ? this.groupBy.split(",")[0] || "service" : "";
    return this.query(this.charted, { ...this.profileFields(this.kind), stack_by: stackBy });
  }

  threadsQuery() {
    // A stall's wakers are on its own host.
    const hosts = this.focusFilters.filter((filter) => filter.startsWith("host="));
    const others = this.filters.filter((filter) => hosts.length === 0 || !filter.startsWith("host="));
    return this.query(this.loaded ?? (this.stall ? widened(this.stall, STALL_SURROUNDINGS_MS) : this.range), {}, [
      ...others,
      ...hosts,
    ]);
  }
}
