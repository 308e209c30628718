/* The pieces of a message: its text, our sections, calls, results and attachments. */

import { element } from "./dom.js";
import { excerpt } from "./text.js";

const LABELS = {
  call: (name) => `calls ${name}`,
  result: (name) => `result of ${name ?? "a tool"}`,
  media: (name) => `attached: ${name}`,
  opaque: () => "reasoning, or other content that is passed on unread",
  ours: (name) => `added: ${name}`,
};

/* `options` are those of `excerpt`. Our own sections are always shown whole. */
export function blockNodes(blocks, options) {
  return blocks.map(({ kind, name, text }, place) => {
    const node = element("div", { className: `block ${kind}` });
    let length = options.length;
    if (kind === "ours") {
      node.classList.add(`cm-part-${name}`);
      length = Infinity;
    }
    if (kind in LABELS) {
      node.append(element("small", { className: "label" }, LABELS[kind](name)));
    }
    const key = `${options.key}.${place}`;
    const shown = text.trimEnd(); // the block's edge stands for its last line breaks
    if (shown) node.append(excerpt(shown, { ...options, length, key }));
    return node;
  });
}

/* Scrolls a pane, and not the page, until a node in it is at its top. */
export function reveal(pane, node) {
  pane.scrollTop += node.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  node.animate(
    { outline: ["2px solid var(--cm-blue)", "2px solid transparent"] },
    1500,
  );
}
