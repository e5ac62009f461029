// What surrounds the frames of the SVG: its heading, buttons and legend, laid out for the width at hand.

import { svg } from "./dom.js";
import { fit } from "./layout.js";

/** @typedef {{id: string, text: string, on: boolean, act: () => void}} SvgButton */

/** In pixels, as in flame_svg.c. */
export const SVG_MARGIN = 20;
const SVG_TITLE = { indent: 30, baseline: 35, characterWidth: 10.5 };
const SVG_FACT = { top: 62, height: 38, drop: 16, characterWidth: 6.7, labelCharacterWidth: 7.5, gap: 26 };
const SVG_LEGEND = { height: 20, swatch: 16, characterWidth: 6.3, gap: 18 };
const SVG_BUTTON = { height: 24, padding: 10, characterWidth: 6.2, gap: 6 };

/**
 * Sets things side by side, wrapping into rows.
 * @param {{width: number, parts: SVGElement[]}[]} items
 * @param {{width: number, gap: number, rowHeight: number}} room
 */
function flow(items, { width, gap, rowHeight }) {
  let [x, y] = [0, 0];
  const nodes = items.map((item) => {
    if (x > 0 && x + item.width > width) [x, y] = [0, y + rowHeight];
    const node = svg("g", { transform: `translate(${SVG_MARGIN + x} ${y})` }, ...item.parts);
    x += item.width + gap;
    return node;
  });
  return { nodes, height: y + rowHeight };
}

/**
 * @param {string} title
 * @param {import("./types.js").Fact[]} facts
 * @param {number} width
 */
export function drawHeading(title, facts, width) {
  const items = facts.map(({ label, value, warning }) => ({
    width: Math.max(value.length * SVG_FACT.characterWidth, label.length * SVG_FACT.labelCharacterWidth),
    parts: [
      svg("text", { y: SVG_FACT.top, class: "label" }, label),
      svg(
        "text",
        { y: SVG_FACT.top + SVG_FACT.drop, class: warning ? "warning" : "" },
        fit(value, Math.floor(width / SVG_FACT.characterWidth)),
        svg("title", {}, value),
      ),
    ],
  }));
  const { nodes, height } = flow(items, { width, gap: SVG_FACT.gap, rowHeight: SVG_FACT.height });
  const fitted = fit(title, Math.floor((width - SVG_TITLE.indent) / SVG_TITLE.characterWidth));
  const heading = svg("text", { x: SVG_MARGIN + SVG_TITLE.indent, y: SVG_TITLE.baseline, class: "title" }, fitted);
  return { nodes: [heading, ...nodes], height: SVG_FACT.top + height };
}

/**
 * @param {{label: string, color: string}[]} entries
 * @param {number} width
 */
export function drawLegend(entries, width) {
  const items = entries.map(({ label, color }) => ({
    width: SVG_LEGEND.swatch + label.length * SVG_LEGEND.characterWidth,
    parts: [
      svg("rect", { y: -9, width: 10, height: 10, rx: 3, fill: color }),
      svg("text", { x: SVG_LEGEND.swatch }, label),
    ],
  }));
  return flow(items, { width, gap: SVG_LEGEND.gap, rowHeight: SVG_LEGEND.height });
}

/**
 * @param {SvgButton[]} buttons
 * @param {number} room
 */
export function drawButtons(buttons, room) {
  const { height, padding, characterWidth, gap } = SVG_BUTTON;
  const items = buttons.map(({ id, text, on, act }) => {
    const width = text.length * characterWidth + 2 * padding;
    const button = svg(
      "g",
      { id, class: on ? "button on" : "button", role: "button", tabindex: 0, "aria-pressed": String(on) },
      svg("rect", { width, height, rx: 6 }),
      svg("text", { x: width / 2, y: height / 2 + 4 }, text),
    );
    button.addEventListener("click", act);
    return { width, parts: [button] };
  });
  return flow(items, { width: room, gap, rowHeight: height + gap });
}
