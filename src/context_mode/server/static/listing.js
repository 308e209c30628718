/* The list of conversations, stored and proxied. */

import { linkTo, pathOf } from "./address.js";
import { call } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { moment } from "./format.js";

export const filterText = () => byId("filter").value.trim();

/* Returns those that match the filter, the latest first. */
export async function loadListing() {
  const wanted = filterText().toWellFormed();
  // The server sends only the latest of the stored ones, so it must do their search.
  const [stored, proxied] = await Promise.all([
    call(`conversations?search=${encodeURIComponent(wanted)}`),
    call("proxied"),
  ]);
  const matches = ({ id, user }) =>
    `${id} ${user ?? ""}`.toLowerCase().includes(wanted.toLowerCase());
  const withPath = (kind) => (item) => ({ ...item, path: pathOf(kind, item.id) });
  return [
    ...stored.map(withPath("conversations")),
    ...proxied.filter(matches).map(withPath("proxied")),
  ].sort((a, b) => b.updated - a.updated);
}

export function drawListing(listing, currentPath) {
  const links = listing.map(({ id, user, updated, path }) => {
    const about = [user, moment(updated)].filter(Boolean).join(" · ");
    return element(
      "a",
      { href: linkTo(path), title: id, ariaCurrent: String(path === currentPath) },
      element("b", {}, id),
      element("small", {}, about),
    );
  });
  fill(byId("conversations"), links);
  byId("no-match").hidden = listing.length > 0 || !filterText();
}

/* On a narrow screen the list is folded away until it is asked for. */
function unfold(isOpen) {
  byId("menu").ariaExpanded = String(isOpen);
}

byId("menu").onclick = () => unfold(byId("menu").ariaExpanded !== "true");
byId("conversations").onclick = () => unfold(false);
byId("filter").oninput = () => dispatchEvent(new Event("changed"));
