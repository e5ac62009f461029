// The page that `ebprof flame` and `ebprof diff` write.

import { acceptKeys, banner } from "./chrome.js";
import { embeddedData } from "./dom.js";
import { Viewer } from "./viewer.js";

/** @type {import("./types.js").FlameData} */
const flameData = embeddedData();
const { title, icicle, reverse, byReason } = flameData;
const viewer = new Viewer({ defaults: { icicle, reverse, color: byReason ? "reason" : "code" } });

document.body.append(
  banner(title, () => viewer.draw()),
  viewer.element,
);
viewer.load(flameData);
viewer.focus();
acceptKeys();
