// The flame graph of some lanes between two times, made from their slices.

import { formatCount, formatDuration } from "../format.js";
import { formatSpan } from "../moment.js";
import { SLICE } from "./slices.js";

/** @typedef {import("./slices.js").Lane} Lane */
/** @typedef {import("./slices.js").Slices} Slices */

/** The colour of the frames for processes and threads; see FlameData.colors. */
const GROUP_COLOR = "g0";

/**
 * @param {number[]} one
 * @param {number[]} other
 */
function countShared(one, other) {
  let count = 0;
  while (count < one.length && one[count] === other[count]) count++;
  return count;
}

/**
 * @param {Slices} slices
 * @param {Lane[]} lanes
 * @param {number} from
 * @param {number} to
 */
function weighContexts(slices, lanes, from, to) {
  /** @type {Map<number, number>} */
  const weights = new Map();
  let sampled = 0;

  for (const lane of lanes) {
    const [first, end] = slices.around(lane, from, to);
    for (let slice = first; slice < end; slice++) {
      // The time of a run is in its samples.
      const weight = slices.type(slice) === SLICE.run ? 0 : slices.weightIn(slice, from, to);
      if (weight > 0) weights.set(slices.context[slice], (weights.get(slices.context[slice]) ?? 0) + weight);
      if (slices.type(slice) > SLICE.run) sampled += weight;
    }
  }
  return { weights, sampled };
}

/**
 * @param {Slices} slices
 * @param {Lane[]} lanes
 * @param {number} from
 * @param {number} to
 * @returns {import("../types.js").FlameData | string} Or why there is none.
 */
export function spanFlame(slices, lanes, from, to) {
  const { data } = slices;
  const { weights, sampled } = weighContexts(slices, lanes, from, to);
  /** @type {Map<string, string>} */
  const colors = new Map();
  if (weights.size === 0) return "No wait and no sample lies in this span.";

  const found = Array.from(weights, ([context, weight]) => {
    const { lane, frames, cause } = slices.describe(context);
    for (const root of [lane.group.name, lane.name]) if (!colors.has(root)) colors.set(root, GROUP_COLOR);
    for (const name of frames) colors.set(data.names[name], data.colors.slice(2 * name, 2 * name + 2));
    return { path: [lane.group.name, lane.name, ...frames.map((name) => data.names[name])], weight, cause };
  });
  const names = [...colors.keys()].sort();
  const numbers = new Map(names.map((name, index) => [name, index + 1]));
  const sorted = found
    .map((stack) => ({ ...stack, path: stack.path.map((name) => numbers.get(name) ?? 0) }))
    .sort((a, b) => {
      const shared = countShared(a.path, b.path);
      return (a.path[shared] ?? 0) - (b.path[shared] ?? 0);
    });
  let [frameCount, total] = [1, 0];
  const stacks = sorted.flatMap(({ path, weight, cause }, index) => {
    const shared = countShared(path, sorted[index - 1]?.path ?? []);
    frameCount += path.length - shared;
    total += weight;
    return [shared, path.length - shared, ...path.slice(shared), weight, data.causes.indexOf(cause)];
  });
  const isThinned = data.coverage.some((part) => part.threshold > 0 && part.start < to && part.end > from);
  const facts = [
    ["Total", formatDuration(total)],
    ["Span", `${formatDuration(to - from)}, ${formatSpan({ start: from / 1000, end: to / 1000 })}`],
    ["Threads", lanes.length === 1 ? `${lanes[0].name} ${lanes[0].tid}` : formatCount(lanes.length)],
    ...(sampled > 0 ? [["Estimated from samples", formatDuration(sampled)]] : []),
    ...(isThinned ? [["Left out", "all but the longest stalls, in a part of this span"]] : []),
  ];

  return {
    ...data,
    facts: facts.map(([label, value]) => ({ label, value, warning: label === "Left out" })),
    scales: null,
    icicle: false,
    reverse: false,
    byReason: true,
    wakers: null,
    names: ["all", ...names],
    colors: GROUP_COLOR + names.map((name) => colors.get(name)).join(""),
    frameCount,
    stacks,
  };
}
