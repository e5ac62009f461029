// What ebprof writes into a picture for its scripts to read.

/**
 * @typedef {object} Fact One thing that a picture rests on.
 * @property {string} label
 * @property {string} value
 * @property {boolean} warning
 */

/**
 * @typedef {object} Unit
 * @property {"count" | "seconds" | "bytes" | "share"} measure
 * @property {number} factor From a weight to the measure.
 * @property {string} suffix As " samples" or "/s".
 * @property {string} counted What a raw weight counts, where that is worth telling beside the measure; else empty.
 */

/**
 * @typedef {object} Tone A family of colours.
 * @property {string} label
 * @property {string[]} light
 * @property {string[]} dark
 */

/**
 * @typedef {object} FlameData
 * @property {string} title
 * @property {Fact[]} facts
 * @property {Unit} unit
 * @property {{before: number, after: number} | null} scales Set in a diff: what makes the sides comparable.
 * @property {boolean} icicle
 * @property {boolean} reverse
 * @property {Record<string, Tone>} tones
 * @property {number[]} changeSteps The relative change at which each shade of a diff starts.
 * @property {string[]} names Sorted. The first is the root's.
 * @property {string} colors For each name, a key of `tones` and the digit of its shade.
 * @property {number} frameCount
 * @property {number[]} stacks Sorted. Each is: frames shared with the last stack, number of other frames, their
 *   names, its weight, and in a diff its weight before.
 */

/**
 * @typedef {object} Point
 * @property {number} start Unix time in milliseconds.
 * @property {number} end
 * @property {number} covered The milliseconds of it that were recorded.
 * @property {number} weight
 * @property {boolean} spike
 */

/**
 * @typedef {object} TimelineData
 * @property {string} title
 * @property {Fact[]} facts
 * @property {Unit} unit
 * @property {Point[]} points In order of time.
 * @property {boolean} [level] A weight is a state, such as memory in use, and not a sum over its point's time.
 * @property {string} command What draws a range, less its --since and --until.
 */

export {};
