// The viewer's controls and keys. Each changes the link; the viewer then draws what the link says.

import { button, isLoading, isNotShortcut, keyHelp, setPressed, toggleButton } from "./chrome.js";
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
  ["h", "Hide or show idle time"],
  ["w", "Colour by reason or by sort of code"],
  ["i", "Icicle"],
  ["r", "Reverse"],
  ["d", "Dark or light"],
  ["?", "This list"],
];

export class Toolbar {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.tabs = TABS.map(([tab, text], index) => button(text, `${text} (${index + 1})`, () => viewer.go({ tab })));
    this.sides = SIDES.map(([side, text, hint]) => button(text, hint, () => viewer.go({ side })));
    this.icicle = toggleButton("icicle", "Icicle", "Root at the top (i)", (icicle) => viewer.go({ icicle }));
    this.reverse = toggleButton("reverse", "Reverse", "Merge stacks from the leaf (r)", (reverse) =>
      viewer.go({ reverse, zoom: "" }),
    );
    this.idle = toggleButton("hide-idle", "Hide idle", "Leave out waits for work (h)", (hides) =>
      viewer.go({ idle: hides ? "hide" : "show" }),
    );
    this.reasons = toggleButton("by-reason", "By reason", "Colour by why the time was spent (w)", (pressed) =>
      viewer.go({ color: pressed ? "reason" : "code" }),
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
    this.help = keyHelp(KEY_HELP);
    this.sideControls = html("div", { class: "segments" }, ...this.sides);
    this.element = html(
      "nav",
      {},
      html("div", { class: "segments" }, ...this.tabs),
      this.sideControls,
      this.idle,
      this.reasons,
      this.icicle,
      this.reverse,
      this.reset,
      html(
        "div",
        { class: "actions searching" },
        this.matched,
        this.search,
        button("?", "Keys", () => this.help.showModal()),
      ),
      this.help,
    );

    this.search.addEventListener("input", () => viewer.go({ search: this.search.value }, false));
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Escape") viewer.go({ search: "" }, false);
      if (event.key === "Escape" || event.key === "Enter") viewer.focus();
    });
    window.addEventListener("keydown", (event) => this.press(event));
  }

  /** @param {View} view */
  show(view) {
    const { scene } = this.viewer;
    this.tabs.forEach((tab, index) => setPressed(tab, TABS[index][0] === view.tab));
    this.sides.forEach((side, index) => setPressed(side, SIDES[index][0] === view.side));
    setPressed(this.icicle, view.icicle);
    setPressed(this.reverse, view.reverse);
    setPressed(this.idle, view.idle === "hide");
    setPressed(this.reasons, view.color === "reason");
    this.icicle.hidden = this.reverse.hidden = view.tab !== "flame";
    this.reset.hidden = !view.zoom || view.tab !== "flame";
    this.idle.hidden = !scene?.hasIdle || !this.viewer.hasIdleSwitch;
    this.reasons.hidden = !scene?.data.causes || scene.isDiff || view.tab === "table";
    this.sideControls.hidden = !scene?.isDiff || view.tab === "table";
    if (this.search.value !== view.search) this.search.value = view.search;
    this.matched.value = scene?.matched ?? "";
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
      h: () => this.idle.hidden || this.idle.click(),
      w: () => this.reasons.hidden || this.reasons.click(),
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
    const key = isFind ? "/" : event.key;
    const action = actions[key];

    if (!action || !this.element.offsetParent || document.querySelector("dialog[open]")) return;
    if (event.defaultPrevented || (!isFind && isNotShortcut(event)) || (key !== "/" && isLoading(event))) return;
    event.preventDefault();
    action();
  }
}
