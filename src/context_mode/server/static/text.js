/* Shows what people and tools wrote, always as text. */

import { element } from "./dom.js";
import { whole } from "./format.js";

const BEFORE_MATCH = 120; // characters

/* Returns a pattern for a text that the reader typed, or null if that is empty. */
export function patternOf(wanted) {
  const literal = wanted.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  if (!literal) return null;
  return new RegExp(`(${literal.replace(/\s+/g, "\\s+")})`, "i");
}

/* Returns a text whole, with the matches of `pattern` marked. */
export function prose(text, pattern = null) {
  const node = element("div", { className: "prose", dir: "auto" });
  node.lang = languageOf(text);
  const pieces = pattern ? text.split(pattern) : [text];
  pieces.forEach((piece, index) => {
    node.append(index % 2 ? element("mark", {}, piece) : piece);
  });
  return node;
}

/* Returns about `length` characters of a text, and a button that shows the rest.
 * `opened` remembers by `key` that it was pressed, for when the text is drawn again. */
export function excerpt(text, { length, opened, key, pattern = null }) {
  if (text.length <= length * 1.2 || opened.has(key)) return prose(text, pattern);
  const match = pattern ? text.search(pattern) : 0;
  const start = match < length - BEFORE_MATCH ? 0 : match - BEFORE_MATCH;
  let shown = text.slice(start, start + length).toWellFormed();
  if (start > 0) shown = `…${shown}`;
  if (start + length < text.length) shown = `${shown}…`;
  const onclick = () => {
    opened.add(key);
    box.replaceWith(prose(text, pattern));
  };
  const label = `Show all ${whole(text.length)} characters`;
  const opener = element("button", { className: "link", onclick }, label);
  const box = element("div", {}, prose(shown, pattern), opener);
  return box;
}

/* Chinese and Japanese draw the same characters differently, so the font must know. */
function languageOf(text) {
  if (/[\p{Script=Hiragana}\p{Script=Katakana}]/u.test(text)) return "ja";
  if (/\p{Script=Han}/u.test(text)) return "zh";
  return "";
}
