/* Sends the reader's changes to the server. */

import { call } from "./api.js";
import { showOutcome } from "./notices.js";

/* Returns `{ result }` if the change was made. If not, it says so and returns null. */
export async function change(path, method, body) {
  showOutcome(null);
  let result;
  try {
    result = await call(path, method, body);
  } catch (error) {
    showOutcome(`Not saved: ${error.message}.`, { failed: true });
    return null;
  }
  dispatchEvent(new Event("changed"));
  return { result };
}
