// Every frame of a profile, in flat arrays. Frames are numbered depth first, so a frame's descendants follow it.

/** @typedef {import("./types.js").FlameData} FlameData */

/** @typedef {{self: Float64Array, total: Float64Array}} Weights */

const INLINED_SUFFIX = "_[i]";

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
    /** By frame: the first stack that ends in it or in a later one. */
    this.firstStack = new Int32Array(this.count + 1);
    /** By stack. Each takes at least three numbers of the data. */
    this.stacks = {
      cause: new Uint8Array(data.stacks.length / 3),
      after: new Float64Array(data.stacks.length / 3),
      before: new Float64Array(data.scales ? data.stacks.length / 3 : 0),
    };
    this.after = zeroWeights(this.count);
    this.before = data.scales ? zeroWeights(this.count) : this.after;
    /** What sets a frame's width. In a diff each stack takes the larger of its two weights, so none vanishes. */
    this.both = data.scales ? zeroWeights(this.count) : this.after;
    /** The cause whose stacks weigh nothing, or -1. */
    this.hiddenCause = -1;
    /** @type {{before: Weights, after: Weights} | undefined} */
    this.byFunction = undefined;
    /** @type {Int32Array | undefined} */
    this.knownFunctions = undefined;

    this.readStacks();
    // Every garbage collection would have to look through them.
    data.stacks = [];
    this.findEnds();
    this.weigh(-1);
  }

  readStacks() {
    const { stacks, scales, causes } = this.data;
    const path = [0];
    let next = 1;
    let stack = 0;

    this.parent[0] = -1;
    for (let at = 0; at < stacks.length; stack++) {
      let depth = stacks[at++];
      for (let left = stacks[at++]; left > 0; left--) {
        this.name[next] = stacks[at++];
        this.parent[next] = path[depth];
        this.depth[next] = ++depth;
        this.firstStack[next] = stack;
        path[depth] = next++;
      }
      this.stacks.after[stack] = stacks[at++] * (scales?.after ?? 1);
      if (scales) this.stacks.before[stack] = stacks[at++] * scales.before;
      if (causes) this.stacks.cause[stack] = stacks[at++];
    }
    this.firstStack[this.count] = stack;
  }

  findEnds() {
    const { parent, end, height } = this;

    for (let frame = this.count - 1; frame > 0; frame--) {
      end[frame] ||= frame + 1;
      end[parent[frame]] ||= end[frame];
      height[parent[frame]] = Math.max(height[parent[frame]], height[frame] + 1);
    }
    end[0] = this.count;
  }

  /** @param {number} hiddenCause */
  weigh(hiddenCause) {
    const { stacks, firstStack, parent, after, before, both } = this;
    const sides = new Set([after, before, both]);

    this.hiddenCause = hiddenCause;
    this.byFunction = undefined;
    for (const { self } of sides) self.fill(0);
    for (let frame = 0; frame < this.count; frame++) {
      for (let stack = firstStack[frame]; stack < firstStack[frame + 1]; stack++) {
        if (stacks.cause[stack] === hiddenCause) continue;
        after.self[frame] += stacks.after[stack];
        if (before === after) continue;
        before.self[frame] += stacks.before[stack];
        both.self[frame] += Math.max(stacks.before[stack], stacks.after[stack]);
      }
    }
    for (const { self, total } of sides) {
      total.set(self);
      for (let frame = this.count - 1; frame > 0; frame--) total[parent[frame]] += total[frame];
    }
  }

  /**
   * Adds up, by cause, the stacks that end in a run of frames. That includes the hidden cause.
   * @param {number} first
   * @param {number} end
   * @param {Float64Array} sums
   */
  sumCauses(first, end, sums) {
    const { cause, after } = this.stacks;
    for (let stack = this.firstStack[first]; stack < this.firstStack[end]; stack++) sums[cause[stack]] += after[stack];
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

  /** For each name, the one that stands for its function. A function is one whether or not it was inlined. */
  get functionOf() {
    if (this.knownFunctions) return this.knownFunctions;
    const { names } = this.data;
    /** @type {Map<string, number>} */
    const inlined = new Map();
    const functions = (this.knownFunctions = Int32Array.from(names.keys()));

    names.forEach((text, name) => text.endsWith(INLINED_SUFFIX) && inlined.set(this.functionName(name), name));
    for (let name = 1; name < names.length && inlined.size > 0; name++) {
      const copy = inlined.get(names[name]);
      if (copy) functions[copy] = name;
    }
    return functions;
  }

  /** @param {number} name */
  functionName(name) {
    const text = this.data.names[name];
    return text.endsWith(INLINED_SUFFIX) ? text.slice(0, -INLINED_SUFFIX.length) : text;
  }

  /**
   * @param {string} text
   * @returns {number} 0 if there is no such function.
   */
  findFunction(text) {
    const { names } = this.data;
    return this.functionOf[Math.max(0, names.indexOf(text, 1), names.indexOf(text + INLINED_SUFFIX, 1))];
  }

  /** Self and total by function, with recursion counted once. */
  functions() {
    if (!this.byFunction) {
      const after = this.sumByFunction(this.after);
      this.byFunction = { after, before: this.data.scales ? this.sumByFunction(this.before) : after };
    }
    return this.byFunction;
  }

  /** @param {Weights} weights */
  sumByFunction(weights) {
    const { functionOf } = this;
    const sums = zeroWeights(functionOf.length);
    const countedUntil = new Int32Array(functionOf.length);

    for (let frame = 1; frame < this.count; frame++) {
      const name = functionOf[this.name[frame]];
      sums.self[name] += weights.self[frame];
      if (frame >= countedUntil[name]) {
        sums.total[name] += weights.total[frame];
        countedUntil[name] = this.end[frame];
      }
    }
    return sums;
  }
}
