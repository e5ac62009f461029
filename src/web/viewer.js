// A profile as a flame graph, a table, and callers and callees.

import { neighbours } from "./branch.js";
import { currentTheme, factList, placeTooltip, readLink, writeLink } from "./chrome.js";
import { html } from "./dom.js";
import { Graph } from "./graph.js";
import { Scene } from "./scene.js";
import { swatch, Table } from "./table.js";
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
 * @property {string} zoom Names from the root, one a line.
 * @property {string} search
 * @property {string} sort
 * @property {string} selected
 */

const HINT = "Click a frame to zoom; Shift and click for its callers. Press ? for keys.";

export class Viewer {
  /** @param {FlameData} data */
  constructor(data) {
    /** @type {View} */
    this.defaults = {
      tab: "flame",
      side: "both",
      icicle: data.icicle,
      reverse: data.reverse,
      zoom: "",
      search: "",
      sort: "self",
      selected: "",
    };
    this.view = this.defaults;
    this.scene = new Scene(data);
    this.closing = new AbortController();
    this.toolbar = new Toolbar(this, this.closing.signal);
    this.flame = this.makeGraph("Flame graph", (branch) => this.go({ zoom: this.pathTo(branch) }));
    this.callers = this.makeGraph("Callers", (branch) => this.inspect(branch.name));
    this.callees = this.makeGraph("Callees", (branch) => this.inspect(branch.name));
    /** @type {Table | undefined} Made when first shown. */
    this.table = undefined;
    /** @type {ReturnType<typeof neighbours> | undefined} */
    this.neighbours = undefined;
    this.around = html(
      "div",
      { class: "around" },
      html("h2", {}, "Callers"),
      this.callers.element,
      this.callees.element,
      html("h2", {}, "Callees"),
    );
    this.stage = html("main", {}, this.flame.element, this.around);
    this.details = html("div", { id: "details", "aria-live": "polite" }, HINT);
    this.legend = html("div", { class: "legend" });
    this.tooltip = html("div", { class: "tooltip", hidden: "" });
    this.element = html(
      "section",
      { class: "viewer" },
      factList(data.facts),
      this.toolbar.element,
      this.stage,
      html("footer", {}, this.details, this.legend),
      this.tooltip,
    );
  }

  close() {
    this.closing.abort();
  }

  /**
   * @param {string} description
   * @param {(branch: Branch) => void} choose
   */
  makeGraph(description, choose) {
    return new Graph(this.scene, description, {
      choose,
      inspect: (branch) => this.inspect(branch.name),
      point: (box, pointer) => this.describe(box, pointer),
    });
  }

  /** @param {Branch} branch */
  pathTo(branch) {
    const { names } = this.scene.data;
    return branch
      .lineage()
      .slice(1)
      .map(({ name }) => names[name])
      .join("\n");
  }

  /** @param {number} name */
  inspect(name) {
    if (name > 0) this.go({ tab: "callers", selected: this.scene.data.names[name] });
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
    const recolored = scene.theme !== currentTheme() || !this.legend.hasChildNodes();

    scene.theme = currentTheme();
    scene.side = view.side === "before" || view.side === "after" ? view.side : "both";
    scene.search(view.search);
    this.toolbar.show(view);
    this.stage.className = `showing-${view.tab}`;
    if (recolored)
      this.legend.replaceChildren(...scene.legend().map(({ label, color }) => html("span", {}, swatch(color), label)));

    if (view.tab === "flame") this.flame.show(scene.root(view.reverse).descend(view.zoom.split("\n")), view.icicle);
    else this.drawFunctions(view);
  }

  /** @param {View} view */
  drawFunctions(view) {
    const { names } = this.scene.data;
    if (!this.table) {
      this.table = new Table(this.scene, {
        sort: (sort) => this.go({ sort }),
        select: (name) => this.go({ selected: names[name] }, false),
        open: (name) => this.inspect(name),
      });
      this.around.before(this.table.element);
    }

    let selected = Math.max(0, names.indexOf(view.selected, 1));
    this.table.show(view.sort, selected);
    this.describe(null);
    if (view.tab !== "callers") return;

    if (!selected) this.table.show(view.sort, (selected = this.table.shown[0] ?? 0));
    if (this.neighbours?.callers.name !== selected) this.neighbours = neighbours(this.scene.tree, selected);
    this.callers.show(this.neighbours.callers, false);
    this.callees.show(this.neighbours.callees, true);
  }

  /**
   * @param {Box | null} box
   * @param {MouseEvent} [pointer]
   */
  describe(box, pointer) {
    const { scene } = this;
    this.tooltip.hidden = true;
    if (!box) {
      this.details.textContent =
        this.view.tab === "table" ? "Click a function for its callers and callees. Press ? for keys." : HINT;
      return;
    }

    const { name } = scene.caption(box);
    this.details.replaceChildren(`${scene.summary(box)} · `, html("code", {}, name));
    if (!pointer) return;

    const kind =
      box.crowd || box.branch.name === 0
        ? []
        : [swatch(scene.nameColor(box.branch.name)), scene.tone(box.branch.name).label];
    const cells = scene
      .figures(box)
      .flatMap(([what, weight, share]) => [html("small", {}, what), html("b", {}, weight), html("small", {}, share)]);
    this.tooltip.replaceChildren(
      html("code", {}, name),
      html("p", {}, ...kind),
      html("div", { class: "figures" }, ...cells),
    );
    placeTooltip(this.tooltip, pointer);
  }
}
