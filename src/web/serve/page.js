// The page of `ebprof serve`. What is asked of the server lives in the link, as does the state of its views.

import { Chart } from "../chart.js";
import { Choices, NO_FOCUS } from "./choices.js";
import { acceptKeys, banner, button, setPressed, writeLink } from "../chrome.js";
import { html, swatch } from "../dom.js";
import { Findings } from "./findings.js";
import { DAY_MS, spanFields } from "../moment.js";
import { chip, Downloads, Pickers, RangeBar } from "./pickers.js";
import { NO_ANSWER, Question } from "./question.js";
import { Status } from "./status.js";
import { Threads } from "../threads/threads.js";
import { Viewer } from "../viewer.js";

/** @typedef {import("../types.js").Summary} Summary */
/** @typedef {import("../types.js").TimelineData} TimelineData */
/** @typedef {Question & {place: HTMLElement | null}} PlacedQuestion With the element that its answer goes into. */

/** A longer timeline is first drawn from the windows' totals, which is quick, and then stacked. */
const LONGEST_STACKED_AT_ONCE_MS = 3600000;
/** Following new windows takes at most this share of the server's time. */
const FOLLOWING_SHARE = 0.1;

/** @param {Summary} summary */
function nameOf({ host, directories }) {
  return directories > 1 ? `${directories} hosts` : host;
}

/**
 * @param {PlacedQuestion} question
 * @param {URLSearchParams} query
 * @param {boolean} isQuiet
 */
function put(question, query, isQuiet) {
  if (question.ask(query) && !isQuiet) question.place?.setAttribute("aria-busy", "true");
}

class ServePage {
  constructor() {
    /** @type {Summary | null} As it was when the page last took up new windows. */
    this.summary = null;
    this.isLive = false;
    this.followedAt = 0;
    /** @type {Choices | null} */
    this.choices = null;
    /** @type {Map<string, import("../types.js").KindName>} All that any answer has named. */
    this.kinds = new Map();
    /** @param {Record<string, string>} changes */
    const change = (changes) => this.change(changes, true);

    this.status = new Status(
      (summary, verdict) => this.follow(summary, verdict),
      (text) => this.lose(text),
    );
    this.pickers = new Pickers(change);
    this.chart = new Chart((span, isStep) => this.change({ ...NO_FOCUS, ...spanFields(span, "") }, isStep));
    this.series = html("div", { id: "series", class: "legend" });
    this.rangeBar = new RangeBar(change);
    this.findings = new Findings((changes) => {
      change(changes);
      this.result.scrollIntoView({ block: "nearest" });
    });
    this.views = [
      ["", "Stacks"],
      ["threads", "Threads"],
    ].map(([view, text]) => button(text, "", () => change({ view })));
    this.focus = html("div", { class: "cluster" });
    this.downloads = new Downloads();
    this.viewer = new Viewer({ hasIdleSwitch: false });
    this.threads = new Threads((span) => change(spanFields(span, "lanes_")));
    this.result = html(
      "div",
      { class: "result" },
      html(
        "div",
        { class: "picker" },
        html("div", { class: "views" }, ...this.views),
        this.focus,
        this.downloads.element,
      ),
      this.viewer.element,
      this.threads.element,
    );
    /** @type {Record<string, PlacedQuestion>} */
    this.questions = this.makeQuestions();

    document.body.className = "serve";
    document.body.append(
      banner("ebprof", () => this.draw(), this.status.element),
      this.pickers.element,
      this.chart.element,
      this.series,
      this.rangeBar.element,
      html("div", { class: "workplace" }, this.findings.element, this.result),
    );
    this.threads.element.hidden = true;
    this.viewer.load("Loading…");
    this.viewer.element.setAttribute("aria-busy", "true");
    this.pickers.where.addEventListener("focus", () => this.askForLabels());
    acceptKeys();
  }

