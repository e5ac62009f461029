// Brings the SVG to life. It draws again what flame_svg.c drew, by the measures that it left in #frames, but no wider
// than the window and in the system's theme.

import { byId, embeddedData, svg } from "./dom.js";
import { boxBeside, fit, gapAfter, label, layOut } from "./layout.js";
import { branchAt, Scene } from "./scene.js";
import { drawButtons, drawHeading, drawLegend, SVG_MARGIN } from "./svg-frame.js";

/** @typedef {import("./layout.js").Box} Box */
/** @typedef {import("./branch.js").Branch} Branch */

const CHARACTER_WIDTH = 6.62;
const BASELINE = 13;
const THINNEST_TOWER = 4;
const ROWS_ALWAYS_DRAWN = 32;
const NARROWEST_PICTURE = 280;
const DOCK = { padding: 10, lineHeight: 20, legendDrop: 24 };
const SVG_HINT = "Click a frame to zoom, or use the arrows and Enter. Press / to search and Esc to reset.";

class LiveSvg {
  constructor() {
    this.scene = new Scene(embeddedData());
    this.picture = document.documentElement;
    this.frames = byId("frames");
    /** The buttons and the readout. They stay in sight at the bottom of the window. */
    this.dock = svg("g", { id: "dock" });
    this.details = svg("text", { id: "details", x: SVG_MARGIN });
    this.prefersDark = matchMedia("(prefers-color-scheme: dark)");
    this.icicle = this.scene.data.icicle;
    this.reverse = this.scene.data.reverse;
    this.zoomed = this.scene.root(this.reverse);
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {Map<Element, Box>} */
    this.boxes = new Map();
    /** @type {Box | undefined} Where the arrow keys have led. */
    this.current = undefined;
    this.leastRows = 0;
    this.width = 0;
    this.height = 0;
    this.dockHeight = 0;

    this.picture.append(this.dock);
    this.frames.addEventListener("click", (event) => this.click(event));
    this.frames.addEventListener("mouseover", (event) => this.describe(this.boxAt(event)));
    this.frames.addEventListener("mouseleave", () => this.describe(this.current));
    this.prefersDark.addEventListener("change", () => this.draw());
    window.addEventListener("keydown", (event) => this.press(event));
    window.addEventListener("scroll", () => this.placeDock());
    window.addEventListener("resize", () => this.draw());
    this.draw();
    this.showRoot();
  }

  /** @param {string} name */
  measure(name) {
    return Number(this.frames.dataset[name]);
  }

  /** The top of a tall picture is only its thinnest towers. */
  showRoot() {
    scrollTo(0, this.icicle ? 0 : this.height);
    this.placeDock();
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
    // The first click of a double click has already put another frame under the pointer.
    if (!box || !bounds || event.detail > 1) return;
    this.zoom(branchAt(box, "both", (event.clientX - bounds.left) / bounds.width));
  }

  /** @param {Branch} branch */
  zoom(branch) {
    this.zoomed = branch;
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const isFind = event.key === "f" && (event.ctrlKey || event.metaKey);
    const from = this.current ?? this.rows[this.zoomed.depth][0];
    const button = event.target instanceof Element ? event.target.closest(".button") : null;
    const shortcuts = /** @type {Record<string, string | undefined>} */ ({
      "/": "search",
      Escape: "reset",
      i: "icicle",
      r: "reverse",
      h: "hide-idle",
      w: "by-reason",
    });
    const id = button && ["Enter", " "].includes(event.key) ? button.id : shortcuts[isFind ? "/" : event.key];

    if (!isFind && (event.ctrlKey || event.metaKey || event.altKey)) return;
    if (id) document.getElementById(id)?.dispatchEvent(new Event("click"));
    else if (event.key.startsWith("Arrow")) this.moveTo(boxBeside(this.rows, from, event.key, this.icicle));
    else if (event.key === "Enter") this.zoom(from.branch);
    else if (event.key === "Backspace") this.zoom(this.zoomed.parent ?? this.zoomed);
    else return;
    event.preventDefault();
  }

  /** @param {Box} box */
  moveTo(box) {
    this.current = box;
    for (const [group, candidate] of this.boxes) {
      if (!group.classList.toggle("current", candidate === box)) continue;
      const { top, bottom } = group.getBoundingClientRect();
      scrollBy(0, Math.min(top, 0) || Math.max(bottom + this.dockHeight - innerHeight, 0));
    }
    this.describe(box);
  }

  /** @param {Box | undefined} box */
  describe(box) {
    const { scene } = this;
    const role = box && scene.role(box.branch);
    const text = box && `${scene.summary(box)} · ${role && `${role}: `}${scene.caption(box).name}`;
    const columns = Math.floor(this.width / CHARACTER_WIDTH);
    // In a narrow window the name matters more than the other figures.
    const short = box && `${scene.caption(box).figure} · ${scene.caption(box).name}`;
    this.details.textContent = fit((text && text.length > columns ? short : text) ?? SVG_HINT, columns);
  }

