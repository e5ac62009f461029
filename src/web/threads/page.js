// The page that `ebprof threads` writes.

import { acceptKeys, banner } from "../chrome.js";
import { embeddedData } from "../dom.js";
import { Threads } from "./threads.js";

/** @type {import("../types.js").ThreadsData} */
const threadsData = embeddedData();
const threads = new Threads();

document.body.append(
  banner(threadsData.title, () => threads.draw()),
  threads.element,
);
threads.load(threadsData);
threads.lanes.element.focus();
acceptKeys();
