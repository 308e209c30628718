/* The user's memories, and erasing: forgetting a memory, or redacting any text. */

import { change } from "./changes.js";
import { button, byId, element, fill } from "./dom.js";
import { counted, moment } from "./format.js";
import { showOutcome } from "./notices.js";
import { prose } from "./text.js";

/* `memories` is null for a conversation that is not stored. */
export function drawMemories(path, { user, proxied }, memories) {
  byId("memory-card").hidden = memories === null;
  if (memories === null) return;
  const hasMemories = user !== null && !proxied;
  byId("memory-title").textContent = hasMemories ? `Memories of ${user}` : "Erase";
  byId("no-memories").hidden = !hasMemories || memories.length > 0;
  const shown = hasMemories ? memories.toReversed() : [];
  fill(
    byId("memories"),
    shown.map((memory) => memoryRow(path, user, memory)),
  );

  byId("redact-form").onsubmit = async (event) => {
    event.preventDefault();
    const input = byId("redact-text");
    if (await redact(path, user, input.value)) input.value = "";
  };
}

function memoryRow(path, user, { text, at, conversation, message }) {
  const source = message === null ? "added by hand" : `said in ${conversation}`;
  const note = element("small", {}, `${source} · ${moment(at)}`);
  return element(
    "li",
    {},
    element("div", {}, prose(text), note),
    button("Forget", () => forget(path, text)),
    button("Redact", () => redact(path, user, text)),
  );
}

async function forget(path, text) {
  const effect = "Later prompts won't quote it. The history stays as it is.";
  if (confirm(`Forget “${text}”?\n\n${effect}`)) {
    await change(`${path}/memories`, "DELETE", { text });
  }
}

async function redact(path, user, text) {
  let scope = "this conversation";
  if (user !== null) scope = `all the conversations and memories of ${user}`;
  const question = `Erase “${text}” from ${scope}?\n\nThis can't be undone.`;
  if (!confirm(question)) return false;
  const saved = await change(`${path}/redact`, "POST", { text, everywhere: true });
  if (saved) showOutcome(`Redacted in ${counted(saved.result.count, "place")}.`);
  return saved !== null;
}
