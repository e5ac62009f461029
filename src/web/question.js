// One thing that the page asks the server for. Only the answer to the latest question is shown.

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
    this.pending = new AbortController();
  }

  /**
   * @param {URLSearchParams} query
   * @returns {boolean} Whether it is a new question.
   */
  ask(query) {
    if (String(query) === this.asked) return false;
    this.asked = String(query);
    this.pending.abort();
    this.pending = new AbortController();
    this.wait(this.pending.signal);
    return true;
  }

  /** @param {AbortSignal} signal */
  async wait(signal) {
    // A browser refuses to fetch a relative address if the page's own holds a password.
    const address = new URL(`${this.path}?${this.asked}`, location.origin + location.pathname);
    try {
      const response = await fetch(address, { signal });
      if (response.ok) this.show(await response.json());
      else this.fail(await response.text());
    } catch (error) {
      if (!signal.aborted) this.fail(`Cannot get an answer from ebprof serve: ${error}`);
    }
  }
}
