// The findings and the longest stalls of a range, each with its ways to the flame graph and to the lanes.

import { NO_FOCUS } from "./choices.js";
import { button, currentTheme } from "../chrome.js";
import { html, swatch } from "../dom.js";
import { formatCount, formatDuration, formatShare } from "../format.js";
import { formatClock, formatTime, spanFields } from "../moment.js";

/** @typedef {import("../types.js").Cause} Cause */
/** @typedef {import("../types.js").Explanation} Explanation */
/** @typedef {import("../types.js").Finding} Finding */
/** @typedef {import("../types.js").Stall} Stall */
/** @typedef {Record<string, string>} Changes Of the link. */

const LEAST_LISTED_SHARE = 0.005;

export class Findings {
  /** @param {(changes: Changes) => void} change */
  constructor(change) {
    this.change = change;
    /** @type {Cause[]} */
    this.causes = [];
    /** @type {string[]} Those that the directory holds. */
    this.kinds = [];
    this.hasHosts = false;
    this.showsDates = false;
    /** @type {Explanation | string} A text says why there is none. */
    this.explanation = "";
    /** @type {{stalls: Stall[], not_seen: string[]} | string} */
    this.stalls = "";
    this.drawnFor = /** @type {unknown[]} */ ([]);
    this.findingList = html("div", { id: "findings" });
    this.stallList = html("div", { id: "stalls" });
    this.element = html(
      "aside",
      {},
      html("section", {}, html("h2", {}, "Where the time went"), this.findingList),
      html("section", {}, html("h2", {}, "Longest stalls"), this.stallList),
    );
  }

  /** @param {string} focus The words for the row that is being looked at. */
  draw(focus) {
    const { explanation, stalls } = this;
    const basis = [explanation, stalls, currentTheme(), this.kinds.join()];

    if (basis.some((value, index) => value !== this.drawnFor[index])) {
      this.findingList.replaceChildren(
        ...(typeof explanation === "string" ? remarks([explanation]) : this.explain(explanation)),
      );
      if (typeof stalls === "string") this.stallList.replaceChildren(...remarks([stalls]));
      else {
        const none = stalls.stalls.length > 0 ? [] : ["No stall in this range."];
        this.stallList.replaceChildren(
          ...stalls.stalls.map((stall) => this.stallRow(stall)),
          ...remarks([...none, ...stalls.not_seen]),
        );
      }
    }
    this.drawnFor = basis;
    for (const row of this.element.querySelectorAll(".finding"))
      row.setAttribute("aria-current", String(row.getAttribute("data-focus") === focus));
  }

  /** @param {string | null} name */
  cause(name) {
    const found = this.causes.find((cause) => cause.name === (name ?? "other")) ?? this.causes[0];
    return { label: found.label, color: found[currentTheme()] };
  }

  /** @param {Explanation} explanation */
  explain({ time, findings, not_seen: notSeen }) {
    const busy = time.running_us + time.stalled_us;
    const parts = [
      { label: "Running", us: time.running_us, color: this.cause("running").color },
      { label: "Stalled", us: time.stalled_us, color: "var(--spike)" },
      { label: "Idle", us: time.idle_us, color: this.cause("idle").color },
    ].filter(({ us }) => us > 0);
    const bars = parts.map(({ us, color }) => {
      const bar = swatch(color);
      bar.style.flex = String(us / (busy + time.idle_us));
      return bar;
    });
    const sums = parts.map(({ label, us, color }) =>
      html("span", {}, swatch(color), `${label} `, html("b", {}, formatDuration(us))),
    );
    const listed = findings.filter((finding) => finding.weight_us >= LEAST_LISTED_SHARE * busy);

    return [
      html("div", { class: "split" }, ...bars),
      html("div", { class: "legend" }, ...sums),
      ...listed.map((finding) => this.findingRow(finding, busy)),
      ...remarks(busy > 0 ? notSeen : ["Nothing ran or was stalled in this range.", ...notSeen]),
    ];
  }

  /**
   * The kind that holds such time, if any does.
   * @param {string | null} reason
   */
  kindFor(reason) {
    return (reason === "running" ? ["cpu", "wall"] : ["offcpu", "wall", "wakers", "locks"]).find((kind) =>
      this.kinds.includes(kind),
    );
  }

