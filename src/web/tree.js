// Every frame of a profile, in flat arrays. Frames are numbered depth first, so a frame's descendants follow it.

/** @typedef {import("./types.js").FlameData} FlameData */

/** @typedef {{self: Float64Array, total: Float64Array}} Weights */

/**
 * @param {number} count
 * @returns {Weights}
 */
function zeroWeights(count) {
  return { self: new Float64Array(count), total: new Float64Array(count) };
}

export class Tree {
  /** @param {FlameData} data */
  constructor(data) {
    this.data = data;
    this.count = data.frameCount;
    this.name = new Int32Array(this.count);
    this.parent = new Int32Array(this.count);
    this.depth = new Int32Array(this.count);
    /** The frame that follows the last descendant. */
    this.end = new Int32Array(this.count);
    /** How many rows the descendants take. */
    this.height = new Int32Array(this.count);
    this.after = zeroWeights(this.count);
    this.before = data.scales ? zeroWeights(this.count) : this.after;
    /** What sets a frame's width. In a diff each stack takes the larger of its two weights, so none vanishes. */
    this.both = data.scales ? zeroWeights(this.count) : this.after;
    /** @type {{before: Weights, after: Weights} | undefined} */
    this.byFunction = undefined;

    this.readStacks();
    // Every garbage collection would have to look through them.
    data.stacks = [];
    this.sumUp();
  }

  readStacks() {
    const { stacks, scales } = this.data;
    const path = [0];
    let next = 1;

    this.parent[0] = -1;
    for (let at = 0; at < stacks.length;) {
      let depth = stacks[at++];
      for (let left = stacks[at++]; left > 0; left--) {
        this.name[next] = stacks[at++];
        this.parent[next] = path[depth];
        this.depth[next] = ++depth;
        path[depth] = next++;
      }
      const leaf = path[depth];
      this.after.self[leaf] += stacks[at++] * (scales?.after ?? 1);
      if (scales) {
        this.before.self[leaf] += stacks[at++] * scales.before;
        this.both.self[leaf] = Math.max(this.before.self[leaf], this.after.self[leaf]);
      }
    }
  }

  sumUp() {
    const { parent, end, height } = this;

    for (const { self, total } of new Set([this.after, this.before, this.both])) {
      total.set(self);
      for (let frame = this.count - 1; frame > 0; frame--) total[parent[frame]] += total[frame];
    }
    for (let frame = this.count - 1; frame > 0; frame--) {
      end[frame] ||= frame + 1;
      end[parent[frame]] ||= end[frame];
      height[parent[frame]] = Math.max(height[parent[frame]], height[frame] + 1);
    }
    end[0] = this.count;
  }

  /**
   * Visits the marked frames that have no marked caller: summing them counts recursion once.
   * @param {Uint8Array} marks By name.
   * @param {(frame: number) => void} visit
   */
  forOutermost(marks, visit) {
    for (let frame = 1; frame < this.count;) {
      if (marks[this.name[frame]]) {
        visit(frame);
        frame = this.end[frame];
      } else {
        frame++;
      }
    }
  }

  /** Self and total by name, with recursion counted once. */
  functions() {
    if (!this.byFunction) {
      const after = this.sumByName(this.after);
      this.byFunction = { after, before: this.data.scales ? this.sumByName(this.before) : after };
    }
    return this.byFunction;
  }

  /** @param {Weights} weights */
  sumByName(weights) {
    const sums = zeroWeights(this.data.names.length);
    const countedUntil = new Int32Array(this.data.names.length);

    for (let frame = 1; frame < this.count; frame++) {
      const name = this.name[frame];
      sums.self[name] += weights.self[frame];
      if (frame >= countedUntil[name]) {
        sums.total[name] += weights.total[frame];
        countedUntil[name] = this.end[frame];
      }
    }
    return sums;
  }
}