  draw() {
    const { scene, picture } = this;
    const earlierHeight = this.height;
    const room = Math.max(NARROWEST_PICTURE, (visualViewport?.width ?? innerWidth) * (visualViewport?.scale ?? 1));
    const width = (this.width = Math.min(this.measure("width"), Math.floor(room) - 2 * SVG_MARGIN));

    scene.theme = this.prefersDark.matches ? "dark" : "light";
    picture.setAttribute("class", `live ${scene.theme}`);
    const heading = drawHeading(scene.data.title, scene.facts(), width);
    const legend = drawLegend(scene.legend(), width);
    const legendTop = heading.height + this.drawFrames() + DOCK.legendDrop;

    byId("header").replaceChildren(...heading.nodes);
    byId("footer").replaceChildren(...legend.nodes);
    this.frames.setAttribute("transform", `translate(${SVG_MARGIN} ${heading.height})`);
    byId("footer").setAttribute("transform", `translate(0 ${legendTop})`);
    this.drawDock();

    this.height = legendTop + legend.height - DOCK.padding + this.dockHeight;
    picture.setAttribute("width", String(width + 2 * SVG_MARGIN));
    picture.setAttribute("height", String(this.height));
    picture.setAttribute("viewBox", `0 0 ${width + 2 * SVG_MARGIN} ${this.height}`);
    // New rows come on top, and would push the frame that was clicked out of sight.
    if (this.height > earlierHeight && !this.icicle) scrollBy(0, this.height - earlierHeight);
    this.placeDock();
    this.current = undefined;
    this.describe(undefined);
  }

  /** Returns their height. */
  drawFrames() {
    const rowHeight = this.measure("rowHeight");
    const drawn = document.createDocumentFragment();

    this.rows = layOut(this.zoomed, "both", {
      width: this.width,
      thinnest: this.measure("thinnest"),
      maxRows: Infinity,
    }).filter((row, depth) => depth < ROWS_ALWAYS_DRAWN || row.some((box) => box.width >= THINNEST_TOWER));
    this.leastRows = Math.max(this.leastRows, this.rows.length);
    this.boxes.clear();
    this.rows.forEach((row, depth) => {
      const y = (this.icicle ? depth : this.leastRows - 1 - depth) * rowHeight;
      for (const box of row) drawn.append(this.drawBox(box, y));
    });
    this.frames.replaceChildren(drawn);
    return this.leastRows * rowHeight;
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

  /** The buttons that apply now. Those that change the tree start again from its root. */
  buttons() {
    const { scene } = this;
    const askForSearch = () =>
      scene.search(prompt("Search for text or a regular expression:", scene.query) ?? scene.query);
    const all = [
      { text: "Search", on: scene.query !== "", change: askForSearch },
      { text: "Icicle", on: this.icicle, change: () => (this.icicle = !this.icicle), turns: true },
      { text: "Reverse", on: this.reverse, change: () => (this.reverse = !this.reverse), unzooms: true },
      scene.hasIdle && {
        text: "Hide idle",
        on: scene.hidesIdle,
        change: () => scene.hideIdle(!scene.hidesIdle),
        unzooms: true,
      },
      scene.data.causes &&
        !scene.isDiff && { text: "By reason", on: scene.byReason, change: () => (scene.byReason = !scene.byReason) },
      (this.zoomed.depth > 0 || scene.query !== "") && {
        text: "Reset",
        on: false,
        change: () => scene.search(""),
        unzooms: true,
      },
    ];
    return all.flatMap((button) => {
      if (!button) return [];
      const act = () => {
        button.change();
        if (button.unzooms) this.zoomed = scene.root(this.reverse);
        this.draw();
        if (button.turns || button.unzooms) this.showRoot();
      };
      return { id: button.text.toLowerCase().replace(" ", "-"), text: button.text, on: button.on, act };
    });
  }

  drawDock() {
    const { matched } = this.scene;
    const focused = this.dock.contains(document.activeElement) ? document.activeElement?.id : "";
    const buttons = drawButtons(this.buttons(), this.width);
    const firstLine = buttons.height + DOCK.lineHeight + DOCK.padding / 2;
    const lastLine = firstLine + (matched ? DOCK.lineHeight : 0);

    this.dockHeight = lastLine + DOCK.padding + DOCK.padding / 2;
    this.details.setAttribute("y", String(lastLine));
    this.dock.replaceChildren(
      svg("rect", { class: "backing", width: "100%", height: this.dockHeight }),
      svg("g", { transform: `translate(0 ${DOCK.padding})` }, ...buttons.nodes),
      svg("text", { id: "matched", x: SVG_MARGIN, y: firstLine }, matched),
      this.details,
    );
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  placeDock() {
    const bottom = Math.min(this.height, scrollY + innerHeight);
    this.dock.setAttribute("transform", `translate(0 ${bottom - this.dockHeight})`);
  }
}

new LiveSvg();
