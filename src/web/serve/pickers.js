// The controls of the server's page. Each changes the link; the page then draws what the link says.

import { NO_FOCUS, PERIODS, widened } from "./choices.js";
import { button, readLink, setPressed, toggleButton } from "../chrome.js";
import { html } from "../dom.js";
import { formatSpan, formatTime, MOMENT_FORMS, spanFields } from "../moment.js";

/** @typedef {import("./choices.js").Choices} Choices */
/** @typedef {import("../types.js").KindName} KindName */
/** @typedef {(changes: Record<string, string>) => void} Change */

const DOWNLOADS = { SVG: "flame.svg", HTML: "flame.html", pprof: "profile.pb.gz", folded: "profile.folded" };
/** Zooming out makes the timeline this many times as long. */
const ZOOM_OUT = 4;

/**
 * Leaves an unchanged list alone, since it may be open.
 * @param {HTMLSelectElement} select
 * @param {string[][]} options Values and their text.
 * @param {string} chosen
 */
function offer(select, options, chosen) {
  const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
  if (select.dataset.offered !== all.join())
    select.replaceChildren(...all.map(([value, text]) => html("option", { value }, text)));
  select.dataset.offered = all.join();
  if (select.value !== chosen) select.value = chosen;
}

/**
 * @param {string} text
 * @param {() => void} remove
 */
export function chip(text, remove) {
  const node = button(`${text} ×`, "Remove this filter", remove);
  node.className = "chip";
  return node;
}

/** Kind, period, grouping, labels and idle time. */
export class Pickers {
  /** @param {Change} change */
  constructor(change) {
    this.change = change;
    /** @type {string[]} */
    this.filters = [];
    this.kind = this.makeSelect("kind", NO_FOCUS);
    this.period = this.makeSelect("period", spanFields(null, "chart_"));
    this.grouping = this.makeSelect("group_by", { zoom: "" });
    this.labels = html("datalist", { id: "labels" });
    this.where = html("input", { id: "where", list: "labels", placeholder: "label=value", spellcheck: "false" });
    this.idle = toggleButton("idle", "Hide idle", "Leave out waits for work", (hides) =>
      change({ idle: hides ? "hide" : "" }),
    );
    this.against = toggleButton(
      "against",
      "Against the rest",
      "Compare what the last filter keeps with what it leaves out",
      (on) => change({ against: on ? "rest" : "" }),
    );
    this.chips = html("div", { class: "cluster" });
    this.element = html(
      "div",
      { class: "picker" },
      this.kind,
      this.period,
      this.idle,
      html("label", {}, "by", this.grouping),
      html("label", {}, "where", this.where, this.labels),
      this.chips,
      this.against,
    );

    this.where.addEventListener("keydown", (event) => event.key === "Enter" && this.addTyped());
    // An entry of the list comes without a key, and so as no ordinary input.
    this.where.addEventListener("input", (event) => {
      if (!(event instanceof InputEvent) || event.inputType === "insertReplacementText") this.addTyped();
    });
    // Not when the field is left: the page would move between the press and the release of the click that leaves it.
    window.addEventListener("click", (event) => event.target === this.where || this.addTyped(), { capture: true });
    this.where.addEventListener("keydown", (event) => event.key === "Tab" && this.addTyped());
  }

  /**
   * @param {string} key
   * @param {Record<string, string>} cleared
   */
  makeSelect(key, cleared) {
    const select = html("select", { id: key, "aria-label": key.replace("_", " ") });
    select.addEventListener("change", () => this.change({ ...cleared, [key]: select.value }));
    return select;
  }

  addTyped() {
    const filter = this.where.value.trim();
    this.where.value = "";
    if (filter) this.add([/[=~]/.test(filter) ? filter : `process=${filter}`]);
  }

  /** @param {string[]} filters */
  add(filters) {
    this.change({ where: [...new Set([...this.filters, ...filters])].join("\n") });
  }

  /** @param {string[]} labels */
  suggest(labels) {
    this.labels.replaceChildren(...labels.map((value) => html("option", { value })));
  }

  /**
   * @param {Choices} choices
   * @param {{kinds: KindName[], labels: string[], isLive: boolean}} known
   */
  show({ kind, period, groupBy, filters, hasIdle, hidesIdle, rival, isAgainst }, { kinds, labels, isLive }) {
    const periods = [...PERIODS.keys()].map((key) => [key, isLive ? `Last ${key}` : `Last ${key} recorded`]);

    offer(
      this.kind,
      kinds.map(({ name, title }) => [name, title]),
      kind,
    );
    offer(this.period, periods, period);
    offer(this.grouping, [["", "as recorded"], ...labels.map((label) => [label, label])], groupBy);
    setPressed(this.idle, hidesIdle);
    this.idle.hidden = !hasIdle;
    setPressed(this.against, isAgainst);
    this.against.hidden = !rival;
    if (filters.join("\n") === this.filters.join("\n")) return;

    /** @param {string} filter */
    const remove = (filter) =>
      this.change({ against: "", where: filters.filter((other) => other !== filter).join("\n") });
    this.filters = filters;
    this.chips.replaceChildren(...filters.map((filter) => chip(filter, () => remove(filter))));
  }
}

