/* The prompt as the model got it, with what we added marked. */

import { blockNodes, reveal } from "./blocks.js";
import { copiesOnClick } from "./copying.js";
import { button, byId, element, fill } from "./dom.js";
import { counted } from "./format.js";

const SHOWN_CHARACTERS = 700;
const EDIT_NOTES = {
  shrunk: "shortened",
  joined: "joined",
  split: "in part",
  quoted: "quoted",
  unsigned: "without its thinking",
};

export class PromptPane {
  #prompt = null;
  #opened = new Set();
  #nodesBySource = new Map();
  #showSource;

  /* `showSource` is given the index of a message that the reader wants to see. */
  constructor(showSource) {
    this.#showSource = showSource;
    copiesOnClick(byId("copy-prompt"), () => this.#asJSON());
  }

  reset() {
    this.#opened.clear();
    byId("prompt").scrollTop = 0;
  }

  /* `prompt` is null if its text is no longer kept. */
  show(prompt) {
    this.#prompt = prompt;
    this.#nodesBySource.clear();
    byId("prompt-gone").hidden = prompt !== null;
    byId("copy-prompt").disabled = prompt === null;
    const nodes = (prompt?.messages ?? []).map((each) => this.#messageNode(each));
    if (prompt?.tools.length) nodes.unshift(toolsNode(prompt.tools));
    fill(byId("prompt"), nodes);

    const blocks = (prompt?.messages ?? []).flatMap((message) => message.blocks);
    const ours = blocks.filter((block) => block.kind === "ours");
    const parts = [...new Set(ours.map((block) => block.name))];
    const chips = parts.map((part) =>
      button(part, () => this.revealPart(part), { className: `chip cm-part-${part}` }),
    );
    if (prompt && !parts.length) chips.push(element("small", {}, "Nothing was added."));
    fill(byId("our-parts"), chips);
  }

  revealPart(part) {
    reveal(byId("prompt"), byId("prompt").querySelector(`.cm-part-${part}`));
  }

  revealSource(index) {
    reveal(byId("prompt"), this.#nodesBySource.get(index));
  }

  #messageNode({ role, blocks, sources, edits }) {
    const links = sources.map((index) =>
      button(`#${index + 1}`, () => this.#showSource(index), {
        className: "link",
        title: "Show it in the history",
      }),
    );
    const notes = edits.map((edit) => EDIT_NOTES[edit]).filter(Boolean);
    const heading = element(
      "header",
      {},
      element("b", {}, role),
      ...links,
      element("small", {}, notes.join(", ")),
    );
    const key = `${role} ${sources}`;
    const options = { length: SHOWN_CHARACTERS, opened: this.#opened, key };
    const node = element("article", {}, heading, ...blockNodes(blocks, options));
    for (const index of sources) this.#nodesBySource.set(index, node);
    return node;
  }

  #asJSON() {
    const { payloads, system } = this.#prompt;
    return JSON.stringify({ system: system ?? undefined, messages: payloads }, null, 2);
  }
}

function toolsNode(names) {
  const heading = element(
    "header",
    {},
    element("b", {}, counted(names.length, "tool")),
  );
  const list = element("div", { className: "prose tool-names" }, names.join(", "));
  return element("article", {}, heading, list);
}