  makeQuestions() {
    /**
     * @param {string} path
     * @param {HTMLElement | null} place Where the answer goes.
     * @param {(answer: any) => void} show It is also given the text of a failure.
     */
    const question = (path, place, show) => {
      /** @param {unknown} answer */
      const take = (answer) => {
        place?.setAttribute("aria-busy", "false");
        show(answer);
      };
      return Object.assign(new Question(`api/${path}`, take, take), { place });
    };
    /** @param {Partial<Findings>} answers */
    const list = (answers) => Object.assign(this.findings, answers).draw(this.choices?.focus ?? "");

    return {
      flame: question("flame", this.viewer.element, (data) => this.viewer.load(data)),
      threads: question("threads", this.threads.element, (data) => this.threads.load(data)),
      totals: question("timeline", this.chart.element, (data) => this.showTimeline(data)),
      stacked: question("timeline", this.chart.element, (data) => {
        const { chart, choices } = this;
        // A range may be too long to stack, and the plain bars are then better than none.
        if (
          typeof data !== "string" ||
          !chart.data ||
          this.questions.totals.asked !== String(choices?.timelineQuery(false))
        )
          this.showTimeline(data);
        else
          this.showTimeline({
            ...chart.data,
            facts: [{ label: "Left out", value: `the services, as ${data}`, warning: true }],
          });
      }),
      explanation: question("explain", this.findings.findingList, (explanation) => list({ explanation })),
      stalls: question("stalls", this.findings.stallList, (stalls) => list({ stalls })),
      labels: question("labels", null, (labels) =>
        this.pickers.suggest(typeof labels === "string" ? [] : Object.keys(labels).sort()),
      ),
    };
  }

  /**
   * @param {Record<string, string>} changes
   * @param {boolean} isStep Whether Back should undo it.
   */
  change(changes, isStep) {
    writeLink(changes, isStep);
    this.draw();
  }

  /**
   * Takes up new windows, unless the user is at work on the old ones or the answers are still coming.
   * @param {Summary} summary
   * @param {{state: string, text: string}} verdict
   */
  follow(summary, { state, text }) {
    const earlier = this.summary;
    const questions = Object.values(this.questions);
    const costMs = questions.reduce((sum, { tookMs }) => sum + tookMs, 0);
    const isBusy = questions.some(({ pending }) => pending) || this.chart.anchor !== null;
    const isDue = !isBusy && performance.now() - this.followedAt >= costMs / FOLLOWING_SHARE;

    this.isLive = state === "live";
    document.title = nameOf(summary) ? `${nameOf(summary)} · ebprof` : "ebprof";
    document.querySelector("h1")?.replaceChildren(nameOf(summary) || "ebprof");
    if (!summary.end) {
      this.viewer.load(`${text}.`);
      return;
    }
    if (!earlier || (summary.end !== earlier.end && isDue)) {
      this.summary = summary;
      this.followedAt = performance.now();
      this.findings.causes = summary.causes;
      this.findings.hasHosts = summary.directories > 1;
      for (const kind of summary.kinds) this.kinds.set(kind.name, kind);
      // A range that reached past the last window has gained some.
      for (const question of questions)
        if (earlier && Date.parse(new URLSearchParams(question.asked ?? "").get("until") ?? "") > earlier.end)
          question.forget();
    }
    this.ask(Boolean(earlier));
  }

  /** @param {string} text */
  lose(text) {
    if (text === NO_ANSWER) for (const question of Object.values(this.questions)) question.giveUp();
    if (!this.summary) this.viewer.load(text);
  }

  draw() {
    this.ask(false);
    this.drawSeries();
    this.chart.draw();
    if (this.choices?.showsThreads) this.threads.draw();
    else this.viewer.draw();
  }

  /** @param {boolean} isQuiet Whether only new windows have come, so that the old answers stay bright meanwhile. */
  ask(isQuiet) {
    if (!this.summary) return;
    const choices = (this.choices = new Choices(this.summary));
    const { flame, threads } = this.questions;

    this.drawControls(choices, this.summary);
    if (!choices.showsThreads) put(flame, choices.flameQuery(), isQuiet);
    // New windows must not pull the lanes from under a wait that is being looked at.
    else if (!isQuiet || !threads.asked || !this.threads.isInUse) put(threads, choices.threadsQuery(), isQuiet);
    this.askForTimeline(choices, isQuiet);
    this.askForTheRest(choices, isQuiet);
  }

