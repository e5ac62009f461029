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
 * @typedef {object} Cause That a thread ran, was idle, or why it was stalled. The last one stands for a mixture.
 * @property {string} name "running", "idle", or a value of the label `reason`.
 * @property {string} label
 * @property {string} light
 * @property {string} dark
 */

/**
 * @typedef {object} FlameData
 * @property {string} title
 * @property {Fact[]} facts
 * @property {Unit} unit
 * @property {{before: number, after: number} | null} scales Set in a diff: what makes the sides comparable.
 * @property {boolean} icicle
 * @property {boolean} reverse
 * @property {boolean} byReason
 * @property {Cause[] | null} causes Set where stacks have one.
 * @property {string | null} wakers In a graph of wakers, what to write in the frame between waiter and waker.
 * @property {Record<string, Tone>} tones
 * @property {number[]} changeSteps The relative change at which each shade of a diff starts.
 * @property {string[]} names Sorted. The first is the root's.
 * @property {string} colors For each name, a key of `tones` and the digit of its shade.
 * @property {number} frameCount
 * @property {number[]} stacks Sorted. Each is: frames shared with the last stack, number of other frames, their
 *   names, its weight, in a diff its weight before, and its cause if there are any.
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
 * @property {Cause[]} causes
 * @property {Series[]} [series] The layers of the bars, from the bottom up.
 * @property {KindName[]} [kinds] All that the windows of this time hold.
 */

/**
 * @typedef {object} Series
 * @property {string} label
 * @property {string[]} where The filters that choose it. None for "the rest".
 * @property {number} cause If not 0, it gives the colour.
 * @property {number[]} shares Its part of each point's weight.
 */

/** @typedef {{name: string, title: string}} KindName */

/**
 * @typedef {object} Summary What a directory holds. Times are Unix milliseconds.
 * @property {string} host That of the latest window.
 * @property {number} directories Several are those of several hosts.
 * @property {number} end Of the latest window; 0 if there is none.
 * @property {number} now By the server's clock.
 * @property {number} windowLength
 * @property {boolean} hasDaemon
 * @property {KindName[]} kinds Those of the latest window.
 * @property {string[]} labels
 * @property {Cause[]} causes
 */

/**
 * @typedef {object} Finding As in `ebprof explain --json`.
 * @property {string} activity
 * @property {string | null} reason
 * @property {string | null} object
 * @property {number} objects
 * @property {string | null} site
 * @property {string | null} process
 * @property {string | null} service
 * @property {number} weight_us
 * @property {number | null} count
 * @property {number | null} max_us
 * @property {{thread: string}} [waker]
 */

/**
 * @typedef {object} Explanation
 * @property {{running_us: number, stalled_us: number, idle_us: number}} time
 * @property {Finding[]} findings
 * @property {string[]} not_seen
 */

/**
 * @typedef {object} Stall As in `ebprof stalls --json`.
 * @property {number} start_ns
 * @property {number} duration_us
 * @property {number} tid
 * @property {string | null} host
 * @property {string} process
 * @property {string} thread
 * @property {string | null} reason
 * @property {string | null} object
 * @property {string | null} site
 * @property {{process: string | null, thread: string | null}} [waker]
 * @property {boolean} unfinished
 * @property {boolean} start_unknown
 */

/**
 * @typedef {object} ThreadData
 * @property {string} name
 * @property {string} process
 * @property {string} host Empty unless there are several.
 * @property {number} pid
 * @property {number} tid
 * @property {boolean} isKernel The sleeps of such a thread may not have been recorded.
 * @property {number} slices How many it has.
 */

/**
 * @typedef {object} ThreadsData Times are Unix microseconds.
 * @property {string} title
 * @property {Fact[]} facts
 * @property {Unit} unit
 * @property {number} start
 * @property {number} end
 * @property {boolean} isWhole No filter has taken some of a thread's waits and left others.
 * @property {boolean} isSampled There were too many events, so a shorter time would have more of them.
 * @property {{start: number, end: number, waits: boolean, threshold: number}[]} coverage The times that have events.
 *   Where there is a threshold, only stalls of that length or more were kept.
 * @property {Cause[]} causes
 * @property {Record<string, Tone>} tones
 * @property {number[]} changeSteps
 * @property {string[]} names Of frames.
 * @property {string} colors As in FlameData.
 * @property {number[][]} stacks Names, root first.
 * @property {string[]} objects The first is empty.
 * @property {ThreadData[]} threads
 * @property {number[]} contexts Each is a thread, a stack, a cause, an object, and the index of the site in the stack.
 * @property {number[]} slices By thread and start. Each is: its type and flags, the time since the last one's start or
 *   since `start`, its length, its context; if it is sampled, its weight; and if it has a waker, that one's context.
 */

export {};
