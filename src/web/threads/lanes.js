// The canvas of the lanes: a ruler, and rows for processes and threads. Only the rows in sight are painted.

import { currentTheme } from "../chrome.js";
import { clearCanvas, html } from "../dom.js";
import { formatCount } from "../format.js";
import { fit } from "../layout.js";
import { timeTicks } from "../moment.js";
import { withoutSuffix } from "../search.js";
import { SLICE } from "./slices.js";
import { Strips } from "./strip.js";

/** @typedef {import("./slices.js").Lane} Lane */
/** @typedef {import("./slices.js").Group} Group */
/** @typedef {import("./slices.js").Slices} Slices */

/**
 * @typedef {object} Row
 * @property {"process" | "thread" | "idle"} type The last stands for idle threads, or processes, that are folded away.
 * @property {Group | null} group
 * @property {Lane[]} lanes
 * @property {boolean} isOpen
 */

/** @typedef {{from: number, to: number, lanes: Set<Lane>}} Marquee */

export const LANE = { height: 24, padding: 2, ruler: 26, tickGap: 130, reach: 2, narrowestLabelled: 50 };
const SHORTEST_CUT_WORD = 12;

/**
 * Whether it is the only thread of its process.
 * @param {Row} row
 */
function isAlone({ type, group }) {
  return type === "thread" && group?.lanes.length === 1;
}

