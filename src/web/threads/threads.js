// A lane for each thread, with the details of one wait or the flame graph of a span beneath. Its state lives in the
// link: `from` and `to` in Unix microseconds, `lanes` to search, and one of `wait`, `seek` and `span`.

import { button, currentTheme, factList, keyHelp, legendItems, placeTooltip, readLink, writeLink } from "../chrome.js";
import { html } from "../dom.js";
import { formatDuration } from "../format.js";
import { makeRows, readSelection, rowKey } from "./choices.js";
import { LANE, Lanes } from "./lanes.js";
import { sliceFacts, sliceHeading, stackList } from "./details.js";
import { SLICE, Slices } from "./slices.js";
import { spanFlame } from "./span-flame.js";
import { Viewer } from "../viewer.js";

/** @typedef {import("./lanes.js").Row} Row */
/** @typedef {import("./slices.js").Lane} Lane */

const SHORTEST_VIEW_US = 100;
const ZOOM_STEP = 2;
const PAN_STEP = 0.25;
/** What a waker did must fill this share of the wait to be shown as its cause. */
const LEAST_FOLLOWED_SHARE = 0.25;
const WHEEL_PIXELS_TO_DOUBLE = 200;
const LEAST_DRAG_PIXELS = 4;
/** Browsers refuse to change the address many times a second. */
const LINK_DELAY_MS = 200;
const NO_SELECTION = { wait: "", seek: "", span: "" };
const LANES_HINT = "Click a wait, or drag for a flame graph. Ctrl and the wheel zoom; Shift and the wheel pan.";

const LANE_KEYS = [
  ["+ −", "Zoom in and out (or Ctrl and the wheel)"],
  ["← →", "Earlier and later (or Shift and the wheel)"],
  ["0", "Show all of the time"],
  ["↑ ↓", "Move between rows"],
  ["Enter", "Fold or unfold; in a thread, select its longest stall in sight"],
  ["n p", "Next and previous wait of the thread"],
  ["z", "Zoom to the selection (or double-click)"],
  ["f", "Follow the waker"],
  ["g", "Flame graph of the row, for the time in sight"],
  ["Esc", "Clear the selection"],
];

export class Threads {
  /** @param {(span: import("../moment.js").Span) => void} [reload] Asks for a shorter time, with all its events. */
  constructor(reload) {
    this.lanes = new Lanes();
    /** @type {Set<string>} Rows that the user has opened or closed, by rowKey(). */
    this.toggled = new Set();
    /** @type {{x: number, time: number, row: number, hasMoved: boolean} | null} */
    this.drag = null;
    /** What the drawer shows. */
    this.opened = "";
    this.linkTimer = 0;
    this.viewer = new Viewer();
    this.facts = html("div");
    this.filter = html("input", {
      type: "search",
      id: "lanes",
      placeholder: "Find a thread",
      "aria-label": "Find a thread",
    });
    this.length = html("output", { id: "in-sight" });
    this.help = keyHelp(LANE_KEYS);
    this.reload = button("Load all of this", "Ask again for the time in sight, with its short waits", () =>
      reload?.({ start: Math.floor(this.lanes.from / 1000), end: Math.ceil(this.lanes.to / 1000) }),
    );
    this.canReload = Boolean(reload);
    this.notice = html("p", { class: "notice", role: "alert" });
    this.legend = html("div", { class: "legend" });
    this.drawer = html("div", { class: "drawer", hidden: "" });
    this.tooltip = html("div", { class: "tooltip", hidden: "" });
    this.toolbar = html(
      "nav",
      {},
      button("+", "Zoom in (+)", () => this.zoom(1 / ZOOM_STEP)),
      button("−", "Zoom out (−)", () => this.zoom(ZOOM_STEP)),
      button("‹", "Earlier (←)", () => this.pan(-PAN_STEP)),
      button("›", "Later (→)", () => this.pan(PAN_STEP)),
      button("All", "Show all of the time (0)", () => this.zoom(Infinity)),
      this.length,
      this.reload,
      html(
        "div",
        { class: "actions searching" },
        this.filter,
        button("?", "Keys", () => this.help.showModal()),
      ),
      this.help,
    );
    this.footer = html("footer", {}, html("div", { class: "readout" }, LANES_HINT), this.legend);
    this.element = html(
      "section",
      { class: "threads" },
      this.facts,
      this.toolbar,
      this.lanes.element,
      this.footer,
      this.drawer,
      this.notice,
      this.tooltip,
    );

    const { canvas, element } = this.lanes;
    this.filter.addEventListener("input", () => this.go({ lanes: this.filter.value }, false));
    canvas.addEventListener("pointerdown", (event) => this.beginDrag(event));
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointercancel", () => this.endDrag(null));
    canvas.addEventListener("pointerleave", () => (this.tooltip.hidden = true));
    canvas.addEventListener("pointerup", (event) => this.endDrag(event));
    canvas.addEventListener("dblclick", () => this.zoomToSelection());
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    element.addEventListener("keydown", (event) => this.press(event));
  }

