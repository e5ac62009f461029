// The viewer's controls and keys. Each changes the link; the viewer then draws what the link says.

import { button, isNotShortcut } from "./chrome.js";
import { html } from "./dom.js";

/** @typedef {import("./viewer.js").View} View */
/** @typedef {import("./viewer.js").Viewer} Viewer */

const TABS = [
  ["flame", "Flame graph"],
  ["table", "Table"],
  ["callers", "Callers and callees"],
];

const SIDES = [
  ["both", "Both", "Each stack as wide as the larger of its two weights"],
  ["before", "Before", "Widths as they were before"],
  ["after", "After", "Widths as they are after"],
];

const KEY_HELP = [
  ["← ↑ ↓ →", "Move between frames or rows"],
  ["Enter", "Zoom in"],
  ["Backspace", "Zoom out one step"],
  ["Esc", "Clear the search, then the zoom"],
  ["/", "Search for text or a regular expression"],
  ["c", "Callers and callees of the frame (or Shift and click)"],
  ["1 2 3", "Flame graph, table, callers and callees"],
  ["i", "Icicle"],
  ["r", "Reverse"],
  ["d", "Dark or light"],
  ["?", "This list"],
];

export class Toolbar {
  /**
   * @param {Viewer} viewer
   * @param {AbortSignal} closed
   */
  constructor(viewer, closed) {
    this.viewer = viewer;
    this.tabs = TABS.map(([tab, text], index) => button(text, `${text} (${index + 1})`, () => viewer.go({ tab })));
    this.sides = SIDES.map(([side, text, hint]) => button(text, hint, () => viewer.go({ side })));
    this.icicle = button("Icicle", "Root at the top (i)", () => viewer.go({ icicle: !viewer.view.icicle }));
    this.reverse = button("Reverse", "Merge stacks from the leaf (r)", () =>
      viewer.go({ reverse: !viewer.view.reverse, zoom: "" }),
    );
    this.reset = button("Reset zoom", "Show everything (Esc)", () => viewer.go({ zoom: "" }));
    this.search = html("input", {
      type: "search",
      id: "search",
      placeholder: "Search  /",
      "aria-label": "Search",
      spellcheck: "false",
    });
    this.matched = html("output", { id: "matched" });
    this.help = html(
      "dialog",
      {},
      html("dl", {}, ...KEY_HELP.flatMap(([keys, text]) => [html("dt", {}, keys), html("dd", {}, text)])),
    );
    this.sideControls = html("div", { class: "segments" }, ...this.sides);
    this.flameControls = html("div", { class: "cluster" }, this.icicle, this.reverse, this.reset);
    this.element = html(
      "nav",
      {},
      html("div", { class: "segments" }, ...this.tabs),
      viewer.scene.isDiff ? this.sideControls : "",
      this.flameControls,
      html(
        "div",
        { class: "actions" },
        this.matched,
        this.search,
        button("?", "Keys", () => this.help.showModal()),
      ),
      this.help,
    );

    this.help.addEventListener("click", () => this.help.close());
    this.search.addEventListener("input", () => viewer.go({ search: this.search.value }, false));
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Escape") viewer.go({ search: "" }, false);
      if (event.key === "Escape" || event.key === "Enter") viewer.focus();
    });
    window.addEventListener("keydown", (event) => this.press(event), { signal: closed });
  }

  /** @param {View} view */
  show(view) {
    this.tabs.forEach((tab, index) => (tab.ariaPressed = String(TABS[index][0] === view.tab)));
    this.sides.forEach((side, index) => (side.ariaPressed = String(SIDES[index][0] === view.side)));
    this.icicle.ariaPressed = String(view.icicle);
    this.reverse.ariaPressed = String(view.reverse);
    this.reset.hidden = !view.zoom;
    this.sideControls.hidden = view.tab === "table";
    this.flameControls.hidden = view.tab !== "flame";
    if (this.search.value !== view.search) this.search.value = view.search;
    this.matched.value = this.viewer.scene.matched;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { viewer } = this;
    const isFind = event.key === "f" && (event.ctrlKey || event.metaKey);
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      1: () => this.tabs[0].click(),
      2: () => this.tabs[1].click(),
      3: () => this.tabs[2].click(),
      i: () => this.icicle.click(),
      r: () => this.reverse.click(),
      "/": () => {
        this.search.focus();
        this.search.select();
      },
      "?": () => this.help.showModal(),
      Escape: () => viewer.go(viewer.view.search ? { search: "" } : { zoom: "" }),
      Backspace: () => viewer.go({ zoom: viewer.view.zoom.split("\n").slice(0, -1).join("\n") }),
    };
    const action = actions[isFind ? "/" : event.key];

    if (!action || this.help.open || (!isFind && isNotShortcut(event))) return;
    event.preventDefault();
    action();
  }
}