  /**
   * @param {Choices} choices
   * @param {boolean} isQuiet
   */
  askForTimeline(choices, isQuiet) {
    const { totals, stacked } = this.questions;
    const isLong = choices.charted.end - choices.charted.start > LONGEST_STACKED_AT_ONCE_MS;
    const hasTotals =
      choices.filters.every((filter) => /^host\b/.test(filter)) && !choices.timelineQuery(false).has("hide_idle");

    if (!isLong || !hasTotals) {
      totals.forget();
      put(stacked, choices.timelineQuery(true), isQuiet);
    } else if (!isQuiet && stacked.asked !== String(choices.timelineQuery(true))) {
      stacked.forget();
      totals.forget();
      put(totals, choices.timelineQuery(false), false);
    }
  }

  /**
   * The server answers two at a time. So these wait for the picture and for each other, and leave it room for the next.
   * @param {Choices} choices
   * @param {boolean} isQuiet
   */
  async askForTheRest(choices, isQuiet) {
    const { flame, threads, totals, stacked, explanation, stalls } = this.questions;
    const range = choices.query(choices.range);

    for (const question of [explanation, stalls]) {
      if (question.asked === String(range)) continue;
      question.forget();
      if (!isQuiet) question.place?.setAttribute("aria-busy", "true");
    }
    await Promise.all([flame.done, threads.done, totals.done]);
    for (const question of [explanation, stalls, stacked]) {
      if (choices !== this.choices) return;
      question.ask(question === stacked ? choices.timelineQuery(true) : range);
      await question.done;
    }
  }

  askForLabels() {
    const { choices } = this;
    if (choices) this.questions.labels.ask(choices.query(choices.charted, { kind: choices.kind }, []));
  }

  /**
   * @param {Choices} choices
   * @param {Summary} summary
   */
  drawControls(choices, summary) {
    const { picked, baseline, stall, showsThreads, focus } = choices;

    Object.assign(this.chart, { picked, baseline, marked: stall });
    this.pickers.show(choices, { kinds: [...this.kinds.values()], labels: summary.labels, isLive: this.isLive });
    this.rangeBar.show(choices);
    this.downloads.show(choices, nameOf(summary));
    this.findings.kinds = [...this.kinds.keys()];
    this.findings.showsDates = choices.range.end - choices.range.start > DAY_MS / 2;
    this.findings.draw(focus);
    this.views.forEach((view, index) => setPressed(view, index === Number(showsThreads)));
    this.viewer.element.hidden = this.downloads.element.hidden = showsThreads;
    this.threads.element.hidden = !showsThreads;
    if (this.focus.dataset.shown === focus) return;
    this.focus.dataset.shown = focus;
    this.focus.replaceChildren(focus && chip(focus, () => this.change({ ...NO_FOCUS, search: "" }, true)));
  }

  /** @param {TimelineData | string} data */
  showTimeline(data) {
    const failed = typeof data === "string";

    this.chart.data = failed ? null : data;
    this.chart.element.dataset.notice = failed
      ? `No timeline: ${data}`
      : data.points.length
        ? ""
        : "Nothing of this kind was recorded in this time.";
    for (const kind of failed ? [] : (data.kinds ?? [])) this.kinds.set(kind.name, kind);
    if (this.choices && this.summary) this.drawControls(this.choices, this.summary);
    this.drawSeries();
    this.chart.draw();
  }

  drawSeries() {
    const layers = this.chart.layers();
    const warnings = this.chart.data?.facts.filter(({ label }) => label === "Left out") ?? [];
    const basis = JSON.stringify([layers.map(({ where, color }) => [where, color]), warnings]);
    if (this.series.dataset.shown === basis) return;

    const entries = layers.map(({ label, color, where }) => {
      const entry = where.length
        ? button("", `Show only ${where.join(" ")}`, () => this.pickers.add(where))
        : html("span");
      entry.append(swatch(color), label);
      return entry;
    });
    this.series.dataset.shown = basis;
    this.series.replaceChildren(
      ...entries,
      ...warnings.map(({ value }) => html("span", { class: "warning" }, `Left out: ${value}`)),
    );
  }
}

new ServePage();
