// Paints lanes pixel by pixel. A column shows how its time divides, so a lane with a million slices costs one pass over
// them, and no stall can hide behind its neighbours.

import { SLICE } from "./slices.js";

/** @typedef {import("./slices.js").Lane} Lane */
/** @typedef {import("./slices.js").Slices} Slices */

/** The share of a lane's height that its samples take. */
const TICK_SHARE = 0.2;
/** How much of the colour for running is in that for the time between two waits. */
const BETWEEN_OPACITY = 0.38;
/** A wait of so many pixels is parted from one of the same colour before it. */
const NARROWEST_EDGED = 6;

/**
 * As one pixel of an ImageData, on a little-endian machine.
 * @param {string} color As #rrggbb.
 * @param {number} opacity
 */
function pixelOf(color, opacity = 1) {
  const rgb = parseInt(color.slice(1), 16);
  return ((Math.round(255 * opacity) << 24) | ((rgb & 0xff) << 16) | (rgb & 0xff00) | (rgb >> 16)) >>> 0;
}

export class Strips {
  /**
   * @param {Slices} slices
   * @param {ImageData} image
   * @param {{from: number, to: number, theme: "light" | "dark"}} view
   */
  constructor(slices, image, { from, to, theme }) {
    const { causes, coverage, isWhole } = slices.data;
    const { width } = image;

    this.slices = slices;
    this.image = image;
    this.pixels = new Uint32Array(image.data.buffer).fill(0);
    this.from = from;
    this.to = to;
    this.scale = width / (to - from);
    this.colors = causes.map((cause) => pixelOf(cause[theme]));
    this.between = pixelOf(causes[slices.runningCause][theme], BETWEEN_OPACITY);
    /** By cause and column: the share of the column's time. */
    this.shares = causes.map(() => new Float32Array(width + 1));
    this.isUsed = new Uint8Array(causes.length);
    this.ticks = new Uint32Array(width);
    this.edges = new Uint8Array(width);
    /** By column: whether all longer waits are there, so that the thread was at work in the rest of the time. */
    this.hasWaits = new Uint8Array(width);
    for (const part of coverage.filter(({ waits, threshold }) => waits && !threshold && isWhole))
      this.hasWaits.fill(1, Math.floor(this.column(part.start)), Math.ceil(this.column(part.end)));
  }

  /** @param {number} time */
  column(time) {
    return Math.max(0, Math.min(this.image.width, (time - this.from) * this.scale));
  }

  /**
   * @param {number} cause
   * @param {number} left
   * @param {number} right
   */
  cover(cause, left, right) {
    const shares = this.shares[cause];
    this.isUsed[cause] = 1;
    for (let column = Math.floor(left); column < right; column++)
      shares[column] += Math.min(right, column + 1) - Math.max(left, column);
  }

  /**
   * @param {Lane} lane
   * @param {boolean} isSummary Whether several lanes are drawn as one, which leaves out idle time.
   */
  gather(lane, isSummary) {
    const { slices } = this;
    const { start, end, weight, cause } = slices;
    const [first, last] = slices.around(lane, this.from, this.to);
    let lastWideCause = -1;

    for (let slice = first; slice < last; slice++) {
      const type = slices.type(slice);
      const left = this.column(start[slice]);
      const right = this.column(end[slice]);
      if (end[slice] < this.from || (isSummary && cause[slice] === slices.idleCause)) continue;

      if (type <= SLICE.run) {
        this.cover(cause[slice], left, right);
        const isWide = right - left >= NARROWEST_EDGED && !isSummary;
        if (isWide && cause[slice] === lastWideCause) this.edges[Math.floor(left)] = 1;
        lastWideCause = isWide ? cause[slice] : -1;
        continue;
      }
      const column = Math.floor(left);
      for (let at = column; at === column || at < right; at++)
        if (!this.ticks[at] || cause[slice] !== slices.idleCause) this.ticks[at] = this.colors[cause[slice]];
      if (isSummary || lane.isKernel || !this.hasWaits[column])
        this.cover(
          cause[slice],
          this.column(start[slice] - weight[slice] / 2),
          this.column(start[slice] + weight[slice] / 2),
        );
    }
  }

  /**
   * @param {number} column
   * @param {number} top
   * @param {number} bottom
   * @param {number} color
   */
  fill(column, top, bottom, color) {
    const { width, height } = this.image;
    for (let y = Math.max(0, top); y < Math.min(height, bottom); y++) this.pixels[y * width + column] = color;
  }

  /**
   * Stalls lie at the bottom of a column, and take a pixel however short they are.
   * @param {Lane[]} lanes One, or those of a process.
   * @param {boolean} isSummary
   * @param {number} top
   * @param {number} height
   */
  paint(lanes, isSummary, top, height) {
    const { slices, shares } = this;
    const { runningCause, idleCause } = slices;
    const body = isSummary ? height : Math.round(height * (1 - TICK_SHARE));
    const born = isSummary || lanes[0].isKernel ? Infinity : Math.floor(this.column(slices.start[lanes[0].first]));
    const gone = this.column(slices.reach[lanes[0].end - 1]);

    for (const lane of lanes) this.gather(lane, isSummary);
    const used = [...this.isUsed.keys()].filter((cause) => this.isUsed[cause]);
    const stalls = used.filter((cause) => cause !== runningCause && cause !== idleCause);

    for (let column = 0; column < this.image.width; column++) {
      let [bottom, stalled] = [top + body, 0];
      if (this.ticks[column] && !isSummary) this.fill(column, top + body + 1, top + height, this.ticks[column]);
      if (this.edges[column]) continue;

      for (const cause of stalls) stalled += shares[cause][column];
      const whole = Math.max(1, stalled + (isSummary ? Math.min(1, shares[runningCause][column]) : 0));
      for (const cause of stalls) {
        const rows = Math.min(bottom - top, Math.ceil((body * shares[cause][column]) / whole - 0.001));
        this.fill(column, bottom - rows, bottom, this.colors[cause]);
        bottom -= rows;
      }
      const idleEnd = Math.min(bottom, top + Math.round(body * shares[idleCause][column]));
      const runningTop = Math.max(idleEnd, bottom - Math.ceil(body * shares[runningCause][column] - 0.001));
      this.fill(column, top, idleEnd, this.colors[idleCause]);
      this.fill(column, runningTop, bottom, this.colors[runningCause]);
      if (this.hasWaits[column] && column >= born && column < gone)
        this.fill(column, idleEnd, runningTop, this.between);
    }
    for (const cause of used) shares[cause].fill(0);
    for (const array of [this.isUsed, this.ticks, this.edges]) array.fill(0);
  }
}
