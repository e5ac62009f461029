// The page that `ebprof flame` and `ebprof diff` write.

import { banner } from "./chrome.js";
import { embeddedData } from "./dom.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer(embeddedData());
document.body.append(
  banner(viewer.scene.data.title, () => viewer.draw()),
  viewer.element,
);
viewer.draw();
viewer.focus();
