// One thing that the page asks the server for. Only the answer to the latest question is shown.

export const NO_ANSWER = "ebprof serve does not answer. Is it still running?";

/**
 * A browser refuses to fetch a relative address if the page's own holds a password.
 * @param {string} path
 */
export function serverAddress(path) {
  return new URL(path, location.origin + location.pathname);
}

export class Question {
  /**
   * @param {string} path
   * @param {(answer: any) => void} show
   * @param {(message: string) => void} fail
   */
  constructor(path, show, fail) {
    this.path = path;
    this.show = show;
    this.fail = fail;
    /** @type {string | null} */
    this.asked = null;
    /** @type {AbortController | null} Set until the answer has come. */
    this.pending = null;
    this.done = Promise.resolve();
    this.tookMs = 0;
  }

  /**
   * @param {URLSearchParams} query
   * @returns {boolean} Whether it is a new question.
   */
  ask(query) {
    if (String(query) === this.asked) return false;
    this.forget();
    this.asked = String(query);
    this.pending = new AbortController();
    this.done = this.wait(this.pending.signal);
    return true;
  }

  /** Drops the answer that is on its way, and lets the same be asked again. */
  forget() {
    this.pending?.abort();
    this.pending = this.asked = null;
  }

  /** For when the server is known not to answer. */
  giveUp() {
    if (!this.pending) return;
    this.forget();
    this.fail(NO_ANSWER);
  }

  /** @param {AbortSignal} signal */
  async wait(signal) {
    const start = performance.now();
    let response, answer;

    try {
      response = await fetch(serverAddress(`${this.path}?${this.asked}`), { signal });
      answer = await (response.ok ? response.json() : response.text());
    } catch {
      if (!signal.aborted) this.giveUp();
      return;
    }
    if (signal.aborted) return;
    this.pending = null;
    this.tookMs = performance.now() - start;
    if (response.ok) this.show(answer);
    else this.fail(answer.trim());
  }
}
