// One flame graph on a canvas, worked by pointer or keyboard. Only the rows in sight are painted.

import { isLoading } from "./chrome.js";
import { clearCanvas, html } from "./dom.js";
import { boxBeside, gapAfter, label, layOut } from "./layout.js";
import { branchAt } from "./scene.js";

/** @typedef {import("./branch.js").Branch} Branch */
/** @typedef {import("./layout.js").Box} Box */
/** @typedef {import("./scene.js").Scene} Scene */

/**
 * @typedef {object} GraphListener
 * @property {(branch: Branch) => void} choose
 * @property {(branch: Branch) => void} inspect Show its callers and callees.
 * @property {(box: Box | null, pointer?: MouseEvent) => void} point
 */

const ROW_HEIGHT = 20;
const THINNEST_FRAME = 1;
const FONT_SIZE = 12;
const CORNER_RADIUS = 3;
const NARROWEST_ROUNDED = 8;
const FADED_OPACITY = 0.28;
const FADED_TEXT_OPACITY = 0.55;
const FIGURE_OPACITY = 0.62;

export class Graph {
  /**
   * @param {string} description
   * @param {GraphListener} listener
   */
  constructor(description, listener) {
    /** @type {Scene} Set by show(), before which nothing is drawn. */
    this.scene;
    this.listener = listener;
    this.canvas = html("canvas");
    this.ring = html("div", { class: "ring", hidden: "" });
    this.sheet = html("div", { class: "sheet" }, this.canvas, this.ring);
    this.element = html(
      "div",
      { class: "graph", tabindex: 0, role: "application", "aria-label": description },
      this.sheet,
    );
    /** @type {Branch | null} */
    this.zoomed = null;
    this.downward = false;
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {unknown[]} What the rows were laid out for. A search changes none of it. */
    this.basis = [];
    /** @type {Box | null} */
    this.current = null;

    this.canvas.addEventListener("mousemove", (event) => this.point(this.boxAt(event), event));
    this.canvas.addEventListener("mouseleave", () => this.point(null));
    this.canvas.addEventListener("click", (event) => this.click(event));
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /**
   * @param {Scene} scene
   * @param {Branch} zoomed
   * @param {boolean} downward
   */
  show(scene, zoomed, downward) {
    this.scene = scene;
    const moved = zoomed !== this.zoomed || downward !== this.downward;
    this.zoomed = zoomed;
    this.downward = downward;
    this.element.classList.toggle("upward", !downward);
    this.draw();
    if (!moved) return;
    this.point(null);
    this.reveal(zoomed.depth, this.element.clientHeight / 2);
  }

  /** How far the root has been scrolled out of sight. */
  get scrolled() {
    return Math.abs(this.element.scrollTop);
  }

  /**
   * @param {number} depth
   * @param {number} roomBeyond
   */
  reveal(depth, roomBeyond) {
    const least = (depth + 1) * ROW_HEIGHT + roomBeyond - this.element.clientHeight;
    const wanted = Math.max(least, Math.min(this.scrolled, depth * ROW_HEIGHT));
    if (wanted === this.scrolled) return;
    this.element.scrollTop = this.downward ? wanted : -wanted;
    this.draw();
  }

  /** @param {number} depth */
  rowTop(depth) {
    const offset = depth * ROW_HEIGHT - this.scrolled;
    return this.downward ? offset : this.element.clientHeight - offset - ROW_HEIGHT;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const context = this.canvas.getContext("2d");
    if (!this.zoomed || !context || width === 0) return;

    const firstRow = Math.floor(this.scrolled / ROW_HEIGHT);
    const lastRow = Math.ceil((this.scrolled + height) / ROW_HEIGHT);
    const maxRows = 2 * lastRow - firstRow;
    const basis = [this.zoomed, this.scene.side, width, maxRows];
    if (basis.some((value, index) => value !== this.basis[index])) {
      this.rows = layOut(this.zoomed, this.scene.side, { width, thinnest: THINNEST_FRAME, maxRows });
      this.basis = basis;
    }
    const rowCount = this.rows.length < maxRows ? this.rows.length : this.zoomed.depth + this.zoomed.height + 1;
    this.sheet.style.height = `${Math.max(height, rowCount * ROW_HEIGHT)}px`;

    const style = getComputedStyle(this.canvas);
    clearCanvas(context, width, height);
    context.font = `${FONT_SIZE}px ${style.fontFamily}`;
    context.textBaseline = "middle";
    for (let depth = firstRow; depth < Math.min(lastRow, this.rows.length); depth++) {
      this.paintBoxes(context, depth, this.zoomed);
      context.fillStyle = style.color;
      this.paintLabels(context, depth, this.zoomed);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} depth
   * @param {Branch} zoomed
   */
  paintBoxes(context, depth, zoomed) {
    const top = this.rowTop(depth);
    for (const box of this.rows[depth]) {
      context.globalAlpha = this.scene.isFaded(box, zoomed) ? FADED_OPACITY : 1;
      context.fillStyle = this.scene.color(box);
      if (box.width < NARROWEST_ROUNDED) {
        context.fillRect(box.x, top, box.width - gapAfter(box), ROW_HEIGHT - 1);
        continue;
      }
      const left = Math.round(box.x);
      context.beginPath();
      context.roundRect(left, top, Math.round(box.x + box.width) - left - 1, ROW_HEIGHT - 1, CORNER_RADIUS);
      context.fill();
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} depth
   * @param {Branch} zoomed
   */
  paintLabels(context, depth, zoomed) {
    const middle = this.rowTop(depth) + ROW_HEIGHT / 2;
    const columnWidth = context.measureText("m").width;
    /** @param {Box} box */
    const caption = (box) => this.scene.caption(box);

    for (const box of this.rows[depth]) {
      const words = label(box, columnWidth, caption);
      if (!words) continue;
      context.globalAlpha = this.scene.isFaded(box, zoomed) ? FADED_TEXT_OPACITY : 1;
      context.textAlign = "left";
      context.fillText(words.name, words.nameX, middle);
      context.globalAlpha *= FIGURE_OPACITY;
      context.textAlign = "right";
      context.fillText(words.figure, words.figureX, middle);
    }
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX: x, offsetY: y }) {
    const offset = this.scrolled + (this.downward ? y : this.element.clientHeight - y);
    return this.rows[Math.floor(offset / ROW_HEIGHT)]?.find((box) => x >= box.x && x < box.x + box.width) ?? null;
  }

  /**
   * @param {Box | null} box
   * @param {MouseEvent} [pointer]
   */
  point(box, pointer) {
    this.current = box;
    this.ring.hidden = !box;
    this.canvas.style.cursor = box ? "pointer" : "";
    if (box) {
      const offset = box.branch.depth * ROW_HEIGHT;
      Object.assign(this.ring.style, {
        left: `${Math.round(box.x)}px`,
        width: `${Math.max(2, Math.round(box.x + box.width) - Math.round(box.x) - 1)}px`,
        height: `${ROW_HEIGHT - 1}px`,
        top: this.downward ? `${offset}px` : "",
        bottom: this.downward ? "" : `${offset + 1}px`,
      });
    }
    this.listener.point(box, pointer);
  }

  /** @param {MouseEvent} event */
  click(event) {
    const box = this.boxAt(event);
    // The first click of a double click has already put another frame under the pointer.
    if (!box || event.detail > 1) return;
    const branch = branchAt(box, this.scene.side, (event.offsetX - box.x) / box.width);
    if (event.shiftKey) this.listener.inspect(branch);
    else this.listener.choose(branch);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.zoomed || event.ctrlKey || event.metaKey || event.altKey || isLoading(event)) return;
    const from = this.current ?? this.rows[this.zoomed.depth][0];

    if (event.key.startsWith("Arrow")) {
      const to = boxBeside(this.rows, from, event.key, this.downward);
      this.reveal(to.branch.depth, ROW_HEIGHT);
      this.point(to);
    } else if (event.key === "Enter") {
      this.listener.choose(from.branch);
    } else if (event.key === "c") {
      this.listener.inspect(from.branch);
    } else {
      return;
    }
    event.preventDefault();
  }
}
