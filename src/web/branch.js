// The trees that get drawn: plain, reversed, and the callers or callees of one function. A reversed tree can have
// fifty times as many frames as the profile, so a branch works out its children only when they are first looked at.

/** @typedef {import("./tree.js").Tree} Tree */
/** @typedef {"both" | "before" | "after"} Side */

/**
 * @typedef {object} Walk How one drawn tree is made from the profile's.
 * @property {Tree} tree
 * @property {boolean} upward Towards the callers.
 * @property {"self" | "total"} weight What a frame at which the walk starts contributes.
 * @property {Int32Array} [functionOf] Set where a function's copies and recursive calls are drawn as one.
 */

export class Branch {
  /**
   * @param {Walk} walk
   * @param {Branch | null} parent
   * @param {number} name
   */
  constructor(walk, parent, name) {
    this.walk = walk;
    this.parent = parent;
    this.name = name;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.height = 0;
    this.both = 0;
    this.before = 0;
    this.after = 0;
    /** @type {number[]} Pairs: a frame merged into this branch, and the frame whose weight it carries. */
    this.members = [];
    /** Origins below this frame are inside one that has been counted. */
    this.countedUntil = 0;
    /** @type {Branch[] | undefined} */
    this.knownChildren = undefined;
    /** @type {Float64Array | undefined} */
    this.knownCauses = undefined;
  }

  /**
   * The frame after the last one whose own weight an origin carries.
   * @param {number} origin
   */
  reach(origin) {
    return this.walk.weight === "total" ? this.walk.tree.end[origin] : origin + 1;
  }

  /**
   * A stack counts once, however often it passes through this branch.
   * @param {number} frame
   * @param {number} origin No less than the one before.
   */
  add(frame, origin) {
    const { tree, upward, weight } = this.walk;
    this.members.push(frame, origin);
    this.height = Math.max(this.height, upward ? tree.depth[frame] - 1 : tree.height[frame]);
    if (origin < this.countedUntil) return;
    this.countedUntil = this.reach(origin);
    this.both += tree.both[weight][origin];
    this.before += tree.before[weight][origin];
    this.after += tree.after[weight][origin];
  }

  /** Its weight by cause. */
  get causes() {
    if (this.knownCauses) return this.knownCauses;
    const { tree } = this.walk;
    const sums = (this.knownCauses = new Float64Array(tree.data.causes?.length ?? 1));

    for (let at = 1, countedUntil = 0; at < this.members.length; at += 2) {
      const origin = this.members[at];
      if (origin >= countedUntil) tree.sumCauses(origin, (countedUntil = this.reach(origin)), sums);
    }
    if (tree.hiddenCause >= 0) sums[tree.hiddenCause] = 0;
    return sums;
  }

  /** Sorted by name. */
  get children() {
    this.knownChildren ??= this.findChildren();
    return this.knownChildren;
  }

  findChildren() {
    const { tree, upward, weight, functionOf } = this.walk;
    const { members } = this;
    /** @type {Map<number, Branch>} */
    const byName = new Map();
    /** @type {number[]} */
    const callees = [];
    /** @type {(frame: number, origin: number) => void} */
    const place = (frame, origin) => {
      if (tree.both[weight][origin] === 0) return;
      const name = functionOf ? functionOf[tree.name[frame]] : tree.name[frame];
      let child = byName.get(name);
      if (!child) byName.set(name, (child = new Branch(this.walk, this, name)));
      child.add(frame, origin);
    };

    for (let at = 0; at < members.length; at += 2) {
      const frame = members[at];
      if (!upward) {
        for (let child = frame + 1; child < tree.end[frame]; child = tree.end[child]) callees.push(child);
      } else if (this.name === 0) {
        if (frame > 0) place(frame, frame);
      } else if (tree.parent[frame] > 0) {
        place(tree.parent[frame], members[at + 1]);
      }
    }
    for (const child of Int32Array.from(callees).sort()) place(child, child);
    return [...byName.values()].sort((a, b) => a.name - b.name);
  }

  /**
   * The weight spent in this very function, on these stacks.
   * @param {Side} side
   */
  self(side) {
    const { tree, upward } = this.walk;
    let sum = 0;
    if (upward && this.name === 0) return tree[side].self[0];
    for (let at = 0; at < this.members.length; at += 2) {
      if (this.members[at] === this.members[at + 1]) sum += tree[side].self[this.members[at]];
    }
    return sum;
  }

  /** From the root down to this branch. */
  lineage() {
    const branches = [];
    for (let branch = /** @type {Branch | null} */ (this); branch; branch = branch.parent) branches.push(branch);
    return branches.reverse();
  }

  /**
   * Goes down by these names as far as they lead.
   * @param {string[]} path
   */
  descend(path) {
    const { names } = this.walk.tree.data;
    /** @type {Branch} */
    let branch = this;
    for (const name of path) {
      const child = branch.children.find((candidate) => names[candidate.name] === name);
      if (!child) break;
      branch = child;
    }
    return branch;
  }
}

/**
 * @param {Tree} tree
 * @param {boolean} reverse
 */
export function wholeTree(tree, reverse) {
  const root = new Branch({ tree, upward: reverse, weight: reverse ? "self" : "total" }, null, 0);
  if (!reverse) {
    root.add(0, 0);
    return root;
  }
  for (let frame = 0; frame < tree.count; frame++) {
    if (tree.both.self[frame] > 0) root.add(frame, frame);
  }
  root.height = tree.height[0];
  return root;
}

/**
 * The callers and callees of every call of a function, weighed as `ebprof callers` does.
 * @param {Tree} tree
 * @param {number} name
 */
export function neighbours(tree, name) {
  const { functionOf } = tree;
  const callers = new Branch({ tree, upward: true, weight: "total", functionOf }, null, name);
  const callees = new Branch({ tree, upward: false, weight: "total", functionOf }, null, name);

  for (let frame = 1; frame < tree.count; frame++) {
    if (functionOf[tree.name[frame]] !== name) continue;
    callers.add(frame, frame);
    callees.add(frame, frame);
  }
  return { callers, callees };
}
