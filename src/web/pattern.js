// Regular expressions that take time in proportion to the text. The browser's own backtrack, so a search such as
// `(\w+)+Command` would hang the tab. A pattern becomes a graph of steps, and all ways through it are tried at once.

/**
 * @typedef {object} Step
 * @property {RegExp} [takes] The one character that it consumes.
 * @property {string} [needs] Where it must stand: ^, $, \b or \B.
 * @property {number[]} next None at the end of the pattern.
 */

/** @typedef {(next: number) => number} Piece Adds its steps in front of `next`, and returns the first. */

/**
 * @typedef {object} Progress The steps that some text leads to, and where each further character leads from there.
 * @property {number[]} steps
 * @property {string} last A character like the last one; empty at the start.
 * @property {(Progress | true)[]} after By character code; true for a match.
 * @property {boolean} [matchesAtEnd]
 */

const MOST_STEPS = 2000;
const MOST_PROGRESSES = 20000;
const MOST_STEPS_TAKEN = 4000000;
const PATTERN_TOKEN =
  /\((?:\?<?[=!]|\?<[^>]*>|\?:)?|\[(?:\\.|[^\]\\])*\]|\\(?:x[\da-f]{2}|u[\da-f]{4}|.)|\{\d+,?\d*\}|./gis;

/**
 * @param {string | undefined} token
 * @returns {number[] | undefined} The least and the most.
 */
function repeatCounts(token) {
  const [, least, comma, most] = /^\{(\d+)(,?)(\d*)\}$/.exec(token ?? "") ?? [];
  if (least) return [Number(least), comma ? Number(most || Infinity) : Number(least)];
  return { "*": [0, Infinity], "+": [1, Infinity], "?": [0, 1] }[token ?? ""];
}

export class Pattern {
  /**
   * Throws a SyntaxError, as test() may.
   * @param {string} source
   * @param {string} flags
   */
  constructor(source, flags) {
    // Only to have the syntax checked.
    RegExp(source, flags);
    this.flags = flags;
    this.tokens = Array.from(source.match(PATTERN_TOKEN) ?? []).reverse();
    /** @type {Step[]} */
    this.steps = [{ next: [] }];
    this.first = this.parseChoice()(0);
    this.isAnchored = this.needsStart();
    /** @type {Map<string, Progress>} */
    this.progresses = new Map();
    this.stepsTaken = 0;
    this.start = this.progress([], "");
  }

  /** @param {Step} step */
  add(step) {
    if (this.steps.length === MOST_STEPS) throw new SyntaxError("it is too long");
    return this.steps.push(step) - 1;
  }

  /** @returns {Piece} */
  parseChoice() {
    /** @type {Piece[][]} */
    const choices = [[]];
    for (let token; (token = this.tokens.pop()) && token !== ")";) {
      if (token === "|") choices.push([]);
      else choices[choices.length - 1].push(this.parseRepeat(this.parseAtom(token)));
    }
    return (next) => this.add({ next: choices.map((pieces) => pieces.reduceRight((at, piece) => piece(at), next)) });
  }

  /**
   * @param {string} token
   * @returns {Piece}
   */
  parseAtom(token) {
    if (/^(\(\?<?[=!]|\\[1-9k])$/.test(token)) throw new SyntaxError(`${token} is not supported`);
    if (token[0] === "(") return this.parseChoice();
    if (["^", "$", "\\b", "\\B"].includes(token)) return (next) => this.add({ needs: token, next: [next] });

    const takes = new RegExp(token, this.flags);
    return (next) => this.add({ takes, next: [next] });
  }

  /**
   * @param {Piece} piece
   * @returns {Piece}
   */
  parseRepeat(piece) {
    const [least, most] = repeatCounts(this.tokens.at(-1)) ?? [];
    if (least === undefined) return piece;
    this.tokens.pop();
    // Whether a name matches does not depend on how greedy the repeat is.
    if (this.tokens.at(-1) === "?") this.tokens.pop();

    return (next) => {
      let first = next;
      if (most === Infinity) {
        first = this.add({ next: [next] });
        this.steps[first].next.push(piece(first));
      }
      for (let count = least; count < most && most < Infinity; count++)
        first = this.add({ next: [piece(first), next] });
      for (let count = 0; count < least; count++) first = piece(first);
      return first;
    };
  }

  /** Whether every way through it begins with ^, so that most texts can be given up after a character or two. */
  needsStart() {
    const reached = new Set([this.first]);
    for (const index of reached) {
      const { takes, needs, next } = this.steps[index];
      if (takes || index === 0) return false;
      if (needs !== "^") next.forEach((step) => reached.add(step));
    }
    return true;
  }

  /**
   * @param {number[]} steps
   * @param {string} last
   */
  progress(steps, last) {
    const key = last + steps.sort().join();
    const known = this.progresses.get(key) ?? { steps, last, after: [] };
    this.progresses.set(key, known);
    if (this.progresses.size > MOST_PROGRESSES || this.stepsTaken > MOST_STEPS_TAKEN)
      throw new SyntaxError("it is too complex");
    return known;
  }

  /**
   * @param {Progress} from
   * @param {string} character Empty at the end of the text.
   * @returns {Progress | true}
   */
  advance({ steps, last }, character) {
    const isWord = /\w/.test(character);
    const isBoundary = isWord !== (last === "w");
    /** @type {Record<string, boolean>} */
    const holds = { "^": !last, $: !character, "\\b": isBoundary, "\\B": !isBoundary };
    // A match may also begin here. A set visits what is added to it meanwhile.
    const reached = new Set([...steps, this.first]);
    const taken = new Set();

    for (const index of reached) {
      const { takes, needs, next } = this.steps[index];
      if (index === 0) return true;
      if (takes?.test(character)) taken.add(next[0]);
      else if (!takes && (!needs || holds[needs])) next.forEach((step) => reached.add(step));
    }
    this.stepsTaken += reached.size;
    return this.progress([...taken], isWord ? "w" : " ");
  }

  /** @param {string} text */
  test(text) {
    let at = this.start;
    for (let index = 0; index < text.length; index++) {
      const next = (at.after[text.charCodeAt(index)] ??= this.advance(at, text[index]));
      if (next === true) return true;
      if (this.isAnchored && next.steps.length === 0) return false;
      at = next;
    }
    return (at.matchesAtEnd ??= this.advance(at, "") === true);
  }
}
