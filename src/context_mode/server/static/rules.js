/* The rules in force, which can be pinned, unpinned and restored. */

import { showNow } from "./address.js";
import { change } from "./changes.js";
import { button, byId, element, fill } from "./dom.js";
import { prose } from "./text.js";

/* By conversation, the rules that were unpinned on this page, each with its row. */
const unpinnedByPath = new Map();

export function drawRules(path, { pins, proxied }) {
  byId("rules").hidden = proxied;
  const isGone = ({ pin }) => pins.every(({ text }) => text !== pin.text);
  const unpinned = (unpinnedByPath.get(path) ?? []).filter(isGone);
  unpinnedByPath.set(path, unpinned);

  // An unpinned rule keeps its row, so that no other slides under the pointer.
  const shown = pins.map((pin) => ({ pin, isInForce: true }));
  for (const { pin, row } of unpinned.toSorted((a, b) => a.row - b.row)) {
    shown.splice(row, 0, { pin, isInForce: false });
  }
  const rows = shown.map(({ pin, isInForce }, row) =>
    isInForce ? pinnedRow(path, pin, row) : unpinnedRow(path, pin),
  );
  fill(byId("pins"), rows);

  byId("pin-form").onsubmit = async (event) => {
    event.preventDefault();
    const input = byId("pin-text");
    if (await change(`${path}/pins`, "POST", { text: input.value })) {
      input.value = "";
      showNow(path);
    }
  };
}

function pinnedRow(path, pin, row) {
  const unpin = async () => {
    if (await change(`${path}/pins`, "DELETE", { text: pin.text })) {
      unpinnedByPath.get(path).push({ pin, row });
      showNow(path);
    }
  };
  let source = "pinned by hand";
  if (pin.message !== null) source = `found in message ${pin.message + 1}`;
  return ruleRow(pin, source, button("Unpin", unpin));
}

function unpinnedRow(path, pin) {
  const restore = () => change(`${path}/pins`, "POST", pin);
  const row = ruleRow(pin, "no longer in force", button("Restore", restore));
  row.className = "unpinned";
  return row;
}

function ruleRow({ text }, note, action) {
  const words = element("div", {}, prose(text), element("small", {}, note));
  return element("li", {}, words, action);
}
