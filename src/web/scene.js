// What the SVG and the page have in common: a profile, a search, and the words and colours for a box.

import { wholeTree } from "./branch.js";
import { formatChange, formatCount, formatDifference, formatShare, formatWeight } from "./format.js";
import { markMatches, withoutSuffix } from "./search.js";
import { Tree } from "./tree.js";

/** @typedef {import("./branch.js").Branch} Branch */
/** @typedef {import("./branch.js").Side} Side */
/** @typedef {import("./layout.js").Box} Box */
/** @typedef {import("./types.js").FlameData} FlameData */

/** Keys of FlameData.tones that no name has. */
const TONE = { crowd: "c", match: "m", same: "=", slower: "+", faster: "-" };

/** A frame takes the colour of a cause that has this share of it. flame_layout.c has the same. */
const CLEAR_CAUSE_SHARE = 0.9;
const LISTED_CAUSES = 4;
const WAKER_DIVIDER = "--";

export class Scene {
  /** @param {FlameData} data */
  constructor(data) {
    this.data = data;
    this.tree = new Tree(data);
    this.allNames = data.names.join("\n");
    this.isDiff = data.scales !== null;
    /** @type {Side} */
    this.side = "both";
    /** @type {"light" | "dark"} */
    this.theme = "light";
    this.query = "";
    /** @type {Uint8Array | null} By name; null without a search. */
    this.marks = null;
    this.matched = "";
    /** @type {WeakMap<Box, boolean>} */
    this.crowdMatches = new WeakMap();
    /** @type {Branch[]} */
    this.roots = [];
    this.byReason = data.byReason;
    this.idleCause = data.causes?.findIndex(({ name }) => name === "idle") ?? -1;
    /** Of the whole profile, even while idle time is hidden. */
    this.causeWeights = this.root(false).causes;
    this.hasIdle = this.tree.stacks.cause.includes(this.idleCause);
  }

  get hidesIdle() {
    return this.tree.hiddenCause >= 0;
  }

  /** @param {boolean} hide */
  hideIdle(hide) {
    const { query } = this;
    if ((hide && this.hasIdle) === this.hidesIdle) return;
    this.tree.weigh(hide ? this.idleCause : -1);
    this.roots = [];
    this.search("");
    this.search(query);
  }

  /** The facts of the data, and what the switch for idle time has done to them. */
  facts() {
    if (!this.hidesIdle) return this.data.facts;
    const { before, after } = this.tree;
    const value = (this.isDiff ? `${this.weight(before.total[0])} → ` : "") + this.weight(after.total[0]);
    const [total, ...others] = this.data.facts;
    return [total, { label: "Shown, without idle time", value, warning: false }, ...others];
  }

  /** @param {boolean} reverse */
  root(reverse) {
    return (this.roots[Number(reverse)] ??= wholeTree(this.tree, reverse));
  }

  /** @param {string} query */
  search(query) {
    if (query === this.query) return;
    this.query = query;
    this.marks = null;
    this.matched = "";
    this.crowdMatches = new WeakMap();
    if (!query) return;

    const { marks, failure } = markMatches(this.data.names, this.allNames, query);
    this.marks = marks;
    this.matched = failure;
    if (failure) return;

    const sums = new Float64Array(2);
    this.tree.forOutermost(marks, (frame) => {
      sums[0] += this.tree.before.total[frame];
      sums[1] += this.tree.after.total[frame];
    });
    const [before, after] = sums;
    const shares = (this.isDiff ? `${this.share(before, "before")} → ` : "") + this.share(after, "after");
    const figure = this.isDiff ? formatChange(before, after) : this.weight(after);
    this.matched = `Matched ${shares}, ${figure}`;
  }

  /** @param {number} weight */
  weight(weight) {
    return formatWeight(weight, this.data.unit);
  }

  /**
   * @param {number} weight
   * @param {Side} side
   */
  share(weight, side) {
    return formatShare(weight, this.tree[side].total[0]);
  }

  /** @param {number} name */
  tone(name) {
    return this.data.tones[this.data.colors[2 * name]];
  }

  /** @param {number} name */
  nameColor(name) {
    return this.tone(name)[this.theme][Number(this.data.colors[2 * name + 1])];
  }

  /**
   * @param {number} before
   * @param {number} after
   */
  changeColor(before, after) {
    const change = Math.abs(after - before) / Math.max(before, after);
    const shade = this.data.changeSteps.filter((step) => change >= step).length - 1;
    if (shade < 0) return this.data.tones[TONE.same][this.theme][0];
    return this.data.tones[after > before ? TONE.slower : TONE.faster][this.theme][shade];
  }

  /**
   * The last of the causes stands for a mixture.
   * @param {Branch} branch
   */
  causeColor(branch) {
    const cause = branch.causes.findIndex((weight) => weight >= CLEAR_CAUSE_SHARE * branch.after);
    return this.data.causes?.at(cause)?.[this.theme] ?? "";
  }