  get slices() {
    return this.lanes.slices;
  }

  /** Whether the user has zoomed in, or selected something. */
  get isInUse() {
    return this.drag !== null || ["from", ...Object.keys(NO_SELECTION)].some((key) => readLink().has(key));
  }

  /** @param {import("../types.js").ThreadsData | string} data Or why there is none. */
  load(data) {
    const failed = typeof data === "string";

    this.lanes.slices = failed ? null : new Slices(data);
    this.lanes.current = null;
    this.opened = "";
    this.notice.textContent = failed ? data : "";
    this.facts.replaceChildren(failed ? "" : factList(data.facts));
    this.notice.hidden = !failed;
    this.toolbar.hidden = this.footer.hidden = this.lanes.element.hidden = this.drawer.hidden = failed;
    this.reload.hidden = failed || !data.isSampled || !this.canReload;
    this.draw();
  }

  /**
   * @param {Record<string, string>} changes
   * @param {boolean} isStep Whether Back should undo it.
   */
  go(changes, isStep = true) {
    this.saveView();
    writeLink(changes, isStep);
    this.draw();
  }

  saveView() {
    const { from, to } = this.lanes;
    const isAll = from === this.slices?.data.start && to === this.slices.data.end;

    if (!this.linkTimer) return;
    clearTimeout(this.linkTimer);
    this.linkTimer = 0;
    const keeps = !isAll || Object.keys(NO_SELECTION).some((key) => readLink().has(key));
    writeLink({ from: keeps ? String(Math.floor(from)) : "", to: keeps ? String(Math.ceil(to)) : "" }, false);
  }

