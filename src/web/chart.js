// Weight per second over time, as bars, which may be stacked. A range is picked by dragging, or with the arrow keys.

import { placeTooltip } from "./chrome.js";
import { clearCanvas, html, swatch } from "./dom.js";
import { formatWeight } from "./format.js";
import { formatSpan, timeTicks } from "./moment.js";

/** @typedef {import("./types.js").Point} Point */
/** @typedef {import("./types.js").TimelineData} TimelineData */
/** @typedef {import("./moment.js").Span} Span */

const PLOT = { left: 76, top: 14, bottom: 22, tickGap: 110, spikeRadius: 3 };

/** @param {Point} point */
export function perSecond(point) {
  return point.covered > 0 ? (1000 * point.weight) / point.covered : 0;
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
  /** @param {(span: Span, isStep: boolean) => void} pick A run of arrow keys is one step for Back. */
  constructor(pick) {
    this.pick = pick;
    /** @type {TimelineData | null} */
    this.data = null;
    /** @type {Span | null} */
    this.picked = null;
    /** @type {Span | null} What `picked` is compared with. */
    this.baseline = null;
    /** @type {Span | null} One stall, which is being looked at. */
    this.marked = null;
    /** @type {number | null} The time at which a drag began. */
    this.anchor = null;
    /** Whether Shift and an arrow move the start of the range, and not its end. */
    this.movesStart = false;
    this.isKeyed = false;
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
    this.canvas.addEventListener("pointercancel", () => this.endDrag(null));
    this.canvas.addEventListener("pointerleave", () => (this.tooltip.hidden = true));
    this.element.addEventListener("keydown", (event) => this.press(event));
    this.element.addEventListener("blur", () => (this.isKeyed = false));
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

  /** @param {(point: Point) => boolean} isReached */
  firstIndex(isReached) {
    const index = this.points.findIndex(isReached);
    return index < 0 ? this.points.length - 1 : index;
  }

  /** @param {PointerEvent} event */
  indexAt(event) {
    return this.firstIndex((point) => this.x(point.end) > event.offsetX);
  }

  /** @param {Point} point */
  height(point) {
    return this.data?.level ? point.weight : perSecond(point);
  }

  /** @param {number} weight For each second, unless it is a level. */
  formatRate(weight) {
    return this.data ? `${formatWeight(weight, this.data.unit)}${this.data.level ? "" : "/s"}` : "";
  }

  /** The layers of the bars, from the bottom up, in the colours of the theme. */
  layers() {
    const style = getComputedStyle(this.element);
    const theme = document.documentElement.dataset.theme === "dark" ? "dark" : "light";
    return (this.data?.series ?? []).map((series, index) => ({
      ...series,
      color:
        (series.cause > 0 && this.data?.causes[series.cause][theme]) ||
        style.getPropertyValue(series.where.length > 0 ? `--series-${index}` : "--rest"),
    }));
  }

  /**
   * @param {number} one
   * @param {number} other
   */
  span(one, other) {
    return { start: this.points[Math.min(one, other)].start, end: this.points[Math.max(one, other)].end };
  }

  /** @param {PointerEvent} event */
  dragged(event) {
    const { anchor } = this;
    if (anchor === null || this.points.length === 0) return null;
    return this.span(
      this.firstIndex((point) => point.end > anchor),
      this.indexAt(event),
    );
  }

  /** @param {PointerEvent} event */
  beginDrag(event) {
    if (event.button !== 0 || this.points.length === 0) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.anchor = this.points[this.indexAt(event)].start;
    this.draw(this.dragged(event));
  }

  /** @param {PointerEvent} event */
  move(event) {
    const index = this.indexAt(event);
    const point = this.points[index];
    if (!point) return;
    if (this.anchor !== null) this.draw(this.dragged(event));

    const text =
      point.covered > 0 ? this.formatRate(this.height(point)) + (point.spike ? ", a spike" : "") : "Not recorded";
    const parts = this.layers()
      .filter(({ shares }) => shares[index] > 0)
      .sort((a, b) => b.shares[index] - a.shares[index])
      .flatMap(({ label, color, shares }) => [
        html("span", {}, swatch(color), label),
        html("b", {}, this.formatRate(shares[index] * this.height(point))),
        html("span"),
      ]);
    this.tooltip.replaceChildren(
      html("b", {}, text),
      html("p", {}, formatSpan(point)),
      html("div", { class: "figures" }, ...parts),
    );
    placeTooltip(this.tooltip, event);
  }

  /** @param {PointerEvent | null} event */
  endDrag(event) {
    const span = event && this.dragged(event);
    this.anchor = null;
    this.isKeyed = false;
    if (span) this.pick(span, true);
    else this.draw();
  }

  /**
   * An arrow moves the picked range by one bar, and with Shift one of its ends.
   * @param {KeyboardEvent} event
   */
  press(event) {
    const { picked } = this;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const last = this.points.length - 1;
    if (!step || last < 0 || event.altKey || event.ctrlKey || event.metaKey) return;

    let from = picked ? this.firstIndex((point) => point.end > picked.start) : step < 0 ? last : 0;
    let to = picked ? this.firstIndex((point) => point.end >= picked.end) : from;
    if (from === to) this.movesStart = step < 0;
    if (picked && event.shiftKey && this.movesStart) from = Math.max(0, from + step);
    else if (picked && event.shiftKey) to = Math.min(last, to + step);
    else if (picked && from + step >= 0 && to + step <= last) [from, to] = [from + step, to + step];
    this.pick(this.span(from, to), !this.isKeyed);
    this.isKeyed = true;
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
    const whole = this.span(0, this.points.length - 1);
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
    context.textAlign = "center";
    for (const { time, label } of timeTicks(whole, (width - PLOT.left) / PLOT.tickGap))
      if (this.x(time) < width - PLOT.tickGap / 4) context.fillText(label, this.x(time), height - 6);

    this.paintBars(context, ink, y, floor);
    for (const [span, color] of /** @type {const} */ ([
      [this.baseline, "--faster"],
      [picked, "--accent"],
      [this.marked, "--match"],
    ])) {
      if (!span || span.end <= whole.start || span.start >= whole.end) continue;
      ink(color);
      this.paintSpan(context, span, floor);
    }
  }

  /**
   * A bar is at least a pixel wide, and spikes come last, so that none hides between two others.
   * @param {CanvasRenderingContext2D} context
   * @param {(name: string) => void} ink
   * @param {(rate: number) => number} y
   * @param {number} floor
   */
  paintBars(context, ink, y, floor) {
    const layers = this.layers();
    /** @param {Point} point */
    const rank = (point) => Number(point.covered > 0) + Number(point.spike);

    for (const [index, point] of [...this.points.entries()].sort((a, b) => rank(a[1]) - rank(b[1]))) {
      const left = Math.round(this.x(point.start));
      const room = Math.max(1, Math.round(this.x(point.end)) - left);
      const width = room > 3 && point.covered > 0 ? room - 1 : room;
      const top = point.covered > 0 ? y(this.height(point)) : PLOT.top;
      let bottom = floor;

      ink(["--gap", "--bar", "--spike"][rank(point)]);
      if (point.spike) {
        context.beginPath();
        context.arc(left + width / 2, top - 2 * PLOT.spikeRadius, PLOT.spikeRadius, 0, 2 * Math.PI);
        context.fill();
      }
      if (layers.length === 0 || point.covered === 0) context.fillRect(left, top, width, floor - top);
      for (const { color, shares } of layers) {
        const height = shares[index] * (floor - top);
        context.fillStyle = color;
        context.fillRect(left, Math.round(bottom - height), width, Math.round(bottom) - Math.round(bottom - height));
        bottom -= height;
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
    const width = Math.max(2, Math.round(this.x(end)) - left);

    context.globalAlpha = 0.16;
    context.fillRect(left, 0, width, floor);
    context.globalAlpha = 1;
    context.fillRect(left, 0, 1, floor);
    context.fillRect(left + width - 1, 0, 1, floor);
    context.fillRect(left, 0, width, 2);
  }
}