  /**
   * Why a branch took its time, heaviest first.
   * @param {Branch} branch
   */
  reasons(branch) {
    const { causes } = this.data;
    if (!causes || this.isDiff) return [];
    return Array.from(branch.causes, (weight, cause) => ({ weight, ...causes[cause] }))
      .filter(({ weight }) => weight > 0)
      .sort((a, b) => b.weight - a.weight)
      .slice(0, LISTED_CAUSES);
  }

  /** @param {number} name */
  isDivider(name) {
    return this.data.wakers !== null && this.data.names[name] === WAKER_DIVIDER;
  }

  /**
   * In a graph of wakers, whose frame this is.
   * @param {Branch} branch
   */
  role(branch) {
    const { tree } = this;
    if (!this.data.wakers || branch.name === 0 || this.isDivider(branch.name)) return "";

    let frame = branch.members[0];
    while (frame > 0 && !this.isDivider(tree.name[frame])) frame = tree.parent[frame];
    return frame > 0 ? "In the waker" : "In the waiter";
  }

  /** @param {Box} box */
  matches(box) {
    const { marks } = this;
    if (!marks || !box.crowd) return marks?.[box.branch.name] === 1;

    const found = this.crowdMatches.get(box) ?? box.crowd.some((branch) => marks[branch.name]);
    this.crowdMatches.set(box, found);
    return found;
  }

  /** @param {Box} box */
  color(box) {
    const { tones } = this.data;
    if (this.isDiff) return this.changeColor(box.before, box.after);
    if (box.crowd) return tones[this.matches(box) ? TONE.match : TONE.crowd][this.theme][0];
    if (this.matches(box)) return tones[TONE.match][this.theme].at(-1) ?? "";
    return this.byReason && !this.isDivider(box.branch.name)
      ? this.causeColor(box.branch)
      : this.nameColor(box.branch.name);
  }

  /**
   * Ancestors of the zoomed frame, and whatever a search did not find, step back.
   * @param {Box} box
   * @param {Branch} zoomed
   */
  isFaded(box, zoomed) {
    return this.marks ? !this.matches(box) : box.branch.depth < zoomed.depth;
  }

  /** @param {Box} box */
  caption(box) {
    const { before, after } = box;
    const name =
      (this.isDivider(box.branch.name) && this.data.wakers) || withoutSuffix(this.data.names[box.branch.name]);
    return {
      name: box.crowd ? `${formatCount(box.crowd.length)} thin frames` : name,
      figure: this.isDiff ? formatChange(before, after) : this.share(after, "after"),
    };
  }

  /**
   * Rows of a label, a weight and a share or change.
   * @param {Box} box
   * @returns {string[][]}
   */
  figures(box) {
    const { unit } = this.data;
    const { before, after } = box;
    const selfAfter = box.branch.self("after");
    const rows = [];

    if (this.isDiff) {
      const selfBefore = box.branch.self("before");
      rows.push(["Before", this.weight(before), this.share(before, "before")]);
      rows.push(["After", this.weight(after), this.share(after, "after")]);
      rows.push(["Change", formatDifference(after - before, unit), formatChange(before, after)]);
      if (!box.crowd)
        rows.push(["Self", formatDifference(selfAfter - selfBefore, unit), formatChange(selfBefore, selfAfter)]);
      return rows;
    }
    rows.push(["Total", this.weight(after), this.share(after, "after")]);
    if (!box.crowd) rows.push(["Self", this.weight(selfAfter), this.share(selfAfter, "after")]);
    if (unit.counted) rows.push([unit.counted[0].toUpperCase() + unit.counted.slice(1), formatCount(after), ""]);
    return rows;
  }

  /**
   * The figures on one line.
   * @param {Box} box
   */
  summary(box) {
    return this.figures(box)
      .map(([what, weight, share]) => `${what} ${weight}${share && ` (${share})`}`)
      .join(" · ");
  }

  /** The colours in use, and what they mean. */
  legend() {
    const { tones, colors, causes } = this.data;
    if (causes && this.byReason) {
      const shown = causes.filter((_, cause) => this.causeWeights[cause] > 0 && cause !== this.tree.hiddenCause);
      return [...shown, ...causes.slice(shown.length > 1 ? -1 : causes.length)].map((cause) => ({
        label: cause.label,
        color: cause[this.theme],
      }));
    }

    const used = new Set(this.isDiff ? [TONE.faster, TONE.same, TONE.slower] : []);
    for (let at = 2; !this.isDiff && at < colors.length; at += 2) used.add(colors[at]);

    return Object.entries(tones)
      .filter(([key]) => used.has(key))
      .map(([, tone]) => ({ label: tone.label, color: tone[this.theme][tone[this.theme].length >> 1] }));
  }
}

/**
 * What a click on a box zooms to. In a crowd that is the frame under the pointer.
 * @param {Box} box
 * @param {Side} side
 * @param {number} fraction How far along the box the click was.
 */
export function branchAt(box, side, fraction) {
  const crowd = box.crowd ?? [];
  let left = fraction * crowd.reduce((sum, branch) => sum + branch[side], 0);
  return crowd.find((branch) => (left -= branch[side]) < 0) ?? box.branch;
}
