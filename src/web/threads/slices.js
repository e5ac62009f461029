// The events of all threads, in flat arrays. A slice is one stretch of a thread's time; times are Unix microseconds.

/** @typedef {import("../types.js").ThreadsData} ThreadsData */

/**
 * @typedef {object} Lane One thread.
 * @property {number} index
 * @property {string} name
 * @property {number} tid
 * @property {Group} group
 * @property {number} first Its slices, by their start.
 * @property {number} end
 * @property {number} busy The time in which it ran or was stalled.
 * @property {boolean} isIdle
 * @property {boolean} isKernel
 */

/** @typedef {{name: string, pid: number, host: string, lanes: Lane[], busy: number}} Group One process. */

/** As in threads_data.c. The first three have exact times, and the others stand for more than themselves. */
export const SLICE = { wait: 0, queue: 1, run: 2, shortWait: 3, sample: 4, mask: 7 };
export const SLICE_FLAG = { hasWaker: 8, isUnfinished: 16, startIsUnknown: 32, isInferred: 64 };

const CONTEXT_FIELDS = 5;
/** A thread is idle if it was busy for less than this share of the time, and never for this long at once. */
const IDLE_SHARE = 0.002;
const NOTABLE_US = 10000;

export class Slices {
  /** @param {ThreadsData} data */
  constructor(data) {
    const count = data.threads.reduce((sum, thread) => sum + thread.slices, 0);

    this.data = data;
    this.idleCause = data.causes.findIndex(({ name }) => name === "idle");
    this.runningCause = data.causes.findIndex(({ name }) => name === "running");
    this.start = new Float64Array(count);
    this.end = new Float64Array(count);
    /** The latest end so far in the lane. A run holds other slices, so the ends are not in order. */
    this.reach = new Float64Array(count);
    /** The time that a slice stands for. */
    this.weight = new Float64Array(count);
    this.context = new Int32Array(count);
    this.waker = new Int32Array(count).fill(-1);
    this.code = new Uint8Array(count);
    this.cause = new Uint8Array(count);
    this.usedCauses = new Uint8Array(data.causes.length);
    /** @type {Map<string, Group>} */
    const groups = new Map();
    /** @type {Lane[]} */
    this.lanes = [];

    let at = 0;
    for (const { name, process, host, pid, tid, isKernel, slices } of data.threads) {
      const first = this.lanes.at(-1)?.end ?? 0;
      const group = groups.get(`${pid} ${host}`) ?? { name: process, pid, host, lanes: [], busy: 0 };
      groups.set(`${pid} ${host}`, group);
      // The main thread names the process, which may have run another program before.
      if (tid === pid) group.name = process;
      const lane = {
        index: this.lanes.length,
        name,
        tid,
        group,
        first,
        end: first + slices,
        busy: 0,
        isIdle: true,
        isKernel,
      };
      at = this.readLane(lane, at);
      this.lanes.push(lane);
      if (slices > 0) group.lanes.push(lane);
      group.busy += lane.busy;
    }
    // Every garbage collection would have to look through them.
    data.slices = [];
    for (const group of groups.values()) group.lanes.sort((a, b) => a.tid - b.tid);
    this.groups = [...groups.values()].filter(({ lanes }) => lanes.length > 0).sort((a, b) => b.busy - a.busy);
  }

  /**
   * @param {Lane} lane
   * @param {number} at
   */
  readLane(lane, at) {
    const { slices, contexts, start: origin, end: limit } = this.data;
    let [start, reach, longest] = [origin, 0, 0];

    for (let slice = lane.first; slice < lane.end; slice++) {
      const code = (this.code[slice] = slices[at++]);
      const type = code & SLICE.mask;
      this.start[slice] = start += slices[at++];
      this.end[slice] = start + slices[at++];
      this.reach[slice] = reach = Math.max(reach, this.end[slice]);
      this.context[slice] = slices[at++];
      this.cause[slice] = contexts[CONTEXT_FIELDS * this.context[slice] + 2];
      this.weight[slice] = type > SLICE.run ? slices[at++] : this.end[slice] - start;
      if (code & SLICE_FLAG.hasWaker) this.waker[slice] = slices[at++];
      this.usedCauses[this.cause[slice]] = 1;
      if (this.cause[slice] === this.idleCause) continue;
      if (type <= SLICE.run) longest = Math.max(longest, this.weight[slice]);
      if (type !== SLICE.run) lane.busy += this.weightIn(slice, origin, limit);
    }
    lane.isIdle = lane.busy < IDLE_SHARE * (limit - origin) && longest < NOTABLE_US;
    return at;
  }

  /** @param {number} slice */
  type(slice) {
    return this.code[slice] & SLICE.mask;
  }

  /**
   * A sample counts wholly where it began.
   * @param {number} slice
   * @param {number} from
   * @param {number} to
   */
  weightIn(slice, from, to) {
    const start = this.start[slice];
    if (this.type(slice) > SLICE.run) return start >= from && start < to ? this.weight[slice] : 0;
    return Math.max(0, Math.min(to, this.end[slice]) - Math.max(from, start));
  }

  /**
   * The slices of a lane that may touch a time lie from the first number up to the second.
   * @param {Lane} lane
   * @param {number} from
   * @param {number} to
   */
  around(lane, from, to) {
    /** @type {(times: Float64Array, time: number) => number} */
    const firstFrom = (times, time) => {
      let [low, high] = [lane.first, lane.end];
      while (low < high) {
        const middle = (low + high) >>> 1;
        if (times[middle] < time) low = middle + 1;
        else high = middle;
      }
      return low;
    };
    return [firstFrom(this.reach, from), firstFrom(this.start, to)];
  }

  /**
   * The slice in that time with the highest score above 0, or -1.
   * @param {Lane} lane
   * @param {number} from
   * @param {number} to
   * @param {(slice: number) => number} score
   */
  best(lane, from, to, score) {
    const [first, end] = this.around(lane, from, to);
    let [best, highest] = [-1, 0];

    for (let slice = first; slice < end; slice++) {
      const value = this.end[slice] >= from ? score(slice) : 0;
      if (value > highest) [best, highest] = [slice, value];
    }
    return best;
  }

  /** @param {number} context */
  describe(context) {
    const { contexts, stacks, names, objects, causes } = this.data;
    const [lane, stack, cause, object, site] = contexts.slice(CONTEXT_FIELDS * context, CONTEXT_FIELDS * (context + 1));
    const frames = stacks[stack];
    return {
      lane: this.lanes[lane],
      frames,
      cause: causes[cause],
      object: objects[object],
      siteIndex: site,
      site: names[frames[site]] ?? "",
    };
  }

  /** @param {number} slice */
  laneOf(slice) {
    return this.describe(this.context[slice]).lane;
  }
}
