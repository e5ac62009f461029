// Weight per second over time, as bars. A range is picked by dragging, or with the arrow keys.

import { placeTooltip } from "./chrome.js";
import { clearCanvas, html } from "./dom.js";
import { formatTime, formatWeight } from "./format.js";

/** @typedef {import("./types.js").Point} Point */
/** @typedef {import("./types.js").TimelineData} TimelineData */
/** @typedef {{start: number, end: number}} Span Unix time in milliseconds. */

const PLOT = { left: 76, top: 14, bottom: 22, tickGap: 110, spikeRadius: 3 };
const DAY_MS = 86400000;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800];

/** @param {Point} point */
export function perSecond(point) {
  return point.covered > 0 ? (1000 * point.weight) / point.covered : 0;
}

/** @param {Span} span */
export function formatSpan({ start, end }) {
  const [from, to] = [start, end].map((time) => formatTime(time).slice(0, -1).split("T"));
  return `${from.join(" ")} to ${from[0] === to[0] ? to[1] : to.join(" ")} UTC`;
}

/**
 * The least round number that is no smaller than the value.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((digits) => digits * power >= value) ?? 10);
}

export class Chart {
  /** @param {(span: Span) => void} pick */
  constructor(pick) {
    this.pick = pick;
    /** @type {TimelineData | null} */
    this.data = null;
    /** @type {Span | null} */
    this.picked = null;
    /** @type {Span | null} What `picked` is compared with. */
    this.baseline = null;
    /** @type {{anchor: number, head: number} | null} Indexes of points. */
    this.reach = null;
    this.canvas = html("canvas");
    this.tooltip = html("div", { class: "tooltip", hidden: "" });
    this.element = html(
      "div",
      { class: "chart", tabindex: 0, role: "application", "aria-label": "Timeline" },
      this.canvas,
      this.tooltip,
    );

    this.canvas.addEventListener("pointerdown", (event) => this.beginDrag(event));
    this.canvas.addEventListener("pointermove", (event) => this.move(event));
    this.canvas.addEventListener("pointerup", (event) => this.endDrag(event));
    this.canvas.addEventListener("pointerleave", () => (this.tooltip.hidden = true));
    this.element.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  get points() {
    return this.data?.points ?? [];
  }

  /** @param {number} time */
  x(time) {
    const { points } = this;
    const fraction = (time - points[0].start) / (points[points.length - 1].end - points[0].start);
    return PLOT.left + Math.max(0, Math.min(1, fraction)) * (this.element.clientWidth - PLOT.left);
  }

  /** @param {PointerEvent} event */
  indexAt(event) {
    const index = this.points.findIndex((point) => this.x(point.end) > event.offsetX);
    return index < 0 ? this.points.length - 1 : index;
  }

  /** @param {Point} point */
  height(point) {
    return this.data?.level ? point.weight : perSecond(point);
  }

  /** @param {number} weight For each second, unless it is a level. */
  formatRate(weight) {
    return this.data ? `${formatWeight(weight, this.data.unit)}${this.data.level ? "" : "/s"}` : "";
  }

  /**
   * @param {number} anchor
   * @param {number} head
   */
  span(anchor, head) {
    this.reach = { anchor, head };
    return { start: this.points[Math.min(anchor, head)].start, end: this.points[Math.max(anchor, head)].end };
  }

  /** @param {PointerEvent} event */
  beginDrag(event) {
    if (event.button !== 0 || this.points.length === 0) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.draw(this.span(this.indexAt(event), this.indexAt(event)));
  }

  /** @param {PointerEvent} event */
  move(event) {
    const point = this.points[this.indexAt(event)];
    if (!point) return;
    if (this.reach && this.canvas.hasPointerCapture(event.pointerId))
      this.draw(this.span(this.reach.anchor, this.indexAt(event)));

    const text =
      point.covered > 0 ? this.formatRate(this.height(point)) + (point.spike ? ", a spike" : "") : "Not recorded";
    this.tooltip.replaceChildren(html("b", {}, text), html("br"), html("small", {}, formatSpan(point)));
    placeTooltip(this.tooltip, event);
  }

  /** @param {PointerEvent} event */
  endDrag(event) {
    if (this.reach && this.canvas.hasPointerCapture(event.pointerId))
      this.pick(this.span(this.reach.anchor, this.indexAt(event)));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const last = this.points.length - 1;
    if (!step || last < 0) return;

    const head = Math.max(0, Math.min(last, this.reach ? this.reach.head + step : step < 0 ? last : 0));
    this.pick(this.span(event.shiftKey && this.reach ? Math.min(last, this.reach.anchor) : head, head));
    event.preventDefault();
  }

  draw(picked = this.picked) {
    const { clientWidth: width, clientHeight: height } = this.element;
    const context = this.canvas.getContext("2d");
    if (context) clearCanvas(context, width, height);
    if (!context || !this.data || this.points.length === 0) return;

    const style = getComputedStyle(this.element);
    /** @param {string} name */
    const ink = (name) => (context.fillStyle = style.getPropertyValue(name));
    const { factor, measure } = this.data.unit;
    const peak = this.points.reduce((most, point) => Math.max(most, this.height(point)), 0) * factor || 1;
    const step = measure === "bytes" ? 1024 ** Math.floor(Math.log2(peak) / 10) : 1;
    const ceiling = (roundUp(peak / step) * step) / factor;
    const floor = height - PLOT.bottom;
    /** @param {number} rate */
    const y = (rate) => floor - (rate / ceiling) * (floor - PLOT.top);

    context.font = `11px ${style.fontFamily}`;
    context.textAlign = "right";
    for (const rate of [0, ceiling / 2, ceiling]) {
      ink("--line");
      context.fillRect(PLOT.left, Math.round(y(rate)), width, 1);
      ink("--soft-ink");
      context.fillText(rate ? this.formatRate(rate) : "0", PLOT.left - 8, y(rate) + 4, PLOT.left - 8);
    }
    this.paintTimes(context, height - 6);
    this.paintBars(context, ink, y, floor);
    for (const [span, color] of /** @type {const} */ ([
      [this.baseline, "--faster"],
      [picked, "--accent"],
    ])) {
      if (!span) continue;
      ink(color);
      this.paintSpan(context, span, floor);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} baseline
   */
  paintTimes(context, baseline) {
    const { start } = this.points[0];
    const { end } = this.points[this.points.length - 1];
    const least = ((end - start) * PLOT.tickGap) / Math.max(1, this.element.clientWidth - PLOT.left);
    const step =
      TICK_SECONDS.map((seconds) => 1000 * seconds).find((ms) => ms >= least) ?? Math.ceil(least / DAY_MS) * DAY_MS;

    context.textAlign = "center";
    for (let time = Math.ceil(start / step) * step; time < end - least / 4; time += step) {
      const [day, clock] = formatTime(time).split("T");
      context.fillText(
        time % DAY_MS === 0 ? day : clock.slice(0, step < 60000 ? "00:00:00".length : "00:00".length),
        this.x(time),
        baseline,
      );
    }
  }

  /**
   * A bar is at least a pixel wide, so that no spike hides between two.
   * @param {CanvasRenderingContext2D} context
   * @param {(name: string) => void} ink
   * @param {(rate: number) => number} y
   * @param {number} floor
   */
  paintBars(context, ink, y, floor) {
    const gaps = this.points.filter((point) => point.covered === 0);
    const usual = this.points.filter((point) => point.covered > 0 && !point.spike);
    const spikes = this.points.filter((point) => point.spike);

    for (const [points, color] of /** @type {const} */ ([
      [gaps, "--gap"],
      [usual, "--bar"],
      [spikes, "--spike"],
    ])) {
      ink(color);
      for (const point of points) {
        const left = Math.round(this.x(point.start));
        const room = Math.max(1, Math.round(this.x(point.end)) - left);
        const width = room > 3 && point.covered > 0 ? room - 1 : room;
        const top = point.covered > 0 ? y(this.height(point)) : PLOT.top;
        context.fillRect(left, top, width, floor - top);
        if (!point.spike) continue;
        context.beginPath();
        context.arc(left + width / 2, top - 2 * PLOT.spikeRadius, PLOT.spikeRadius, 0, 2 * Math.PI);
        context.fill();
      }
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Span} span
   * @param {number} floor
   */
  paintSpan(context, { start, end }, floor) {
    const left = Math.round(this.x(start));
    const width = Math.round(this.x(end)) - left;

    context.globalAlpha = 0.16;
    context.fillRect(left, 0, width, floor);
    context.globalAlpha = 1;
    context.fillRect(left, 0, 1, floor);
    context.fillRect(left + width - 1, 0, 1, floor);
    context.fillRect(left, 0, width, 2);
  }
}