export class Lanes {
  constructor() {
    /** @type {Slices | null} */
    this.slices = null;
    /** @type {Row[]} */
    this.rows = [];
    this.from = 0;
    this.to = 1;
    this.selected = -1;
    /** @type {Marquee | null} */
    this.marquee = null;
    /** @type {Row | null} Where the arrow keys have led. */
    this.current = null;
    /** @type {ImageData | null} */
    this.image = null;
    this.canvas = html("canvas");
    this.sheet = html("div", { class: "sheet" }, this.canvas);
    this.element = html(
      "div",
      { class: "lanes", tabindex: 0, role: "application", "aria-label": "Threads" },
      this.sheet,
    );

    this.element.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** The width of the names. */
  get left() {
    return Math.round(Math.max(104, Math.min(210, this.element.clientWidth / 5)));
  }

  get usPerPixel() {
    return (this.to - this.from) / Math.max(1, this.element.clientWidth - this.left);
  }

  /** @param {number} time */
  x(time) {
    return Math.max(this.left, Math.min(this.element.clientWidth, this.left + (time - this.from) / this.usPerPixel));
  }

  /** @param {number} x */
  timeAt(x) {
    return Math.max(this.from, Math.min(this.to, this.from + (x - this.left) * this.usPerPixel));
  }

  /** @param {number} index */
  rowTop(index) {
    return LANE.ruler + index * LANE.height - Math.round(this.element.scrollTop);
  }

  /**
   * @param {number} y
   * @returns {number} -1 in the ruler.
   */
  rowAt(y) {
    return y < LANE.ruler ? -1 : Math.floor((y - this.rowTop(0)) / LANE.height);
  }

  /** @param {Lane} lane */
  rowOf(lane) {
    return this.rows.findIndex((row) => row.type === "thread" && row.lanes[0] === lane);
  }

  /**
   * The slice under the pointer. Of several in one pixel, a stall goes before idle time, and the longest first.
   * @param {MouseEvent} event
   */
  sliceAt({ offsetX: x, offsetY: y }) {
    const { slices, usPerPixel } = this;
    const row = this.rows[this.rowAt(y)];
    if (!slices || row?.type !== "thread" || x < this.left) return -1;

    const [from, to] = [-LANE.reach, LANE.reach].map((offset) => this.timeAt(x) + offset * usPerPixel);
    const isOnTicks = y - this.rowTop(this.rowAt(y)) >= 0.75 * LANE.height;
    return slices.best(row.lanes[0], from, to, (slice) => {
      const type = slices.type(slice);
      const isStall = type < SLICE.run && slices.cause[slice] !== slices.idleCause;
      const rank = type > SLICE.run ? (isOnTicks ? 4 : 1) : isStall ? 3 : 2;
      return (
        rank +
        0.5 * (type > SLICE.run ? 0 : slices.weightIn(slice, from, to) / (to - from)) -
        0.1 / (2 + slices.weight[slice])
      );
    });
  }

  /** @param {Row[]} rows */
  setRows(rows) {
    this.rows = rows;
    this.sheet.style.height = `${LANE.ruler + rows.length * LANE.height}px`;
  }

  /** @param {number} index */
  reveal(index) {
    const top = this.rowTop(index);
    const { clientHeight } = this.element;
    if (index >= 0 && (top < LANE.ruler || top + LANE.height > clientHeight))
      this.element.scrollTop += top - clientHeight / 2;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const context = this.canvas.getContext("2d");
    if (!context || !this.slices || width <= this.left || height <= LANE.ruler) return;

    const style = getComputedStyle(this.element);
    /** @param {string} name */
    const ink = (name) => (context.fillStyle = context.strokeStyle = style.getPropertyValue(name));
    const first = Math.max(0, this.rowAt(LANE.ruler));
    const shown = this.rows
      .slice(first, this.rowAt(height) + 1)
      .map((row, index) => ({ row, top: this.rowTop(first + index) }));

    clearCanvas(context, width, height);
    this.paintStrips(context, this.slices, shown);
    context.textBaseline = "middle";
    context.font = `11px ${style.getPropertyValue("--mono")}`;
    ink("--frame-ink");
    for (const { row, top } of shown)
      if (row.type === "thread") this.paintLabels(context, this.slices, row.lanes[0], top);
    for (const { row, top } of shown) {
      context.font = `${row.type === "process" || isAlone(row) ? 600 : 400} 12px ${style.fontFamily}`;
      this.paintName(context, ink, row, top);
    }
    this.paintMarks(context, ink, this.slices, shown);
    context.font = `11px ${style.fontFamily}`;
    this.paintRuler(context, ink, this.slices);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Slices} slices
   * @param {{row: Row, top: number}[]} shown
   */
  paintStrips(context, slices, shown) {
    /** @param {number} size */
    const device = (size) => Math.round(size * devicePixelRatio);
    const [width, height] = [this.canvas.width - device(this.left), this.canvas.height];
    if (this.image?.width !== width || this.image.height !== height) this.image = new ImageData(width, height);

    const strips = new Strips(slices, this.image, { from: this.from, to: this.to, theme: currentTheme() });
    for (const { row, top } of shown) {
      if (row.type === "thread" || (row.type === "process" && !row.isOpen))
        strips.paint(
          row.lanes,
          row.type === "process",
          device(top + LANE.padding),
          device(LANE.height - 2 * LANE.padding),
        );
    }
    context.putImageData(this.image, device(this.left), 0);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Slices} slices
   * @param {Lane} lane
   * @param {number} top
   */
  paintLabels(context, slices, lane, top) {
    const [first, end] = slices.around(lane, this.from, this.to);
    const columnWidth = context.measureText("m").width;
    const shortest = LANE.narrowestLabelled * this.usPerPixel;
    let free = 0;

    for (let slice = first; slice < end; slice++) {
      if (slices.end[slice] - slices.start[slice] < shortest || slices.type(slice) > SLICE.run) continue;
      const [left, right] = [this.x(slices.start[slice]) + 4, this.x(slices.end[slice]) - 4];
      const { cause, site, object } = slices.describe(slices.context[slice]);
      const words = [cause.label, withoutSuffix(site), object].filter(Boolean);
      const columns = left < free ? 0 : Math.floor((right - left) / columnWidth);
      // A word is cut only if enough of it stays to be of use.
      while (
        words.length > 0 &&
        [...words.slice(0, -1), words.at(-1)?.slice(0, SHORTEST_CUT_WORD)].join(" · ").length > columns
      )
        words.pop();
      const text = words.length === 1 && cause.name === "idle" ? "" : fit(words.join(" · "), columns);

      context.globalAlpha = cause.name === "idle" ? 0.5 : 1;
      context.fillText(text, left, top + 0.44 * LANE.height);
      free = Math.max(free, left + text.length * columnWidth);
    }
    context.globalAlpha = 1;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {(name: string) => void} ink
   * @param {Row} row
   * @param {number} top
   */
  paintName(context, ink, row, top) {
    const { type, group, lanes, isOpen } = row;
    const middle = top + LANE.height / 2;
    const arrow = isOpen ? "▾" : "▸";
    const isHeading = type === "idle" || (type === "process" && isOpen);
    const room = isHeading ? this.element.clientWidth : this.left;
    const threads = `${formatCount(lanes.length)} ${type === "idle" ? "idle " : ""}thread${lanes.length === 1 ? "" : "s"}`;
    const indent = type === "process" || !group ? 4 : isAlone(row) ? 14 : 22;
    const [name, aside] = {
      process: [
        `${arrow} ${group?.name}`,
        [group?.pid, isOpen && group?.host, isOpen && threads].filter(Boolean).join(" · "),
      ],
      thread: [
        isAlone(row) ? lanes[0].group.name : lanes[0].name,
        [lanes[0].tid, isAlone(row) && group?.host].filter(Boolean).join(" · "),
      ],
      idle: [`${arrow} ${threads}${group ? "" : " in idle processes"}`, ""],
    }[type];

    if (type === "process" || isAlone(row) || row === this.current) {
      ink(row === this.current ? "--tint" : "--panel");
      context.fillRect(0, top + 1, type === "process" ? room : this.left - 2, LANE.height - 2);
    }
    const fitted = fit(name, Math.floor((room - indent - 4) / 7));
    const nameEnd = indent + context.measureText(fitted).width + 8;
    ink(type === "idle" || (type === "thread" && lanes[0].isIdle) ? "--soft-ink" : "--ink");
    context.fillText(fitted, indent, middle, room - indent - 4);
    ink("--soft-ink");
    context.font = context.font.replace("600 ", "");
    if (nameEnd + context.measureText(aside).width < room - 4) context.fillText(aside, nameEnd, middle);
  }

  /**
   * The dragged span, the selected slice, and an arrow from its waker.
   * @param {CanvasRenderingContext2D} context
   * @param {(name: string) => void} ink
   * @param {Slices} slices
   * @param {{row: Row, top: number}[]} shown
   */
  paintMarks(context, ink, slices, shown) {
    const { marquee, selected } = this;

    ink("--accent");
    for (const { row, top } of shown) {
      if (!marquee || !row.lanes.some((lane) => marquee.lanes.has(lane))) continue;
      const [left, right] = [this.x(marquee.from), this.x(marquee.to)];
      context.globalAlpha = 0.2;
      context.fillRect(left, top, right - left, LANE.height);
      context.globalAlpha = 1;
      if (right > left) for (const x of [left, right - 1]) context.fillRect(x, top, 1, LANE.height);
    }
    if (selected < 0 || slices.end[selected] < this.from || slices.start[selected] > this.to) return;

    const index = this.rowOf(slices.laneOf(selected));
    const [left, right, top] = [this.x(slices.start[selected]), this.x(slices.end[selected]), this.rowTop(index)];
    const wakerIndex = slices.waker[selected] < 0 ? -1 : this.rowOf(slices.describe(slices.waker[selected]).lane);
    if (index < 0) return;
    ink("--ink");
    context.lineWidth = 1.5;
    context.strokeRect(left, top + 1, Math.max(2, right - left), LANE.height - 2);
    if (wakerIndex < 0 || wakerIndex === index || slices.end[selected] > this.to) return;

    const origin = this.rowTop(wakerIndex) + LANE.height / 2;
    const side = Math.sign(wakerIndex - index);
    const tip = top + LANE.height / 2 + (side * LANE.height) / 2;
    context.fillRect(right - 0.75, Math.min(origin, tip), 1.5, Math.abs(origin - tip));
    context.beginPath();
    context.arc(right, origin, 3.5, 0, 2 * Math.PI);
    context.moveTo(right, tip);
    for (const offset of [-4, 4]) context.lineTo(right + offset, tip + 7 * side);
    context.fill();
  }

  /**
   * With a band over the time whose events are missing or incomplete.
   * @param {CanvasRenderingContext2D} context
   * @param {(name: string) => void} ink
   * @param {Slices} slices
   */
  paintRuler(context, ink, slices) {
    const { clientWidth: width, clientHeight: height } = this.element;
    const span = { start: this.from / 1000, end: this.to / 1000 };
    let covered = this.from;

    ink("--page");
    context.fillRect(0, 0, width, LANE.ruler);
    for (const part of [...slices.data.coverage, { start: this.to, end: this.to, threshold: 0 }]) {
      ink("--gap");
      if (part.start > covered) context.fillRect(this.x(covered), 0, this.x(part.start) - this.x(covered), height);
      ink("--warning");
      if (part.threshold)
        context.fillRect(this.x(part.start), LANE.ruler - 4, this.x(part.end) - this.x(part.start), 3);
      covered = Math.max(covered, part.end);
    }
    for (const { time, label } of timeTicks(span, (width - this.left) / LANE.tickGap)) {
      const x = Math.round(this.x(1000 * time));
      ink("--line");
      context.fillRect(x, 4, 1, LANE.ruler - 4);
      ink("--soft-ink");
      if (x + context.measureText(label).width < width) context.fillText(label, x + 4, LANE.ruler / 2);
    }
    ink("--soft-ink");
    context.fillText(`${new Date(span.start).toISOString().split("T")[0]} UTC`, 4, LANE.ruler / 2, this.left - 8);
    ink("--line");
    context.fillRect(0, LANE.ruler - 1, width, 1);
  }
}
