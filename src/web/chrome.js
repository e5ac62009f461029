// What surrounds the picture on every page: the heading, the facts, the theme and small controls.

import { html, swatch } from "./dom.js";

/** @typedef {import("./types.js").Fact} Fact */

const COPIED_NOTICE_MS = 1500;
const TOOLTIP_DISTANCE = 14;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let readySince = Infinity;

/** The view lives after the # of the address, so that a link keeps it. */
export function readLink() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * @param {Record<string, string>} changes An empty value removes its key.
 * @param {boolean} isStep Whether Back should undo it.
 */
export function writeLink(changes, isStep) {
  const link = readLink();
  for (const [key, value] of Object.entries(changes)) {
    if (value) link.set(key, value);
    else link.delete(key);
  }
  if (String(link) === String(readLink())) return;
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", `#${link}`);
  } catch {
    // The history is closed to a page embedded by srcdoc, and in Safari to one that changes it often.
    location.hash = String(link);
  }
}

/** @returns {"light" | "dark"} */
export function currentTheme() {
  const chosen = readLink().get("theme");
  if (chosen === "light" || chosen === "dark") return chosen;
  return prefersDark.matches ? "dark" : "light";
}

/**
 * @param {string} text
 * @param {string} hint
 * @param {() => void} act
 */
export function button(text, hint, act) {
  const node = html("button", { type: "button", title: hint }, text);
  node.addEventListener("click", act);
  return node;
}

/**
 * A button that stays pressed.
 * @param {string} id
 * @param {string} text
 * @param {string} hint
 * @param {(pressed: boolean) => void} act
 */
export function toggleButton(id, text, hint, act) {
  const node = button(text, hint, () => act(!isPressed(node)));
  node.id = id;
  return node;
}

/** @param {Element} node */
function isPressed(node) {
  return node.getAttribute("aria-pressed") === "true";
}

/**
 * @param {Element} node
 * @param {boolean} pressed
 */
export function setPressed(node, pressed) {
  node.setAttribute("aria-pressed", String(pressed));
}

/** @param {{label: string, color: string}[]} entries */
export function legendItems(entries) {
  return entries.map(({ label, color }) => html("span", {}, swatch(color), label));
}

/**
 * A list of keys, which a click closes.
 * @param {string[][]} rows
 */
export function keyHelp(rows) {
  const list = html("dl", {}, ...rows.flatMap(([keys, text]) => [html("dt", {}, keys), html("dd", {}, text)]));
  const dialog = html("dialog", {}, list);
  dialog.addEventListener("click", () => dialog.close());
  return dialog;
}

/**
 * @param {string} text
 * @param {() => string} content
 */
export function copyButton(text, content) {
  const node = button(text, "", async () => {
    try {
      await navigator.clipboard.writeText(content());
      node.textContent = "Copied";
      setTimeout(() => (node.textContent = text), COPIED_NOTICE_MS);
    } catch {
      prompt("Copy this:", content());
    }
  });
  return node;
}

/**
 * Whether a key was pressed before there was anything to work on. It may be a letter of a search.
 * @param {KeyboardEvent} event
 */
export function isLoading(event) {
  return (
    event.timeStamp < readySince ||
    document.querySelector(".viewer:not([hidden]):is([aria-busy=true], :has(> .showing-notice))") !== null
  );
}

/** Call when the page has first been drawn. */
export function acceptKeys() {
  readySince = performance.now();
  // A page opens with the focus in its picture, and a ring around that helps only those who use keys.
  window.addEventListener("keydown", () => document.body.classList.add("keyed"), { capture: true });
}

/**
 * Whether a key was meant for a field or for the browser.
 * @param {KeyboardEvent} event
 */
export function isNotShortcut(event) {
  const inField = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  return inField || event.ctrlKey || event.metaKey || event.altKey;
}

/**
 * The top of a page. It keeps the theme, and calls back when that changes.
 * @param {string} title
 * @param {() => void} redraw
 * @param {HTMLElement[]} controls
 */
export function banner(title, redraw, ...controls) {
  const apply = () => (document.documentElement.dataset.theme = currentTheme());
  const refresh = () => {
    apply();
    redraw();
  };
  const toggle = () => {
    writeLink({ theme: currentTheme() === "dark" ? "light" : "dark" }, false);
    refresh();
  };
  const theme = button("Theme", "Light or dark (d)", toggle);

  theme.id = "theme";
  apply();
  prefersDark.addEventListener("change", refresh);
  window.addEventListener("popstate", refresh);
  window.addEventListener("keydown", (event) => {
    if (event.key === "d" && !isNotShortcut(event) && !isLoading(event)) toggle();
  });
  const actions = html(
    "div",
    { class: "actions" },
    copyButton("Copy link", () => location.href),
    theme,
  );
  return html(
    "header",
    {},
    html("span", { class: "mark" }, html("i"), html("i"), html("i")),
    html("h1", {}, title),
    ...controls,
    actions,
  );
}

/** @param {Fact[]} facts */
export function factList(facts) {
  const items = facts.map(({ label, value, warning }) =>
    html("div", warning ? { class: "warning" } : {}, html("dt", {}, label), html("dd", {}, value)),
  );
  return html("dl", { class: "facts" }, ...items);
}

/**
 * Puts a tooltip beside the pointer, on the side where it fits.
 * @param {HTMLElement} tooltip
 * @param {MouseEvent} pointer
 */
export function placeTooltip(tooltip, { clientX: x, clientY: y }) {
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = x + TOOLTIP_DISTANCE + width < innerWidth ? x + TOOLTIP_DISTANCE : x - TOOLTIP_DISTANCE - width;
  const top = y + TOOLTIP_DISTANCE + height < innerHeight ? y + TOOLTIP_DISTANCE : y - TOOLTIP_DISTANCE - height;
  tooltip.style.transform = `translate(${Math.max(0, left)}px, ${Math.max(0, top)}px)`;
}
