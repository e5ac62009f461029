// Brings the SVG to life. It draws again what flame_svg.c drew, by the measures that it left in #frames.

import { byId, embeddedData, svg } from "./dom.js";
import { gapAfter, label, layOut } from "./layout.js";
import { branchAt, Scene } from "./scene.js";

/** @typedef {import("./layout.js").Box} Box */

const CHARACTER_WIDTH = 6.62;
const BASELINE = 13;
const THINNEST_TOWER = 4;
const ROWS_ALWAYS_DRAWN = 32;
const BUTTON = { height: 24, padding: 10, characterWidth: 6.2, gap: 6 };

class LiveSvg {
  constructor() {
    this.scene = new Scene(embeddedData());
    this.frames = byId("frames");
    this.controls = byId("controls");
    this.icicle = this.scene.data.icicle;
    this.reverse = this.scene.data.reverse;
    this.zoomed = this.scene.root(this.reverse);
    /** @type {WeakMap<Element, Box>} */
    this.boxes = new WeakMap();
    this.leastRows = this.measure("rows");

    this.frames.addEventListener("click", (event) => this.click(event));
    this.frames.addEventListener("mouseover", (event) => this.describe(this.boxAt(event)));
    this.frames.addEventListener("mouseleave", () => this.describe(undefined));
    window.addEventListener("keydown", (event) => this.press(event));
    window.addEventListener("scroll", () => (this.controls.style.translate = `0 ${scrollY}px`));
    this.draw();
  }

  /** @param {string} name */
  measure(name) {
    return Number(this.frames.dataset[name]);
  }

  /** @param {Event} event */
  boxAt(event) {
    const group = event.target instanceof Element ? event.target.closest("g") : null;
    return group ? this.boxes.get(group) : undefined;
  }

  /** @param {MouseEvent} event */
  click(event) {
    const box = this.boxAt(event);
    const bounds = event.target instanceof Element ? event.target.closest("g")?.getBoundingClientRect() : null;
    if (!box || !bounds) return;
    this.zoomed = branchAt(box, "both", (event.clientX - bounds.left) / bounds.width);
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) this.askForSearch();
    else if (event.key === "Escape") this.reset();
    else return;
    event.preventDefault();
    this.draw();
  }

  askForSearch() {
    this.scene.search(prompt("Search for text or a regular expression:", this.scene.query) ?? this.scene.query);
  }

  reset() {
    this.zoomed = this.scene.root(this.reverse);
    this.scene.search("");
  }

  turnOver() {
    this.reverse = !this.reverse;
    this.zoomed = this.scene.root(this.reverse);
  }

  /** @param {Box | undefined} box */
  describe(box) {
    const { scene } = this;
    const text = box && `${scene.summary(box)} · ${scene.caption(box).name}`;
    byId("details").textContent = text ?? "Click a frame to zoom. Press / to search and Esc to reset.";
  }

  draw() {
    const rows = layOut(this.zoomed, "both", {
      width: this.measure("width"),
      thinnest: this.measure("thinnest"),
      maxRows: Infinity,
    }).filter((row, depth) => depth < ROWS_ALWAYS_DRAWN || row.some((box) => box.width >= THINNEST_TOWER));
    const rowHeight = this.measure("rowHeight");
    const rowCount = (this.leastRows = Math.max(this.leastRows, rows.length));
    const addedHeight = (rowCount - this.measure("rows")) * rowHeight;
    const drawn = document.createDocumentFragment();

    rows.forEach((row, depth) => {
      for (const box of row) drawn.append(this.drawBox(box, (this.icicle ? depth : rowCount - 1 - depth) * rowHeight));
    });
    this.frames.replaceChildren(drawn);
    this.resize(addedHeight);
    this.drawControls();
    this.describe(undefined);
  }

  /** @param {number} addedHeight */
  resize(addedHeight) {
    const picture = document.documentElement;
    const height = this.measure("pictureHeight") + addedHeight;
    const growth = height - Number(picture.getAttribute("height"));
    picture.setAttribute("height", String(height));
    picture.setAttribute("viewBox", `0 0 ${picture.getAttribute("width")} ${height}`);
    byId("footer").setAttribute("transform", `translate(0 ${addedHeight})`);
    // New rows come on top, and would push the frame that was clicked out of sight.
    if (growth > 0 && !this.icicle) scrollBy(0, growth);
  }

  /**
   * @param {Box} box
   * @param {number} y
   */
  drawBox(box, y) {
    const { scene } = this;
    const width = box.width - gapAfter(box);
    const height = this.measure("rowHeight") - 1;
    const words = label(box, CHARACTER_WIDTH, (labelled) => scene.caption(labelled));
    const group = svg(
      "g",
      scene.isFaded(box, this.zoomed) ? { class: "faded" } : {},
      svg(
        "title",
        {},
        `${box.crowd ? scene.caption(box).name : scene.data.names[box.branch.name]}\n${scene.summary(box)}`,
      ),
      svg("rect", { x: box.x, y, width, height, rx: Math.min(3, width / 4), fill: scene.color(box) }),
    );

    if (words?.name) group.append(svg("text", { x: words.nameX, y: y + BASELINE }, words.name));
    if (words?.figure) {
      group.append(
        svg("text", { x: words.figureX, y: y + BASELINE, "text-anchor": "end", opacity: 0.62 }, words.figure),
      );
    }
    this.boxes.set(group, box);
    return group;
  }

  /** Right to left from the corner. */
  drawControls() {
    const isReset = this.zoomed.depth === 0 && !this.scene.query;
    const buttons = [
      { text: "Search", on: this.scene.query !== "", act: () => this.askForSearch() },
      { text: "Reverse", on: this.reverse, act: () => this.turnOver() },
      { text: "Icicle", on: this.icicle, act: () => (this.icicle = !this.icicle) },
      ...(isReset ? [] : [{ text: "Reset", on: false, act: () => this.reset() }]),
    ];
    const textY = BUTTON.height / 2 + 4;
    let x = 0;

    this.controls.replaceChildren();
    for (const { text, on, act } of buttons) {
      const width = text.length * BUTTON.characterWidth + 2 * BUTTON.padding;
      const button = svg(
        "g",
        { id: text.toLowerCase(), class: on ? "button on" : "button", role: "button" },
        svg("rect", { x: x - width, width, height: BUTTON.height, rx: 6 }),
        svg("text", { x: x - width / 2, y: textY }, text),
      );
      button.addEventListener("click", () => {
        act();
        this.draw();
      });
      this.controls.append(button);
      x -= width + BUTTON.gap;
    }
    this.controls.append(svg("text", { id: "matched", x: x - BUTTON.gap, y: textY }, this.scene.matched));
  }
}

new LiveSvg();