  /**
   * @param {Finding} finding
   * @param {number} busy
   */
  findingRow(finding, busy) {
    const { reason, process, service, site, count, max_us: longest, object, objects, waker } = finding;
    const filters = [
      process && `process=${process}`,
      `activity=${finding.activity}`,
      reason && reason !== "running" && `reason=${reason}`,
    ];
    const focus = [this.cause(reason).label, site && `in ${site}`, process && `of ${process}`]
      .filter(Boolean)
      .join(" ");
    const details = [
      service === process ? process : `${process} in ${service}`,
      count && longest && `${formatCount(count)} ${count === 1 ? "wait" : "waits"}, longest ${formatDuration(longest)}`,
      waker && `ended by ${waker.thread}`,
    ];
    return this.row({
      figure: formatDuration(finding.weight_us),
      aside: formatShare(finding.weight_us, busy),
      what: { reason, site, object: object && objects > 1 ? `${object} and ${objects - 1} more` : object },
      details,
      changes: { focus, focus_where: filters.filter(Boolean).join("\n") },
      flame: { search: site ?? "" },
      lanes: { seek: [process, reason, site].join("\n") },
    });
  }

  /** @param {Stall} stall */
  stallRow(stall) {
    const start = stall.start_ns / 1e6;
    const end = start + stall.duration_us / 1000;
    // Inwards, so that nothing of what the thread did before or after is in the range.
    const inner = { start: Math.ceil(start), end: Math.floor(end) };
    const span = inner.start < inner.end ? inner : { start: Math.floor(start), end: Math.ceil(end) };

    return this.row({
      figure: (stall.unfinished || stall.start_unknown ? "≥ " : "") + formatDuration(stall.duration_us),
      aside: this.showsDates
        ? formatTime(start).slice("2026-".length, "2026-12-25T07:40:00".length).replace("T", " ")
        : formatClock(start),
      hint: formatTime(start),
      what: stall,
      details: [
        this.hasHosts && stall.host,
        `${stall.process === stall.thread ? "" : `${stall.process} · `}${stall.thread} ${stall.tid}`,
        stall.waker && `ended by ${stall.waker.thread ?? stall.waker.process}`,
      ],
      changes: {
        focus: `${stall.thread} ${stall.tid} at ${formatClock(start)}`,
        focus_where: `tid=${stall.tid}${this.hasHosts ? `\nhost=${stall.host}` : ""}`,
        ...spanFields(span, "focus_"),
      },
      flame: { search: "" },
      lanes: { wait: [stall.tid, Math.round(1000 * start), stall.duration_us].join() },
    });
  }

  /**
   * @param {object} row
   * @param {string} row.figure
   * @param {string} row.aside
   * @param {string} [row.hint]
   * @param {{reason: string | null, site: string | null, object: string | null}} row.what
   * @param {unknown[]} row.details Those that are texts are shown.
   * @param {Changes} row.changes For both views; the next two are for one each.
   * @param {Changes} row.flame
   * @param {Changes} row.lanes
   */
  row({ figure, aside, hint = "", what, details, changes, flame, lanes }) {
    const { label, color } = this.cause(what.reason);
    const kind = this.kindFor(what.reason);
    const both = { ...NO_FOCUS, ...changes, ...lanes, focus_kind: kind ?? "", zoom: "", tab: "", lanes: "" };
    const toFlame = button("Flame", "Draw the flame graph of just this", () =>
      this.change({ ...both, ...flame, view: "" }),
    );
    const toLanes = button("Threads", "Show it in the lanes", () =>
      this.change({ ...both, search: "", view: "threads" }),
    );

    toFlame.hidden = !kind;
    return html(
      "div",
      { class: "finding", "data-focus": changes.focus },
      html(
        "div",
        { class: "what" },
        swatch(color),
        html("b", {}, figure),
        html("span", {}, label),
        html("code", { title: what.site ?? "" }, what.site ?? ""),
        html("small", { title: hint }, aside),
      ),
      what.object ? html("code", { title: what.object }, what.object) : "",
      html("small", {}, details.filter((text) => text && typeof text === "string").join(" · ")),
      html("div", { class: "ways" }, toFlame, toLanes),
    );
  }
}

/** @param {string[]} texts */
function remarks(texts) {
  return texts.filter(Boolean).map((text) => html("p", { class: "remark" }, text));
}
