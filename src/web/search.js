// Which names a search finds.

import { Pattern } from "./pattern.js";

/** @param {string} name */
export function withoutSuffix(name) {
  return name.endsWith("]") ? name.replace(/(?<=.)_\[[kji]\]$/, "") : name;
}

/**
 * @param {string[]} names
 * @param {(name: string) => boolean} matches
 */
function markWhere(names, matches) {
  const marks = new Uint8Array(names.length);
  for (let name = 1; name < names.length; name++) marks[name] = Number(matches(names[name]));
  return marks;
}

/**
 * A search finds its text as typed, since names are full of brackets and stars; failing that, it is a regular
 * expression, which a name may match with or without its suffix. Letter case counts only if the search has a capital.
 * @param {string[]} names The first is never marked.
 * @param {string} allNames Joined, which tells at once that a text is in none.
 * @param {string} query
 * @returns {{marks: Uint8Array, failure: string}} `failure` says why nothing is marked.
 */
export function markMatches(names, allNames, query) {
  const flags = query === query.toLowerCase() ? "i" : "";
  const escaped = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const literal = new RegExp(escaped, flags);
  let marks = literal.test(allNames) ? markWhere(names, (name) => literal.test(name)) : new Uint8Array(names.length);

  try {
    if (escaped !== query && !marks.includes(1)) {
      const pattern = new Pattern(query, flags);
      marks = markWhere(
        names,
        (name) => pattern.test(name) || (name.endsWith("]") && pattern.test(withoutSuffix(name))),
      );
    }
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    // Browsers put the pattern itself in front of the cause.
    return { marks, failure: `Not a valid pattern: ${error.message.replace(/^.*: /s, "").toLowerCase()}` };
  }
  return { marks, failure: marks.includes(1) ? "" : "No match" };
}
