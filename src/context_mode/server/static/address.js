/* What the page shows is in its URL, so that a link leads to one turn.
 *
 *   #conversations/ID             follows the latest call; so does #proxied/ID
 *   #conversations/ID/turns/12.3  one call
 *   #conversations/ID/now         a prompt built now
 */

export const NOW = "now";

const ADDRESS = /^#((?:conversations|proxied)\/[^/?#\\]+)(?:\/(?:turns\/)?(.+))?$/;

export const pathOf = (kind, id) => `${kind}/${encodeURIComponent(id.toWellFormed())}`;

/* `turn` is a call's number, NOW, or null for the latest. */
export function readAddress() {
  const [, path = null, turn = null] = ADDRESS.exec(location.hash) ?? [];
  return { path, turn };
}

export function linkTo(path, turn = null) {
  if (turn === null) return `#${path}`;
  if (turn === NOW) return `#${path}/${NOW}`;
  return `#${path}/turns/${turn}`;
}

export function goTo(path, turn = null) {
  location.hash = linkTo(path, turn);
}

/* A change acts on the next prompt, so that is shown, unless the reader has left. */
export function showNow(path) {
  if (readAddress().path === path) goTo(path, NOW);
}

/* Returns the token of the link that the server printed, and takes it off the URL. */
export function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given !== null) history.replaceState(null, "", location.pathname);
  return given;
}