  /** Keeps the present view when the next selection is made, which would otherwise be zoomed to. */
  pinView() {
    return { from: String(Math.floor(this.lanes.from)), to: String(Math.ceil(this.lanes.to)) };
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  setView(from, to) {
    const { start, end } = this.slices?.data ?? { start: 0, end: 1 };
    const length = Math.min(end - start, Math.max(SHORTEST_VIEW_US, to - from));

    this.lanes.from =
      length === end - start ? start : Math.max(start, Math.min(end - length, (from + to - length) / 2));
    this.lanes.to = this.lanes.from + length;
    this.length.value = `${formatDuration(length)} in sight`;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  moveView(from, to) {
    this.setView(from, to);
    this.tooltip.hidden = true;
    this.lanes.draw();
    clearTimeout(this.linkTimer);
    this.linkTimer = setTimeout(() => this.saveView(), LINK_DELAY_MS);
  }

  /**
   * @param {number} factor
   * @param {number} [around] The time that stays in place; by default the selection, or the middle.
   */
  zoom(factor, around) {
    const { from, to, selected } = this.lanes;
    const marked = this.slices?.end[selected] ?? 0;
    const fixed = around ?? (marked > from && marked < to ? marked : (from + to) / 2);
    const bounded = Math.max(factor, SHORTEST_VIEW_US / (to - from));
    if (factor === Infinity) this.moveView(0, Number.MAX_SAFE_INTEGER);
    else this.moveView(fixed - (fixed - from) * bounded, fixed + (to - fixed) * bounded);
  }

  /** @param {number} share Of the time in sight. */
  pan(share) {
    const { from, to } = this.lanes;
    this.moveView(from + share * (to - from), to + share * (to - from));
  }

  /** The selection with as much again on each side, or null. */
  surroundings() {
    const { slices, selected, marquee } = this.lanes;
    if (marquee) return [marquee.from, marquee.to];
    if (!slices || selected < 0) return null;
    const margin = Math.max(slices.weight[selected], SHORTEST_VIEW_US);
    return [slices.start[selected] - margin, slices.end[selected] + margin];
  }

  zoomToSelection() {
    const [from, to] = this.surroundings() ?? [];
    if (from !== undefined) this.moveView(from, to);
  }

  /** @param {WheelEvent} event */
  turnWheel(event) {
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LANE.height;
    const [across, down] = [scale * event.deltaX, scale * event.deltaY];

    if (event.ctrlKey || event.metaKey)
      this.zoom(2 ** (down / WHEEL_PIXELS_TO_DOUBLE), this.lanes.timeAt(event.offsetX));
    else if (event.shiftKey || Math.abs(across) > Math.abs(down))
      this.pan((across || down) / this.lanes.element.clientWidth);
    else return;
    event.preventDefault();
  }

  /** @param {PointerEvent} event */
  beginDrag(event) {
    if (event.button !== 0) return;
    this.drag = {
      x: event.offsetX,
      time: this.lanes.timeAt(event.offsetX),
      row: this.lanes.rowAt(event.offsetY),
      hasMoved: false,
    };
    this.lanes.canvas.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { drag, lanes, slices } = this;
    const slice = drag ? -1 : lanes.sliceAt(event);

    this.tooltip.hidden = true;
    lanes.canvas.style.cursor =
      slice >= 0 || (lanes.rows[lanes.rowAt(event.offsetY)]?.type ?? "thread") !== "thread" ? "pointer" : "";
    if (slices && slice >= 0) {
      this.tooltip.replaceChildren(sliceHeading(slices, slice), sliceFacts(slices, slice));
      placeTooltip(this.tooltip, event);
    }
    if (!drag || (!drag.hasMoved && Math.abs(event.offsetX - drag.x) < LEAST_DRAG_PIXELS)) return;

    const [from, to] = [drag.time, lanes.timeAt(event.offsetX)].sort((a, b) => a - b).map(Math.round);
    const [first, last] = [drag.row, Math.max(0, lanes.rowAt(event.offsetY))].sort((a, b) => a - b);
    const rows = drag.row < 0 ? lanes.rows : lanes.rows.slice(first, last + 1);
    // A heading, or a row of idle threads, stands for its threads only if the drag stays in it.
    const chosen = rows.filter(
      (row) => rows.length === 1 || row.type === "thread" || (row.type === "process" && !row.isOpen),
    );
    drag.hasMoved = true;
    lanes.marquee = { from, to, lanes: new Set(chosen.flatMap((row) => row.lanes)) };
    lanes.draw();
  }

  /** @param {PointerEvent | null} event */
  endDrag(event) {
    const { drag, lanes } = this;
    const row = event && lanes.rows[lanes.rowAt(event.offsetY)];

    this.drag = null;
    if (drag?.hasMoved) this.opened = "";
    if (!drag || !event) this.draw();
    else if (drag.hasMoved && lanes.marquee)
      this.selectSpan(lanes.marquee.from, lanes.marquee.to, [...lanes.marquee.lanes]);
    else if (row && row.type !== "thread") this.toggle(row);
    else this.select(lanes.sliceAt(event));
  }

  /**
   * @param {number} from
   * @param {number} to
   * @param {Lane[]} lanes
   */
  selectSpan(from, to, lanes) {
    const busy = this.slices?.lanes.filter((lane) => !lane.isIdle) ?? [];
    const isAll = lanes.length > 1 && lanes.length === busy.length && lanes.every((lane) => !lane.isIdle);
    const span = [Math.round(from), Math.round(to), ...(isAll ? [] : lanes.map(({ tid }) => tid))].join();
    this.go({ ...NO_SELECTION, ...this.pinView(), span: lanes.length > 0 && from < to ? span : "", zoom: "" });
  }

  /** @param {number} slice -1 for none. */
  select(slice) {
    const { slices } = this;
    const key =
      slices && slice >= 0
        ? [slices.laneOf(slice).tid, slices.start[slice], slices.end[slice] - slices.start[slice]]
        : [];
    this.go({ ...NO_SELECTION, ...this.pinView(), wait: key.join() });
  }

  /**
   * Selects it, and brings it into sight.
   * @param {number} slice
   */
  visit(slice) {
    const { slices, from, to } = this.lanes;
    if (!slices || slice < 0) return;
    const middle = (slices.start[slice] + slices.end[slice]) / 2;
    if (slices.end[slice] < from || slices.start[slice] > to)
      this.setView(middle - (to - from) / 2, middle + (to - from) / 2);
    this.select(slice);
  }

  /** Goes to what the waker did for most of the wait. */
  followWaker() {
    const { slices, selected } = this.lanes;
    if (!slices || selected < 0 || slices.waker[selected] < 0) return;

    const { lane } = slices.describe(slices.waker[selected]);
    const [from, to] = [slices.start[selected], slices.end[selected]];
    const slice = slices.best(lane, from, to, (other) =>
      slices.type(other) > SLICE.run ? 0 : slices.weightIn(other, from, to),
    );
    // A waker that neither waited nor ran for long has only its samples to show.
    if (slice >= 0 && slices.weightIn(slice, from, to) >= LEAST_FOLLOWED_SHARE * (to - from)) this.visit(slice);
    else this.selectSpan(from, to, [lane]);
  }

  /** @param {number} step */
  selectNext(step) {
    const { slices, selected } = this.lanes;
    if (!slices || selected < 0) return;
    const { first, end } = slices.laneOf(selected);
    let slice = selected + step;
    while (slice >= first && slice < end && (slices.type(slice) > SLICE.run || slices.type(slice) === SLICE.queue))
      slice += step;
    if (slice >= first && slice < end) this.visit(slice);
  }

  /** @param {Row} row */
  toggle(row) {
    const key = rowKey(row.type, row.group);
    if (!this.toggled.delete(key)) this.toggled.add(key);
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { lanes, slices } = this;
    const { current, from, to } = lanes;
    if (!slices || event.ctrlKey || event.metaKey || event.altKey) return;

    /** @param {number} step */
    const moveRow = (step) => {
      const index = Math.max(0, Math.min(lanes.rows.length - 1, (current ? lanes.rows.indexOf(current) : -1) + step));
      lanes.current = lanes.rows[index] ?? null;
      lanes.reveal(index);
      lanes.draw();
    };
    /** @param {number} slice */
    const stallScore = (slice) =>
      slices.type(slice) > SLICE.run
        ? 0
        : slices.weight[slice] * (slices.cause[slice] === slices.idleCause ? 1e-12 : 1);
    /** @type {Record<string, (() => unknown) | undefined>} */
    const actions = {
      "+": () => this.zoom(1 / ZOOM_STEP),
      "=": () => this.zoom(1 / ZOOM_STEP),
      "-": () => this.zoom(ZOOM_STEP),
      0: () => this.zoom(Infinity),
      ArrowLeft: () => this.pan(-PAN_STEP),
      ArrowRight: () => this.pan(PAN_STEP),
      ArrowUp: () => moveRow(-1),
      ArrowDown: () => moveRow(1),
      Enter: () =>
        current &&
        (current.type === "thread"
          ? this.select(slices.best(current.lanes[0], from, to, stallScore))
          : this.toggle(current)),
      n: () => this.selectNext(1),
      p: () => this.selectNext(-1),
      z: () => this.zoomToSelection(),
      f: () => this.followWaker(),
      g: () => this.selectSpan(from, to, current?.lanes ?? slices.lanes.filter((lane) => !lane.isIdle)),
      Escape: () => this.select(-1),
      "?": () => this.help.showModal(),
    };
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]?.();
  }

  draw() {
    const { lanes, slices } = this;
    if (!slices) return;
    const link = readLink();
    const opened = JSON.stringify([Object.keys(NO_SELECTION).map((key) => link.get(key)), currentTheme()]);
    const isNew = opened !== this.opened;

    if (isNew) Object.assign(lanes, readSelection(slices, link));
    const linked = [Number(link.get("from")), Number(link.get("to"))];
    const [from, to] = linked[0] < linked[1] ? linked : (this.surroundings() ?? [slices.data.start, slices.data.end]);
    if (!this.linkTimer) this.setView(from, to);
    if (this.filter.value !== (link.get("lanes") ?? "")) this.filter.value = link.get("lanes") ?? "";

    const waker = lanes.selected < 0 ? -1 : slices.waker[lanes.selected];
    const marked =
      lanes.selected >= 0
        ? [slices.laneOf(lanes.selected)]
        : lanes.marquee?.lanes.size === 1
          ? [...lanes.marquee.lanes]
          : [];
    const index = lanes.current ? lanes.rows.indexOf(lanes.current) : -1;
    lanes.setRows(
      makeRows(
        slices.groups,
        this.filter.value,
        this.toggled,
        waker < 0 ? marked : [...marked, slices.describe(waker).lane],
      ),
    );
    lanes.current = lanes.rows[isNew && marked.length > 0 ? lanes.rowOf(marked[0]) : index] ?? null;
    this.opened = opened;
    if (isNew) this.fillDrawer(slices, link.has("wait") || link.has("seek"));
    if (isNew && marked.length > 0) lanes.reveal(lanes.rowOf(marked[0]));
    if (lanes.marquee) this.viewer.draw();
    lanes.draw();
  }

  /**
   * @param {Slices} slices
   * @param {boolean} isWanted Whether the link names a wait.
   */
  fillDrawer(slices, isWanted) {
    const { selected, marquee } = this.lanes;
    const used = slices.data.causes.filter((_, cause) => slices.usedCauses[cause]);
    const close = button("Close", "Clear the selection (Esc)", () => this.select(-1));
    const zoom = button("Zoom to it", "(z)", () => this.zoomToSelection());

    this.legend.replaceChildren(
      ...legendItems(used.map((cause) => ({ label: cause.label, color: cause[currentTheme()] }))),
    );
    this.drawer.hidden = selected < 0 && !marquee && !isWanted;
    // The drawer says what its colours mean, and the lanes need the room.
    this.footer.hidden = !this.drawer.hidden;
    this.drawer.classList.toggle("tall", Boolean(marquee));
    if (marquee) {
      this.drawer.replaceChildren(html("div", { class: "actions" }, zoom, close), this.viewer.element);
      this.viewer.load(spanFlame(slices, [...marquee.lanes], marquee.from, marquee.to));
    } else if (selected >= 0) {
      const waker = slices.waker[selected];
      const follow = button("Follow the waker", "What it did during this wait (f)", () => this.followWaker());
      const { first, end } = waker < 0 ? { first: 0, end: 0 } : slices.describe(waker).lane;
      follow.hidden = first === end;
      this.drawer.replaceChildren(
        html(
          "section",
          { id: "wait" },
          sliceHeading(slices, selected),
          sliceFacts(slices, selected),
          html("div", { class: "cluster" }, follow, zoom, close),
        ),
        stackList(slices, slices.context[selected], "Its stack"),
        waker < 0 ? "" : stackList(slices, waker, "The waker's stack"),
      );
      for (const site of this.drawer.querySelectorAll("li.site"))
        if (site instanceof HTMLElement) site.parentElement?.scrollTo(0, site.offsetTop - 3 * site.offsetHeight);
    } else {
      this.drawer.replaceChildren(
        html("p", { class: "remark" }, "No such wait is long enough to be in these lanes by itself."),
      );
    }
  }
}
