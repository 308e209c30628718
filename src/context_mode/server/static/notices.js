/* Tells the reader what went wrong, or what a change did. */

import { byId } from "./dom.js";

/* Shows why the page can't be refreshed. Null takes that away. */
export function showProblem(text) {
  byId("problem").textContent = text;
  byId("problem").hidden = text === null;
}

/* Shows the outcome of a change, until it is dismissed or another is made. */
export function showOutcome(text, { failed = false } = {}) {
  byId("outcome-text").textContent = text;
  byId("outcome").classList.toggle("failed", failed);
  byId("outcome").hidden = text === null;
}

byId("dismiss").onclick = () => showOutcome(null);
