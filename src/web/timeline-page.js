// The page that `ebprof timeline` writes: pick a range, and get the command that draws it.

import { Chart, perSecond } from "./chart.js";
import { acceptKeys, banner, button, copyButton, factList, readLink, writeLink } from "./chrome.js";
import { embeddedData, html } from "./dom.js";
import { formatWeight } from "./format.js";
import { formatSpan, formatTime, readSpan } from "./moment.js";

/** @typedef {import("./moment.js").Span} Span */
/** @typedef {import("./types.js").Point} Point */

const LISTED_SPIKES = 12;

/**
 * One point for each run of spikes.
 * @param {Point[]} points
 */
function joinSpikes(points) {
  /** @type {Point[]} */
  const runs = [];
  for (const point of points.filter(({ spike }) => spike)) {
    const run = runs.at(-1);
    if (run?.end === point.start)
      Object.assign(run, { end: point.end, covered: run.covered + point.covered, weight: run.weight + point.weight });
    else runs.push({ ...point });
  }
  return runs;
}

class TimelinePage {
  /** @param {import("./types.js").TimelineData} data */
  constructor(data) {
    this.data = data;
    this.chart = new Chart((span) => this.pick(span));
    this.chart.data = data;
    this.summary = html("p", { id: "range" });
    this.command = html("code", { id: "command" });
    this.commandLine = html(
      "div",
      { class: "command" },
      this.command,
      copyButton("Copy", () => this.command.textContent ?? ""),
    );

    const spikes = joinSpikes(data.points).sort((a, b) => perSecond(b) - perSecond(a));
    const choices = spikes.slice(0, LISTED_SPIKES).map((point) => {
      const text = `${formatSpan(point)} · ${this.chart.formatRate(perSecond(point))}`;
      return button(text, "Pick this spike", () => this.pick(point));
    });
    const heading =
      spikes.length > LISTED_SPIKES ? `The ${LISTED_SPIKES} highest of ${spikes.length} spikes` : "Spikes";

    document.body.className = "timeline";
    document.body.append(
      banner(data.title, () => this.draw()),
      factList(data.facts),
      this.chart.element,
      this.summary,
      this.commandLine,
      html("h2", {}, spikes.length > 0 ? heading : "No spikes"),
      html("div", { id: "spikes", class: "cluster" }, ...choices),
    );
    this.draw();
  }

  /** @param {Span} span */
  pick({ start, end }) {
    writeLink({ since: formatTime(start), until: formatTime(end) }, false);
    this.draw();
  }

  draw() {
    const { span, failure } = readSpan(readLink(), "", { start: this.data.points[0].start, end: Date.now() });
    this.chart.picked = span;
    this.chart.draw();
    this.commandLine.hidden = !this.chart.picked;
    if (!span) {
      this.summary.textContent =
        failure || "Drag over a range, or use the arrow keys with Shift. Grey means that nothing was recorded.";
      return;
    }

    const { start, end } = span;
    const weight = this.data.points.reduce(
      (sum, point) => (point.start >= start && point.end <= end ? (this.data.level ? 0 : sum) + point.weight : sum),
      0,
    );
    const { unit, command } = this.data;
    this.summary.textContent = `${formatWeight(weight, unit)} from ${formatSpan({ start, end })}. To draw it:`;
    this.command.textContent = `${command} --since ${formatTime(start)} --until ${formatTime(end)} -o flame.html`;
  }
}

new TimelinePage(embeddedData());
acceptKeys();
