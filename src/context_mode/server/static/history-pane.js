/* The whole history, searchable, with each message's fate and what of it was sent. */

import { blockNodes, reveal } from "./blocks.js";
import { button, byId, element, fill } from "./dom.js";
import { counted, whole } from "./format.js";
import { patternOf, prose } from "./text.js";

const FATES = ["kept", "shrunk", "digested", "recalled", "left out"];
const SHOWN_CHARACTERS = 320;
const MOST_LEFT_OUT = 3; // messages in a row, beyond which they are folded
const PAGE = 100; // messages that are shown of a long run, or unfolded by one click

export class HistoryPane {
  #view = null;
  #fate = null; // the one that is filtered for
  // These outlast a redraw, so that a turn which arrives folds nothing again.
  #unfolded = new Set();
  #opened = new Set();
  #prompt;

  /* `prompt` has revealPart and revealSource, for the links to what was sent. */
  constructor(prompt) {
    this.#prompt = prompt;
    byId("search").oninput = () => this.#refilter();
  }

  reset() {
    this.#clearFilters();
    this.#unfolded.clear();
    this.#opened.clear();
    byId("history").scrollTop = 0;
  }

  show(view) {
    this.#view = view;
    this.#draw();
  }

  revealMessage(index) {
    this.#clearFilters();
    this.#unfolded.add(index);
    this.#draw();
    reveal(byId("history"), byId(`message-${index}`));
  }

  #clearFilters() {
    this.#fate = null;
    byId("search").value = "";
  }

  #refilter() {
    this.#draw();
    byId("history").scrollTop = 0;
  }

  #draw() {
    const pattern = patternOf(byId("search").value);
    const matches = ({ blocks }) =>
      blocks.some(({ name, text }) => pattern.test(text) || pattern.test(name ?? ""));
    const found = pattern ? this.#view.history.filter(matches) : this.#view.history;
    const byFate = Object.groupBy(found, (message) => message.fate);
    if (!byFate[this.#fate]) this.#fate = null;
    this.#drawFilters(found, byFate);

    const isFiltered = pattern !== null || this.#fate !== null;
    const listed = byFate[this.#fate] ?? found;
    const hidden = this.#hiddenAmong(listed, isFiltered);
    const nodes = runsOf(listed, (message) => hidden.has(message)).flatMap((run) => {
      if (hidden.has(run[0])) return this.#foldNode(run);
      return run.map((message) => this.#messageNode(message, pattern));
    });
    if (!nodes.length) nodes.push(element("p", { className: "muted" }, "No message."));
    fill(byId("history"), nodes);
  }

  #drawFilters(found, byFate) {
    const chip = (fate, messages) => {
      const choose = () => {
        this.#fate = fate;
        this.#refilter();
      };
      return button(`${fate ?? "all"} ${whole(messages.length)}`, choose, {
        className: `chip ${fate ?? ""}`,
        ariaPressed: String(fate === this.#fate),
      });
    };
    const present = FATES.filter((fate) => byFate[fate]);
    const chips = present.map((fate) => chip(fate, byFate[fate]));
    fill(byId("fate-filters"), [chip(null, found), ...chips]);
  }

  /* Returns the messages to fold: runs that were left out, and a long run's start. */
  #hiddenAmong(messages, isFiltered) {
    let foldable = messages.slice(PAGE);
    if (!isFiltered) {
      foldable = runsOf(messages, (message) => message.fate).flatMap((run) => {
        const isLeftOut = run[0].fate === "left out" && run.length > MOST_LEFT_OUT;
        return isLeftOut ? run : run.slice(0, -PAGE);
      });
    }
    return new Set(foldable.filter(({ index }) => !this.#unfolded.has(index)));
  }

  #foldNode(run) {
    const unfold = () => {
      for (const { index } of run.slice(0, PAGE)) this.#unfolded.add(index);
      this.#draw();
    };
    const isLeftOut = run.every(({ fate }) => fate === "left out");
    const what = counted(run.length, "message") + (isLeftOut ? " left out" : "");
    const range = `#${run[0].index + 1} to #${run.at(-1).index + 1}`;
    return button(`Show ${what}, ${range}`, unfold, { className: "fold" });
  }

  #messageNode(message, pattern) {
    const { index, turn, role, name, tokens, fate, reason, blocks } = message;
    const about = [`#${index + 1}`, turn && `turn ${turn}`, counted(tokens, "token")];
    const heading = element(
      "header",
      {},
      element("b", {}, name ? `${role} (${name})` : role),
      element("small", {}, about.filter(Boolean).join(" · ")),
      element("span", { className: `badge ${fate}` }, fate),
    );
    const options = { length: SHOWN_CHARACTERS, opened: this.#opened, key: index };
    return element(
      "article",
      { id: `message-${index}` },
      heading,
      ...blockNodes(blocks, { ...options, pattern }),
      element("small", { className: "reason" }, reason),
      ...message.quoted.map((block) => this.#quoteNode(block, blocks)),
      fate === "shrunk" && this.#shortenedLink(index),
    );
  }

  /* Shows what one of our sections has of a message. */
  #quoteNode({ name, text }, blocks) {
    const isWhole = blocks.every((block) => text.includes(block.text.trim()));
    const label = `sent ${isWhole ? "whole " : ""}in ${name}`;
    return element(
      "div",
      { className: `block ours cm-part-${name}` },
      button(label, () => this.#prompt.revealPart(name), { className: "label link" }),
      !isWhole && prose(text),
    );
  }

  #shortenedLink(index) {
    if (this.#view.prompt === null) return null;
    const show = () => this.#prompt.revealSource(index);
    return button("Show what was sent of it", show, { className: "link" });
  }
}

/* Splits a list wherever `keyOf` changes. */
function runsOf(items, keyOf) {
  const runs = [];
  for (const item of items) {
    const run = runs.at(-1);
    if (run && keyOf(run[0]) === keyOf(item)) run.push(item);
    else runs.push([item]);
  }
  return runs;
}
