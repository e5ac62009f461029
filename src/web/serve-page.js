// The page of `ebprof serve`. What is asked of the server lives in the link, as does the viewer's own state.

import { Chart, formatSpan } from "./chart.js";
import { banner, button, readLink, writeLink } from "./chrome.js";
import { html } from "./dom.js";
import { formatTime } from "./format.js";
import { Viewer } from "./viewer.js";
import { Question } from "./question.js";

/** @typedef {import("./chart.js").Span} Span */
/** @typedef {{host: string, end: number, kinds: {name: string, title: string}[]}} Summary */

const PERIODS = { "5m": 5, "15m": 15, "1h": 60, "6h": 360, "1d": 1440, "7d": 10080 };
const DEFAULT_PERIOD = "15m";
const MINUTE_MS = 60000;
const GROUPINGS = [
	"process", "thread", "pid", "cmdline", "cgroup", "unit", "container", "pod", "namespace", "reason", "object",
  "activity",
];
const DOWNLOADS = { SVG: "flame.svg", HTML: "flame.html", pprof: "profile.pb.gz", folded: "profile.folded" };

/**
 * @param {URLSearchParams} link
 * @param {string} prefix
 * @returns {Span | null}
 */
function spanIn(link, prefix) {
  const [start, end] = ["since", "until"].map((key) => Date.parse(link.get(prefix + key) ?? ""));
  return start < end ? { start, end } : null;
}

/**
 * @param {Span | null} span
 * @param {string} prefix
 */
function spanFields(span, prefix) {
  return {
    [`${prefix}since`]: span ? formatTime(span.start) : "",
    [`${prefix}until`]: span ? formatTime(span.end) : "",
  };
}

/**
 * @param {Span | null} picked
 * @param {Span | null} baseline
 */
function describeRanges(picked, baseline) {
  if (!baseline) return picked ? formatSpan(picked) : "Drag over the timeline to pick a range. Times are UTC.";
  const after = picked ? `After: ${formatSpan(picked)}.` : "Now drag over the range after.";
  return `Before: ${formatSpan(baseline)}. ${after}`;
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} options Values and their text.
 * @param {string} chosen
 */
function offer(select, options, chosen) {
  select.replaceChildren(...options.map(([value, text]) => html("option", { value }, text)));
  select.value = chosen;
}

class ServePage {
  constructor() {
    /** @type {Summary | null} */
    this.summary = null;
    /** @type {Viewer | null} */
    this.viewer = null;
    this.chart = new Chart((span) => this.change(spanFields(span, "")));
    this.result = html("div", { class: "result" });
    this.questions = {
      summary: new Question(
        "api/summary",
        (summary) => this.showSummary(summary),
        (text) => this.showResult(text),
      ),
      timeline: new Question(
        "api/timeline",
        (data) => this.showTimeline(data),
        (text) => this.showTimeline(null, text),
      ),
      labels: new Question(
        "api/labels",
        (labels) => this.showLabels(Object.keys(labels).sort()),
        () => this.showLabels([]),
      ),
      flame: new Question(
        "api/flame",
        (data) => this.showResult(new Viewer(data)),
        (text) => this.showResult(text),
      ),
    };

    this.kind = this.makeSelect("kind");
    this.period = this.makeSelect("period");
    this.grouping = this.makeSelect("group_by");
    this.labels = html("datalist", { id: "labels" });
    this.where = html("input", { id: "where", list: "labels", placeholder: "label=value", spellcheck: "false" });
    this.where.addEventListener("change", () => this.addFilter());
    this.chips = html("div", { class: "cluster" });
    this.hint = html("small", { id: "hint" });
    this.compare = button("Compare", "Keep this range as the one before, then pick another", () =>
      this.toggleCompare(),
    );
    this.zoom = button("Zoom in", "Show only the picked range in the timeline", () =>
      this.change(spanFields(this.chart.picked, "chart_")),
    );
    this.clear = button("Clear", "Forget the picked ranges", () => this.change(this.noRanges()));
    this.downloads = html("small", { class: "downloads" });
    this.layOut();
    this.refresh();
  }

  layOut() {
    const controls = [
      this.kind,
      this.period,
      html("label", {}, "by", this.grouping),
      html("label", {}, "where", this.where, this.labels),
      this.chips,
      button("Refresh", "Look for new windows", () => this.refresh()),
    ];
    document.body.append(
      banner("ebprof", () => this.draw(), html("div", { class: "picker" }, ...controls)),
      this.chart.element,
      html(
        "div",
        { class: "picker" },
        this.hint,
        html("div", { class: "actions" }, this.downloads, this.zoom, this.clear, this.compare),
      ),
      this.result,
    );
  }

  /** @param {string} key */
  makeSelect(key) {
    const select = html("select", { id: key, "aria-label": key.replace("_", " ") });
    select.addEventListener("change", () =>
      this.change({ ...(key === "period" ? this.noRanges() : {}), [key]: select.value }),
    );
    return select;
  }

