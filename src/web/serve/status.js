// Keeps asking the server what the directory holds, and says whether windows are still coming.

import { html } from "../dom.js";
import { DAY_MS, formatTime } from "../moment.js";
import { NO_ANSWER, serverAddress } from "./question.js";

/** @typedef {import("../types.js").Summary} Summary */

const POLL_MS = 1000;
/** The directories of many hosts take long to look through, and are asked about less often. */
const POLLING_SHARE = 0.1;
const LONGEST_POLL_MS = 10000;
const POLL_TIMEOUT_MS = 4000;
const LONGEST_TIMEOUT_MS = 30000;
/** Windows have stopped once this many of them, and some time to write one, are overdue. */
const OVERDUE_WINDOWS = 2;
const WRITING_MS = 15000;
/** While a daemon is there, short windows may only have been cut on request. */
const USUAL_WINDOW_MS = 60000;
/** @type {[number, string][]} */
const AGE_UNITS = [
  [DAY_MS, "days"],
  [3600000, "h"],
  [60000, "min"],
];

/**
 * @param {Summary} summary
 * @param {boolean} isCopied Whether windows have been seen to come without a daemon, as from other hosts.
 */
function judge({ end, now, windowLength, hasDaemon }, isCopied) {
  if (!end && hasDaemon)
    return { state: "waiting", text: "ebprofd is recording; its first window is not finished yet" };
  if (!end) return { state: "stopped", text: "No windows, and no ebprofd writes to this directory" };

  const age = Math.max(0, now - end);
  const [size, unit] = AGE_UNITS.find(([ms]) => age >= 2 * ms) ?? [1000, "s"];
  const ago = `${Math.floor(age / size)} ${unit} ago`;
  const last = `the last window ended ${ago}, at ${formatTime(end).replace("T", " ").replace("Z", " UTC")}`;
  const isRecent = age <= OVERDUE_WINDOWS * Math.max(windowLength, USUAL_WINDOW_MS) + WRITING_MS;
  if (isRecent && (hasDaemon || isCopied)) return { state: "live", text: `Live: the last window ended ${ago}` };
  if (hasDaemon) return { state: "stopped", text: `ebprofd is there, but windows have stopped: ${last}` };
  return { state: "stopped", text: `Not recording here: ${last}` };
}

export class Status {
  /**
   * @param {(summary: Summary, verdict: {state: string, text: string}) => void} update
   * @param {(message: string) => void} fail
   */
  constructor(update, fail) {
    this.update = update;
    this.fail = fail;
    this.element = html("span", { id: "status" });
    /** @type {Summary | null} */
    this.last = null;
    this.isCopied = false;
    this.timeoutMs = POLL_TIMEOUT_MS;
    this.poll();
  }

  /**
   * @param {string} state
   * @param {string} text
   */
  tell(state, text) {
    this.element.className = state;
    this.element.textContent = text;
  }

  /** @returns {Promise<Summary | string>} */
  async fetchSummary() {
    try {
      const response = await fetch(serverAddress("api/summary"), { signal: AbortSignal.timeout(this.timeoutMs) });
      return response.ok ? await response.json() : (await response.text()).trim();
    } catch {
      return NO_ANSWER;
    }
  }

  async poll() {
    const isWanted = !document.hidden || !this.element.textContent;
    const start = performance.now();
    const answer = isWanted && (await this.fetchSummary());
    const pauseMs = typeof answer === "string" ? 0 : (performance.now() - start) / POLLING_SHARE;

    // A server that is only slow must get the time to answer.
    this.timeoutMs = Math.max(POLL_TIMEOUT_MS, Math.min(LONGEST_TIMEOUT_MS, 2 * (performance.now() - start)));
    setTimeout(() => this.poll(), Math.max(POLL_MS, Math.min(LONGEST_POLL_MS, pauseMs)));
    if (typeof answer === "string") {
      this.tell("failed", answer);
      this.fail(answer);
    } else if (answer) {
      const { last } = this;
      this.isCopied = !answer.hasDaemon && (this.isCopied || (last?.hasDaemon === false && answer.end > last.end));
      this.last = answer;
      const verdict = judge(answer, this.isCopied);
      this.tell(verdict.state, verdict.text);
      this.update(answer, verdict);
    }
  }
}
