// Where each branch goes. The work depends on how much fits the picture, not on the size of the profile.

/** @typedef {import("./branch.js").Branch} Branch */
/** @typedef {import("./branch.js").Side} Side */

/**
 * @typedef {object} Box
 * @property {Branch} branch
 * @property {number} x
 * @property {number} width
 * @property {number} before
 * @property {number} after
 * @property {Branch[] | null} crowd Set where one box stands for neighbours that are each too thin to draw.
 */

const THINNEST_CROWD = 0.25;
const LABEL_PADDING = 5;
const SHORTEST_LABEL = 3;
const FIRST_WIDE_CHARACTER = 0x1100;

/**
 * @param {Branch} branch
 * @param {number} x
 * @param {number} width
 * @returns {Box}
 */
function boxOf(branch, x, width) {
  return { branch, x, width, before: branch.before, after: branch.after, crowd: null };
}

/**
 * @param {Box} parent
 * @param {Side} side
 * @param {number} thinnest
 * @param {Box[]} row
 */
function placeChildren(parent, side, thinnest, row) {
  const { children } = parent.branch;
  const together = children.reduce((sum, child) => sum + child[side], 0);
  // One stack of a recursive function has several callers, so together they can outweigh it.
  const scale = parent.width / Math.max(parent.branch[side], together);
  let { x } = parent;

  for (let next = 0; next < children.length;) {
    const first = next;
    const box = boxOf(children[next++], x, children[first][side] * scale);
    const isThin = box.width < thinnest;

    for (; isThin && next < children.length && children[next][side] * scale < thinnest; next++) {
      box.width += children[next][side] * scale;
      box.before += children[next].before;
      box.after += children[next].after;
    }
    if (next - first > 1) box.crowd = children.slice(first, next);
    if (box.width >= THINNEST_CROWD) row.push(box);
    x += box.width;
  }
}

/**
 * Rows from the root outwards. The zoomed branch and its ancestors take the whole width.
 * @param {Branch} zoomed
 * @param {Side} side
 * @param {{width: number, thinnest: number, maxRows: number}} room
 */
export function layOut(zoomed, side, { width, thinnest, maxRows }) {
  const rows = zoomed.lineage().map((branch) => [boxOf(branch, 0, width)]);

  while (zoomed[side] > 0 && rows.length < maxRows) {
    /** @type {Box[]} */
    const row = [];
    for (const box of rows[rows.length - 1]) {
      if (!box.crowd && box.width >= thinnest) placeChildren(box, side, thinnest, row);
    }
    if (row.length === 0) break;
    rows.push(row);
  }
  return rows;
}

/**
 * Where an arrow key leads. Away from the root, that is the widest box.
 * @param {Box[][]} rows
 * @param {Box} from
 * @param {string} key
 * @param {boolean} downward
 */
export function boxBeside(rows, from, key, downward) {
  const { depth, parent } = from.branch;
  if (key === "ArrowLeft" || key === "ArrowRight") {
    const row = rows[depth];
    return row[row.findIndex((box) => box.branch === from.branch) + (key === "ArrowLeft" ? -1 : 1)] ?? from;
  }
  if (key !== (downward ? "ArrowDown" : "ArrowUp"))
    return rows[depth - 1]?.find((box) => box.branch === parent) ?? from;

  const children = rows[depth + 1]?.filter((box) => box.branch.parent === from.branch);
  return children?.sort((a, b) => b.width - a.width)[0] ?? from;
}

/**
 * Cuts text to a number of monospaced columns.
 * @param {string} text
 * @param {number} columns
 */
export function fit(text, columns) {
  let used = 0;
  let length = 0;
  let lengthWithEllipsis = 0;

  for (const character of text) {
    used += character.charCodeAt(0) >= FIRST_WIDE_CHARACTER ? 2 : 1;
    if (used > columns) return columns < SHORTEST_LABEL ? "" : `${text.slice(0, lengthWithEllipsis)}…`;
    length += character.length;
    if (used < columns) lengthWithEllipsis = length;
  }
  return text;
}

/**
 * What is written in a box: the name, and at the far end a figure if both fit.
 * @param {Box} box
 * @param {number} columnWidth
 * @param {(box: Box) => {name: string, figure: string}} caption
 */
export function label(box, columnWidth, caption) {
  const columns = Math.floor((box.width - 2 * LABEL_PADDING) / columnWidth);
  if (columns < 1) return null;

  const { name, figure } = caption(box);
  const roomy = fit(name, columns - figure.length - 2) === name;
  return {
    name: fit(name, columns),
    nameX: box.x + LABEL_PADDING,
    figure: roomy ? figure : "",
    figureX: box.x + box.width - LABEL_PADDING,
  };
}

/**
 * The gap that parts a box from the next; a thin box cannot spare a whole pixel.
 * @param {Box} box
 */
export function gapAfter(box) {
  return Math.min(1, box.width / 4);
}