  noRanges() {
    return { ...spanFields(null, ""), ...spanFields(null, "base_"), ...spanFields(null, "chart_") };
  }

  filters() {
    return readLink().get("where")?.split("\n") ?? [];
  }

  addFilter() {
    const filter = this.where.value.trim();
    this.where.value = "";
    if (filter)
      this.change({
        where: [...new Set([...this.filters(), filter.includes("=") ? filter : `process=${filter}`])].join("\n"),
      });
  }

  toggleCompare() {
    const { picked, baseline } = this.chart;
    this.change(baseline ? spanFields(null, "base_") : { ...spanFields(picked, "base_"), ...spanFields(null, "") });
  }

  /** @param {Record<string, string>} changes */
  change(changes) {
    writeLink(changes, true);
    this.draw();
  }

  refresh() {
    for (const question of Object.values(this.questions)) question.asked = null;
    this.questions.summary.ask(new URLSearchParams());
  }

  draw() {
    if (!this.summary) return;
    const link = readLink();
    const { kinds, end } = this.summary;
    const kind = link.get("kind") ?? kinds[0]?.name ?? "cpu";
    const period = /** @type {keyof PERIODS} */ (
      Object.keys(PERIODS).find((key) => key === link.get("period")) ?? DEFAULT_PERIOD
    );
    const charted = spanIn(link, "chart_") ?? { start: end - PERIODS[period] * MINUTE_MS, end };
    const picked = (this.chart.picked = spanIn(link, ""));
    const baseline = (this.chart.baseline = spanIn(link, "base_"));
    const filters = this.filters().map((filter) => ["where", filter]);
    /** @type {(fields: Record<string, string>) => URLSearchParams} */
    const query = (fields) =>
      new URLSearchParams([["kind", kind], ...Object.entries(fields).filter(([, value]) => value), ...filters]);
    const flameQuery = query({
      ...spanFields(picked ?? baseline ?? charted, ""),
      ...spanFields(picked && baseline, "base_"),
      group_by: link.get("group_by") ?? "",
    });

    offer(
      this.kind,
      kinds.map(({ name, title }) => [name, title]),
      kind,
    );
    offer(
      this.period,
      Object.keys(PERIODS).map((key) => [key, `Last ${key}`]),
      period,
    );
    offer(
      this.grouping,
      [["", "as recorded"], ...GROUPINGS.map((label) => [label, label])],
      link.get("group_by") ?? "",
    );
    this.drawControls(flameQuery);
    this.chart.draw();
    this.viewer?.draw();

    if (this.questions.flame.ask(flameQuery)) this.result.ariaBusy = "true";
    if (this.questions.timeline.ask(query(spanFields(charted, "")))) this.chart.element.ariaBusy = "true";
    this.questions.labels.ask(new URLSearchParams({ kind, ...spanFields(picked ?? charted, "") }));
  }

  /** @param {URLSearchParams} flameQuery */
  drawControls(flameQuery) {
    const { picked, baseline } = this.chart;
    const files = Object.entries(DOWNLOADS).filter(([, file]) => !(picked && baseline) || file.startsWith("flame"));

    this.hint.textContent = describeRanges(picked, baseline);
    this.compare.hidden = !picked && !baseline;
    this.compare.ariaPressed = String(baseline !== null);
    this.zoom.hidden = !picked;
    this.clear.hidden = !picked && !baseline && !readLink().has("chart_since");
    this.downloads.replaceChildren(
      "Download",
      ...files.map(([text, file]) => html("a", { href: `${file}?${flameQuery}`, download: file }, text)),
    );
    this.chips.replaceChildren(
      ...this.filters().map((filter) => {
        const others = this.filters().filter((other) => other !== filter);
        const chip = button(`${filter} ×`, "Remove this filter", () => this.change({ where: others.join("\n") }));
        chip.className = "chip";
        return chip;
      }),
    );
  }

  /** @param {Summary} summary */
  showSummary(summary) {
    this.summary = summary;
    document.title = `${summary.host} · ebprof`;
    document.querySelector("h1")?.replaceChildren(summary.host || "ebprof");
    this.draw();
  }

  /**
   * @param {import("./types.js").TimelineData | null} data
   * @param {string} [failure]
   */
  showTimeline(data, failure) {
    this.chart.data = data;
    this.chart.element.ariaBusy = "false";
    this.chart.draw();
    if (failure) this.hint.textContent = `No timeline: ${failure}`;
  }

  /** @param {string[]} labels */
  showLabels(labels) {
    this.labels.replaceChildren(...labels.map((value) => html("option", { value })));
  }

  /** @param {Viewer | string} result */
  showResult(result) {
    this.viewer?.close();
    this.viewer = result instanceof Viewer ? result : null;
    this.result.replaceChildren(result instanceof Viewer ? result.element : html("p", { role: "alert" }, result));
    this.result.ariaBusy = "false";
    this.viewer?.draw();
  }
}

new ServePage();
