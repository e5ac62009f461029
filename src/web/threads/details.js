// One slice in words: when and why, its stack, and who woke it.

import { currentTheme, factList } from "../chrome.js";
import { html, swatch } from "../dom.js";
import { formatDuration } from "../format.js";
import { formatClock } from "../moment.js";
import { withoutSuffix } from "../search.js";
import { SLICE, SLICE_FLAG } from "./slices.js";

/** @typedef {import("./slices.js").Lane} Lane */
/** @typedef {import("./slices.js").Slices} Slices */

/** @param {Lane} lane */
export function laneName({ name, tid, group }) {
  if (tid === 0) return name;
  return name === group.name ? `${name} ${tid}` : `${group.name} · ${name} ${tid}`;
}

/**
 * @param {Slices} slices
 * @param {number} slice
 */
export function sliceHeading(slices, slice) {
  const { cause } = slices.describe(slices.context[slice]);
  const isCut = slices.code[slice] & (SLICE_FLAG.isUnfinished | SLICE_FLAG.startIsUnknown);
  const about = slices.code[slice] & SLICE_FLAG.isInferred ? "about " : "";
  const length = (isCut ? "at least " : about) + formatDuration(slices.end[slice] - slices.start[slice]);
  const text = slices.type(slice) === SLICE.sample ? "One sample on the CPU" : `${cause.label}, ${length}`;
  return html("b", {}, swatch(cause[currentTheme()]), text);
}

/**
 * @param {Slices} slices
 * @param {number} slice
 */
export function sliceFacts(slices, slice) {
  const { lane, site, object } = slices.describe(slices.context[slice]);
  const [code, start, end] = [slices.code[slice], slices.start[slice], slices.end[slice]];
  const isQueued = slice + 1 < lane.end && slices.type(slice + 1) === SLICE.queue && slices.start[slice + 1] === end;
  const time = `${code & SLICE_FLAG.startIsUnknown ? "before " : ""}${formatClock(start / 1000)}`;
  const rows = [
    ["Thread", laneName(lane)],
    [slices.type(slice) === SLICE.sample ? "At" : "From", `${time} UTC`],
    ["In", withoutSuffix(site)],
    ["On", object],
    ["Woken by", slices.waker[slice] < 0 ? "" : laneName(slices.describe(slices.waker[slice]).lane)],
    ["Then on the run queue", isQueued ? formatDuration(slices.weight[slice + 1]) : ""],
    ["Sampled, and stands for", slices.type(slice) > SLICE.run ? formatDuration(slices.weight[slice]) : ""],
    ["Its end", code & SLICE_FLAG.isUnfinished ? "is later than what was read" : ""],
  ];
  return factList(rows.filter(([, value]) => value).map(([label, value]) => ({ label, value, warning: false })));
}

/**
 * Innermost frame first, with the application's own in bold.
 * @param {Slices} slices
 * @param {number} context
 * @param {string} title
 */
export function stackList(slices, context, title) {
  const { names, colors, tones } = slices.data;
  const { frames, siteIndex } = slices.describe(context);
  const items = frames.map((name, index) => {
    const color = tones[colors[2 * name]][currentTheme()][Number(colors[2 * name + 1])];
    return html(
      "li",
      { class: index === siteIndex ? "site" : "", title: names[name] },
      swatch(color),
      withoutSuffix(names[name]),
    );
  });
  const list =
    items.length > 0
      ? html("ol", { tabindex: 0 }, ...items.reverse())
      : html("p", { class: "remark" }, "Not recorded.");
  return html("section", { class: "stack" }, html("h2", {}, title), list);
}
