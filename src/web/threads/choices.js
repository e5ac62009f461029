// From a link to the rows of the lanes, and to what is selected in them.

import { withoutSuffix } from "../search.js";
import { SLICE } from "./slices.js";

/** @typedef {import("./lanes.js").Row} Row */
/** @typedef {import("./slices.js").Group} Group */
/** @typedef {import("./slices.js").Lane} Lane */
/** @typedef {import("./slices.js").Slices} Slices */

/**
 * It stays the same when the lanes are loaded again.
 * @param {string} type
 * @param {Group | null} group
 */
export function rowKey(type, group) {
  return [type, group?.host, group?.pid].join();
}

/**
 * @param {Group[]} groups
 * @param {string} search Part of a name, or a PID or TID. What it finds is shown even if it is idle.
 * @param {Set<string>} toggled The rows that are not as they were at first: processes open, and idle threads folded.
 * @param {Lane[]} needed These are shown in any case.
 */
export function makeRows(groups, search, toggled, needed) {
  /** @type {Row[]} */
  const rows = [];
  /** @type {Group[]} */
  const idleGroups = [];
  const text = search.trim().toLowerCase();
  /** @type {(name: string, id: number) => boolean} */
  const isFound = (name, id) => name.toLowerCase().includes(text) || String(id) === text;
  /** @param {Lane} lane */
  const isPlain = (lane) =>
    needed.includes(lane) ||
    (text
      ? isFound(lane.name, lane.tid) || isFound(`${lane.group.name} ${lane.group.host}`, lane.group.pid)
      : !lane.isIdle);
  /** @param {Lane[]} lanes */
  const addThreads = (lanes) => {
    for (const lane of lanes) rows.push({ type: "thread", group: lane.group, lanes: [lane], isOpen: false });
  };
  /** @type {(group: Group, plain: Lane[], idle: Lane[]) => void} */
  const addGroup = (group, plain, idle) => {
    const isOpen = !toggled.has(rowKey("process", group));
    const showsIdle = toggled.has(rowKey("idle", group));

    // A process with one thread needs no heading.
    if (group.lanes.length === 1) return addThreads(group.lanes);
    rows.push({ type: "process", group, lanes: [...plain, ...idle], isOpen });
    addThreads(isOpen ? plain : plain.filter((lane) => needed.includes(lane)));
    if (isOpen && idle.length > 0) rows.push({ type: "idle", group, lanes: idle, isOpen: showsIdle });
    if (isOpen && showsIdle) addThreads(idle);
  };

  for (const group of groups) {
    const plain = group.lanes.filter(isPlain);
    if (plain.length > 0) addGroup(group, plain, text ? [] : group.lanes.filter((lane) => !isPlain(lane)));
    else if (!text) idleGroups.push(group);
  }
  if (idleGroups.length > 0) {
    const isOpen = toggled.has(rowKey("idle", null)) !== (rows.length === 0);
    rows.push({ type: "idle", group: null, lanes: idleGroups.flatMap((group) => group.lanes), isOpen });
    if (isOpen) for (const group of idleGroups) addGroup(group, group.lanes, []);
  }
  return rows;
}

/**
 * The slice with the highest score in any of the lanes, or -1.
 * @param {Slices} slices
 * @param {Lane[]} lanes
 * @param {number[]} times
 * @param {(slice: number) => number} score
 */
function bestOfLanes(slices, lanes, [from, to], score) {
  const candidates = lanes.map((lane) => slices.best(lane, from, to, score)).filter((slice) => slice >= 0);
  return candidates.reduce((best, slice) => (best < 0 || score(slice) > score(best) ? slice : best), -1);
}

/**
 * @param {Slices} slices
 * @param {string} key A TID, a start and a length. The slice that is nearest to them is taken.
 */
function findWait(slices, key) {
  const [tid, start, length] = key.split(",").map(Number);
  const lanes = slices.lanes.filter((lane) => lane.tid === tid);
  /** @param {number} slice */
  const distance = (slice) => Math.abs(slices.start[slice] - start) + Math.abs(slices.end[slice] - start - length);
  return bestOfLanes(slices, lanes, [start, start + length + 1], (slice) => 1 / (1 + distance(slice)));
}

/**
 * The longest slice of a finding; failing that, of its process and reason.
 * @param {Slices} slices
 * @param {string} key Its process, reason and site, one a line.
 */
function findLongest(slices, key) {
  const [process, reason, site] = key.split("\n");
  const { causes, start, end } = slices.data;
  const lanes = slices.lanes.filter((lane) => !process || lane.group.name === process);
  const cause = causes.findIndex(({ name }) => name === (reason || "other"));
  /** @type {Map<number, boolean>} */
  const isAtSite = new Map();

  return bestOfLanes(slices, lanes, [start, end], (slice) => {
    const context = slices.context[slice];
    if (slices.cause[slice] !== cause) return 0;
    if (!isAtSite.has(context)) isAtSite.set(context, withoutSuffix(slices.describe(context).site) === site);
    const length = slices.type(slice) > SLICE.run ? 1 : 1 + slices.weight[slice];
    return isAtSite.get(context) ? length : 1 - 1 / (1 + length);
  });
}

/**
 * @param {Slices} slices
 * @param {URLSearchParams} link
 * @returns {{selected: number, marquee: import("./lanes.js").Marquee | null}}
 */
export function readSelection(slices, link) {
  const [wait, seek] = [link.get("wait"), link.get("seek")];
  const [from, to, ...tids] = link.get("span")?.split(",").map(Number) ?? [];
  const wanted = new Set(tids);

  if (from < to) {
    const lanes = slices.lanes.filter((lane) =>
      wanted.size === 0 ? !lane.isIdle : lane.first < lane.end && wanted.has(lane.tid),
    );
    return { selected: -1, marquee: { from, to, lanes: new Set(lanes) } };
  }
  return { selected: wait ? findWait(slices, wait) : seek ? findLongest(slices, seek) : -1, marquee: null };
}
