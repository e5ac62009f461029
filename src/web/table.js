// The table of functions. Only the rows in sight exist as elements.

import { html, swatch } from "./dom.js";
import { formatChange, formatCount, formatDifference } from "./format.js";

/** @typedef {import("./scene.js").Scene} Scene */

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(name: number) => number} rank Largest first, until the order is flipped.
 * @property {(name: number) => HTMLElement} cell
 */

const TABLE_ROW_HEIGHT = 28;
/** Browsers cap the height of an element near 17 million pixels. */
const MOST_TABLE_ROWS = 500000;

/**
 * @param {string} figure
 * @param {string} aside
 * @param {number} fraction
 * @param {string} kind
 */
function barCell(figure, aside, fraction, kind) {
  const cell = html(
    "div",
    { role: "cell", class: `number ${kind}` },
    html("span", {}, figure),
    html("small", {}, aside),
  );
  cell.style.setProperty("--filled", `${100 * Math.min(1, fraction)}%`);
  return cell;
}

/**
 * @param {Scene} scene
 * @param {string} title
 * @param {"before" | "after"} side
 * @param {"self" | "total"} weight
 * @returns {Column}
 */
function weightColumn(scene, title, side, weight) {
  const values = scene.tree.functions()[side][weight];
  const whole = scene.tree[side].total[0];
  return {
    key: title.toLowerCase(),
    title,
    rank: (name) => values[name],
    cell: (name) => barCell(scene.weight(values[name]), scene.share(values[name], side), values[name] / whole, ""),
  };
}

/**
 * @param {Scene} scene
 * @param {string} title
 * @param {"self" | "total"} weight
 * @returns {Column}
 */
function changeColumn(scene, title, weight) {
  const { before, after } = scene.tree.functions();
  /** @param {number} name */
  const change = (name) => after[weight][name] - before[weight][name];
  return {
    key: weight,
    title,
    rank: change,
    cell: (name) =>
      barCell(
        formatDifference(change(name), scene.data.unit),
        formatChange(before[weight][name], after[weight][name]),
        Math.abs(change(name)) / scene.tree.both.total[0],
        ["faster", "", "slower"][Math.sign(change(name)) + 1],
      ),
  };
}

/**
 * @param {Scene} scene
 * @returns {Column}
 */
function nameColumn(scene) {
  return {
    key: "name",
    title: "Function",
    rank: (name) => -name,
    cell: (name) => {
      const text = scene.tree.functionName(name);
      return html("div", { role: "cell", class: "name", title: text }, swatch(scene.nameColor(name)), text);
    },
  };
}

export class Table {
  /**
   * @param {Scene} scene
   * @param {{sort: (order: string) => void, select: (name: number) => void, open: (name: number) => void}} listener
   */
  constructor(scene, listener) {
    this.scene = scene;
    this.listener = listener;
    this.columns = scene.isDiff
      ? [
          changeColumn(scene, "Self change", "self"),
          changeColumn(scene, "Total change", "total"),
          weightColumn(scene, "Before", "before", "total"),
          weightColumn(scene, "After", "after", "total"),
          nameColumn(scene),
        ]
      : [
          weightColumn(scene, "Self", "after", "self"),
          weightColumn(scene, "Total", "after", "total"),
          nameColumn(scene),
        ];
    this.head = html("div", { role: "row", class: "head" });
    this.body = html("div", { role: "rowgroup" });
    this.scroller = html("div", { class: "rows", tabindex: 0 }, this.body);
    this.element = html("div", { role: "table", class: "table", "aria-label": "Functions" }, this.head, this.scroller);
    this.element.classList.toggle("diff", scene.isDiff);
    this.hidesIdle = scene.hidesIdle;
    this.order = "";
    this.query = "";
    this.sorted = new Int32Array();
    this.shown = this.sorted;
    this.selected = 0;

    this.scroller.addEventListener("scroll", () => this.draw());
    this.scroller.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  /**
   * @param {string} order A column's key, after "-" to flip it.
   * @param {number} selected
   */
  show(order, selected) {
    const { marks, query } = this.scene;
    if (order !== this.order || query !== this.query) {
      if (order !== this.order) this.sort(order);
      this.query = query;
      const found = new Set(marks && this.scene.tree.functionOf.filter((_, name) => marks[name]));
      this.shown = marks ? this.sorted.filter((name) => found.has(name)) : this.sorted;
      this.scroller.scrollTop = 0;
    }
    this.selected = selected;
    this.draw();
  }

  /** @param {string} order */
  sort(order) {
    const flipped = order.startsWith("-");
    const column = this.columns.find(({ key }) => key === order.slice(Number(flipped))) ?? this.columns[0];
    const ranks = Float64Array.from(this.scene.data.names, (_, name) => (flipped ? -1 : 1) * column.rank(name));
    const { before, after } = this.scene.tree.functions();

    this.order = order;
    this.sorted = Int32Array.from(ranks.keys())
      .filter((name) => before.total[name] + after.total[name] > 0)
      .sort((a, b) => ranks[b] - ranks[a] || a - b);
    this.head.replaceChildren(
      ...this.columns.map(({ key, title }) => {
        const button = html("button", { "data-sort": key }, title);
        const header = html("div", { role: "columnheader", class: key === "name" ? "name" : "number" }, button);
        if (key === column.key)
          header.setAttribute("aria-sort", flipped === (key === "name") ? "descending" : "ascending");
        button.addEventListener("click", () => {
          this.listener.sort(key === column.key && !flipped ? `-${key}` : key);
          /** @type {HTMLElement} */ (this.head.querySelector("[aria-sort] button")).focus();
        });
        return header;
      }),
    );
  }

  draw() {
    const count = Math.min(this.shown.length, MOST_TABLE_ROWS);
    const first = Math.floor(this.scroller.scrollTop / TABLE_ROW_HEIGHT);
    const end = Math.min(count, first + Math.ceil(this.scroller.clientHeight / TABLE_ROW_HEIGHT) + 1);
    const rows = Array.from(this.shown.subarray(first, end), (name) => this.drawRow(name));

    if (end === count && count < this.shown.length) {
      rows.push(html("p", {}, `${formatCount(this.shown.length - count)} more functions. Search to narrow the list.`));
    }
    this.body.style.height = `${count * TABLE_ROW_HEIGHT}px`;
    this.body.style.paddingTop = `${first * TABLE_ROW_HEIGHT}px`;
    this.body.replaceChildren(...rows);
  }

  /** @param {number} name */
  drawRow(name) {
    const cells = this.columns.map((column) => column.cell(name));
    const row = html("div", { role: "row", "aria-selected": String(name === this.selected) }, ...cells);
    // The first click of a double click may have moved the rows.
    row.addEventListener("click", (event) => event.detail > 1 || this.listener.open(name));
    return row;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && this.shown.includes(this.selected)) this.listener.open(this.selected);
    if (!step || this.shown.length === 0) return;

    const index = Math.max(0, Math.min(this.shown.length - 1, this.shown.indexOf(this.selected) + step));
    const top = index * TABLE_ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = Math.max(top + TABLE_ROW_HEIGHT - clientHeight, Math.min(scrollTop, top));
    this.listener.select(this.shown[index]);
    event.preventDefault();
  }
}
