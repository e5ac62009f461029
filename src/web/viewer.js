// A profile as a flame graph, a table, and callers and callees.

import { neighbours } from "./branch.js";
import { currentTheme, factList, legendItems, placeTooltip, readLink, writeLink } from "./chrome.js";
import { html, swatch } from "./dom.js";
import { Graph } from "./graph.js";
import { Scene } from "./scene.js";
import { Table } from "./table.js";
import { Toolbar } from "./toolbar.js";

/** @typedef {import("./branch.js").Branch} Branch */
/** @typedef {import("./layout.js").Box} Box */
/** @typedef {import("./types.js").FlameData} FlameData */

/**
 * @typedef {object} View What a link keeps. Frames go by name, so a link also fits another profile of the program.
 * @property {string} tab
 * @property {string} side
 * @property {boolean} icicle
 * @property {boolean} reverse
 * @property {string} idle "show" or "hide".
 * @property {string} color "reason" or "code".
 * @property {string} zoom Names from the root, one a line.
 * @property {string} search
 * @property {string} sort
 * @property {string} selected
 */

const HINT = "Click a frame to zoom; Shift and click for its callers. Press ? for keys.";
const TABLE_HINT = "Click a function for its callers and callees. Press ? for keys.";

/** It outlives the profiles that it shows, so that a search being typed is not cut off by the next one. */
export class Viewer {
  /** @param {{hasIdleSwitch?: boolean, defaults?: Partial<View>}} options */
  constructor({ hasIdleSwitch = true, defaults = {} } = {}) {
    /** @type {View} */
    this.defaults = {
      tab: "flame",
      side: "both",
      icicle: false,
      reverse: false,
      idle: "show",
      color: "reason",
      zoom: "",
      search: "",
      sort: "self",
      selected: "",
      ...defaults,
    };
    this.view = this.defaults;
    this.hasIdleSwitch = hasIdleSwitch;
    /** @type {Scene | null} */
    this.scene = null;
    this.toolbar = new Toolbar(this);
    this.flame = this.makeGraph("Flame graph", (branch) => this.go({ zoom: this.pathTo(branch) }));
    this.callers = this.makeGraph("Callers", (branch) => this.inspect(branch.name));
    this.callees = this.makeGraph("Callees", (branch) => this.inspect(branch.name));
    /** @type {Table | undefined} Made when first shown. */
    this.table = undefined;
    /** @type {ReturnType<typeof neighbours> | undefined} */
    this.neighbours = undefined;
    /** What the facts and the legend were written for. */
    this.captioned = "";
    this.around = html(
      "div",
      { class: "around" },
      html("h2", {}, "Callers"),
      this.callers.element,
      this.callees.element,
      html("h2", {}, "Callees"),
    );
    this.notice = html("p", { class: "notice", role: "alert" });
    this.stage = html("main", {}, this.flame.element, this.around, this.notice);
    this.facts = html("div");
    this.details = html("div", { id: "details", "aria-live": "polite" });
    this.legend = html("div", { class: "legend" });
    this.tooltip = html("div", { class: "tooltip", hidden: "" });
    this.element = html(
      "section",
      { class: "viewer" },
      this.facts,
      this.toolbar.element,
      this.stage,
      html("footer", {}, this.details, this.legend),
      this.tooltip,
    );
  }

  /** @param {FlameData | string} data Or why there is none. */
  load(data) {
    this.scene = typeof data === "string" ? null : new Scene(data);
    this.notice.textContent = typeof data === "string" ? data : "";
    this.captioned = "";
    this.element.setAttribute("aria-busy", "false");
    this.draw();
    this.describe(null);
  }

  /**
   * @param {string} description
   * @param {(branch: Branch) => void} choose
   */
  makeGraph(description, choose) {
    return new Graph(description, {
      choose,
      inspect: (branch) => this.inspect(branch.name),
      point: (box, pointer) => this.describe(box, pointer),
    });
  }

  /** @param {Branch} branch */
  pathTo(branch) {
    const { names } = branch.walk.tree.data;
    return branch
      .lineage()
      .slice(1)
      .map(({ name }) => names[name])
      .join("\n");
  }

  /** @param {number} name */
  inspect(name) {
    if (name > 0) this.go({ tab: "callers", selected: this.scene?.tree.functionName(name) });
  }

  /**
   * @param {Partial<View>} changes
   * @param {boolean} isStep Whether Back should undo it.
   */
  go(changes, isStep = true) {
    const entries = Object.entries(changes).map(([key, value]) => [
      key,
      value === this.defaults[/** @type {keyof View} */ (key)] ? "" : String(value),
    ]);
    writeLink(Object.fromEntries(entries), isStep);
    this.draw();
    if (changes.tab) this.focus();
  }

