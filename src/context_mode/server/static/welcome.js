/* What the page shows in place of a conversation: the sign-in, or a first command. */

import { setToken, token } from "./api.js";
import { copiesOnClick } from "./copying.js";
import { byId } from "./dom.js";

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function showWelcome(isShown) {
  byId("welcome").hidden = !isShown;
  const body = JSON.stringify({ conversation_id: "first", message: "Hello" });
  const lines = [`curl ${shellQuoted(new URL("chat", location.href).href)}`];
  if (token()) lines.push(`-H ${shellQuoted(`X-Context-Mode-Token: ${token()}`)}`);
  lines.push(`-d ${shellQuoted(body)}`);
  const command = lines.join(" \\\n  ");
  // Writing the same text again would undo the reader's selection.
  if (byId("command").textContent !== command) byId("command").textContent = command;
}

export function showSignIn(isShown) {
  byId("sign-in").hidden = !isShown;
  byId("wrong-token").hidden = !token();
}

byId("base-url").textContent = new URL("v1", location.href).href;
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  setToken(byId("token").value);
  dispatchEvent(new Event("changed"));
};
copiesOnClick(byId("copy-command"), () => byId("command").textContent);
