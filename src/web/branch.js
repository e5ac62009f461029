// The trees that get drawn: plain, reversed, and the callers or callees of one function. A reversed tree can have
// fifty times as many frames as the profile, so a branch works out its children only when they are first looked at.

/** @typedef {import("./tree.js").Tree} Tree */
/** @typedef {"both" | "before" | "after"} Side */

/**
 * @typedef {object} Walk How one drawn tree is made from the profile's.
 * @property {Tree} tree
 * @property {boolean} upward Towards the callers.
 * @property {"self" | "total"} weight What a frame at which the walk starts contributes.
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
    /** @type {Branch[] | undefined} */
    this.knownChildren = undefined;
  }

  /**
   * @param {number} frame
   * @param {number} origin
   */
  add(frame, origin) {
    const { tree, upward, weight } = this.walk;
    this.members.push(frame, origin);
    this.both += tree.both[weight][origin];
    this.before += tree.before[weight][origin];
    this.after += tree.after[weight][origin];
    this.height = Math.max(this.height, upward ? tree.depth[frame] - 1 : tree.height[frame]);
  }

  /** Sorted by name. */
  get children() {
    this.knownChildren ??= this.findChildren();
    return this.knownChildren;
  }

  findChildren() {
    const { tree, upward } = this.walk;
    const { members } = this;
    /** @type {Map<number, Branch>} */
    const byName = new Map();
    /** @type {(frame: number, origin: number) => void} */
    const place = (frame, origin) => {
      let child = byName.get(tree.name[frame]);
      if (!child) byName.set(tree.name[frame], (child = new Branch(this.walk, this, tree.name[frame])));
      child.add(frame, origin);
    };

    for (let at = 0; at < members.length; at += 2) {
      const frame = members[at];
      if (!upward) {
        for (let child = frame + 1; child < tree.end[frame]; child = tree.end[child]) place(child, child);
      } else if (this.name === 0) {
        if (frame > 0) place(frame, frame);
      } else if (tree.parent[frame] > 0) {
        place(tree.parent[frame], members[at + 1]);
      }
    }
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
 * @param {Tree} tree
 * @param {number} name
 */
export function neighbours(tree, name) {
  const marks = new Uint8Array(tree.data.names.length);
  const callers = new Branch({ tree, upward: true, weight: "total" }, null, name);
  const callees = new Branch({ tree, upward: false, weight: "total" }, null, name);

  marks[name] = 1;
  tree.forOutermost(marks, (frame) => {
    callers.add(frame, frame);
    callees.add(frame, frame);
  });
  return { callers, callees };
}