  readView() {
    const link = readLink();
    const entries = Object.entries(this.defaults).map(([key, fallback]) => {
      const text = link.get(key) ?? String(fallback);
      return [key, typeof fallback === "boolean" ? text === "true" : text];
    });
    const view = /** @type {View} */ (Object.fromEntries(entries));
    return view.tab === "table" || view.tab === "callers" ? view : { ...view, tab: "flame" };
  }

  focus() {
    (this.view.tab === "flame" ? this.flame.element : this.table?.scroller)?.focus();
  }

  draw() {
    const { scene } = this;
    const view = (this.view = this.readView());

    this.stage.className = `showing-${scene ? view.tab : "notice"}`;
    if (scene) {
      scene.theme = currentTheme();
      scene.side = view.side === "before" || view.side === "after" ? view.side : "both";
      scene.byReason = view.color === "reason" && Boolean(scene.data.causes) && !scene.isDiff;
      scene.hideIdle(this.hasIdleSwitch && view.idle === "hide");
      scene.search(view.search);
    }
    this.toolbar.show(view);
    this.drawCaptions();
    if (!scene) return;

    if (view.tab !== "flame") this.drawFunctions(scene, view);
    else this.flame.show(scene, scene.root(view.reverse).descend(view.zoom.split("\n")), view.icicle);
  }

  drawCaptions() {
    const { scene } = this;
    const basis = [scene?.theme, scene?.byReason, scene?.hidesIdle].join();
    if (basis === this.captioned) return;
    this.captioned = basis;
    this.facts.replaceChildren(scene ? factList(scene.facts()) : "");
    this.legend.replaceChildren(...legendItems(scene?.legend() ?? []));
  }

  /** @param {Scene} scene */
  currentTable(scene) {
    const old = this.table;
    if (old?.scene === scene && old.hidesIdle === scene.hidesIdle) return old;

    const hadFocus = old?.element.contains(document.activeElement);
    const table = new Table(scene, {
      sort: (sort) => this.go({ sort }),
      select: (name) => this.go({ selected: scene.tree.functionName(name) }, false),
      open: (name) => this.inspect(name),
    });
    const scrolled = old?.scroller.scrollTop ?? 0;
    old?.element.remove();
    this.around.before(table.element);
    table.show(this.view.sort, 0);
    table.scroller.scrollTop = scrolled;
    if (hadFocus) table.scroller.focus();
    this.neighbours = undefined;
    return (this.table = table);
  }

  /**
   * @param {Scene} scene
   * @param {View} view
   */
  drawFunctions(scene, view) {
    const table = this.currentTable(scene);
    let selected = scene.tree.findFunction(view.selected);

    table.show(view.sort, selected);
    this.describe(null);
    if (view.tab !== "callers") return;

    if (!selected) table.show(view.sort, (selected = table.shown[0] ?? 0));
    if (this.neighbours?.callers.name !== selected) this.neighbours = neighbours(scene.tree, selected);
    this.callers.show(scene, this.neighbours.callers, false);
    this.callees.show(scene, this.neighbours.callees, true);
  }

  /**
   * @param {Box | null} box
   * @param {MouseEvent} [pointer]
   */
  describe(box, pointer) {
    const { scene } = this;
    this.tooltip.hidden = true;
    if (!box || !scene) {
      this.details.textContent = !scene ? "" : this.view.tab === "table" ? TABLE_HINT : HINT;
      return;
    }

    const { branch } = box;
    const { name } = scene.caption(box);
    const role = box.crowd ? "" : scene.role(branch);
    this.details.replaceChildren(`${scene.summary(box)} · ${role && `${role}: `}`, html("code", {}, name));
    if (!pointer) return;

    const kind =
      box.crowd || branch.name === 0 ? "" : [scene.tone(branch.name).label, role].filter(Boolean).join(" · ");
    /** @type {(Node | string)[][]} */
    const rows = scene.figures(box);
    for (const cause of box.crowd ? [] : scene.reasons(branch)) {
      const label = html("span", {}, swatch(cause[scene.theme]), cause.label);
      rows.push([label, scene.weight(cause.weight), scene.share(cause.weight, "after")]);
    }
    const cells = rows.flatMap(([what, weight, share]) => [
      html("small", {}, what),
      html("b", {}, weight),
      html("small", {}, share),
    ]);
    this.tooltip.replaceChildren(
      html("code", {}, name),
      html("p", {}, kind && !scene.byReason ? swatch(scene.nameColor(branch.name)) : "", kind),
      html("div", { class: "figures" }, ...cells),
    );
    placeTooltip(this.tooltip, pointer);
  }
}