/** The picked range in words and as fields, and the buttons that move the timeline and compare. */
export class RangeBar {
  /** @param {Change} change */
  constructor(change) {
    this.change = change;
    /** @type {Choices | null} */
    this.choices = null;
    this.fields = ["since", "until"].map((key) => {
      const field = html("input", {
        id: key,
        placeholder: key,
        "aria-label": key,
        title: MOMENT_FORMS,
        spellcheck: "false",
      });
      field.addEventListener("change", () => change({ ...NO_FOCUS, [key]: field.value.trim() }));
      return field;
    });
    this.hint = html("small", { id: "hint" });
    this.earlier = button("‹", "Earlier", () => this.moveChart(-1, 0));
    this.later = button("›", "Later", () => this.moveChart(1, 0));
    this.zoomIn = button("Zoom in", "Show only the picked range in the timeline", () =>
      change(spanFields(this.choices?.picked ?? null, "chart_")),
    );
    this.zoomOut = button("Zoom out", "Show a longer time in the timeline", () =>
      this.moveChart(0, (ZOOM_OUT - 1) / 2),
    );
    this.clear = button("Clear", "Forget the picked ranges, and follow the latest windows", () =>
      change({ ...NO_FOCUS, ...spanFields(null, ""), ...spanFields(null, "base_"), ...spanFields(null, "chart_") }),
    );
    this.compare = toggleButton("compare", "Compare", "Keep this range as the one before, then pick another", (on) => {
      const picked = this.choices?.picked ?? null;
      change({ ...NO_FOCUS, ...spanFields(on ? picked : null, "base_"), ...(on ? spanFields(null, "") : {}) });
    });
    this.element = html(
      "div",
      { class: "picker range" },
      html("div", { class: "fields" }, ...this.fields),
      this.hint,
      html("div", { class: "actions" }, this.compare, this.clear, this.zoomIn, this.zoomOut, this.earlier, this.later),
    );
  }

  /**
   * Both are in lengths of the timeline.
   * @param {number} shift
   * @param {number} margin
   */
  moveChart(shift, margin) {
    if (!this.choices) return;
    const { charted, latest } = this.choices;
    const length = charted.end - charted.start;
    const { start, end } = widened(
      { start: charted.start + shift * length, end: charted.end + shift * length },
      margin * length,
    );
    const over = Math.max(0, end - latest.end);
    const isLatest =
      end >= latest.end &&
      (end - start === latest.end - latest.start ||
        (margin > 0 && length < latest.end - latest.start && start - over <= latest.start));

    this.change(spanFields(isLatest ? null : { start: Math.max(1, start - over), end: end - over }, "chart_"));
  }

  /** @param {Choices} choices */
  show(choices) {
    const { picked, baseline, zoomed, charted, latest, failure } = (this.choices = choices);
    const after = picked ? `After: ${formatSpan(picked)}.` : "Now pick the range after, in any period.";
    const plain = picked ? formatSpan(picked) : "Drag over the timeline to pick a range. Times are UTC.";

    for (const field of this.fields) {
      const text = readLink().get(field.id) ?? "";
      if (field.dataset.shown !== text) field.value = field.dataset.shown = text;
    }
    this.hint.textContent = failure || (baseline ? `Before: ${formatSpan(baseline)}. ${after}` : plain);
    this.hint.className = failure ? "warning" : "";
    this.compare.hidden = !picked && !baseline;
    setPressed(this.compare, baseline !== null);
    this.zoomIn.hidden = !picked;
    this.clear.hidden = !picked && !baseline && !zoomed && !failure;
    this.later.disabled = charted.end >= latest.end;
  }
}

/** Links to what the flame graph shows, as files. They are never replaced, so that a click on one cannot get lost. */
export class Downloads {
  constructor() {
    this.links = Object.entries(DOWNLOADS).map(([text, file]) => ({ file, node: html("a", {}, text) }));
    this.element = html("small", { class: "downloads" }, "Download", ...this.links.map(({ node }) => node));
  }

  /**
   * @param {Choices} choices
   * @param {string} host
   */
  show(choices, host) {
    const { start, end } = choices.stall ?? choices.range;
    const times = [start, end].map((time) => formatTime(time).replace(/[-:]/g, ""));
    const words = [host, choices.focusKind, ...choices.filters, choices.isDiff ? "diff" : "", ...times];
    const name = words
      .filter(Boolean)
      .join("-")
      .replace(/[^\w.-]+/g, "_");

    for (const { file, node } of this.links) {
      node.hidden = choices.isDiff && !file.startsWith("flame");
      node.href = `${file}?${choices.flameQuery()}`;
      node.download = name + file.slice(file.indexOf("."));
    }
  }
}
