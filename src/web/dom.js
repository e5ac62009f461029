// Building elements. Names from a profile only ever become text nodes, never markup.

/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Leaves a canvas empty, of this size, and drawn on in CSS pixels.
 * @param {CanvasRenderingContext2D} context
 * @param {number} width
 * @param {number} height
 */
export function clearCanvas(context, width, height) {
  const { canvas } = context;
  const [columns, rows] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  // Setting a size allocates the pixels anew, even if it is the same.
  if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
  else context.reset();
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  context.scale(devicePixelRatio, devicePixelRatio);
}

/** @param {string} color */
export function swatch(color) {
  const dot = html("i", { class: "swatch" });
  dot.style.background = color;
  return dot;
}

/** @param {string} id */
export function byId(id) {
  const node = document.getElementById(id);
  if (!node) throw new Error(`no element #${id}`);
  return node;
}

/** What ebprof embedded. It comes in pieces, because XML parsers refuse very long text. */
export function embeddedData() {
  return JSON.parse(Array.from(document.querySelectorAll(".data"), (piece) => piece.textContent).join(""));
}
