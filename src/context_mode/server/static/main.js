/* Keeps the page in step with its URL and with the server.
 *
 * A conversation is drawn only once all of it has arrived, and each control is bound
 * to the one that it was drawn for. So a change always applies to what is on screen.
 */

import { NOW, linkTo, readAddress, takeToken } from "./address.js";
import { call, setToken } from "./api.js";
import { byId } from "./dom.js";
import { drawListing, filterText, loadListing } from "./listing.js";
import { drawMemories } from "./memories.js";
import { showProblem } from "./notices.js";
import { drawRules } from "./rules.js";
import { drawSummary } from "./summary.js";
import { callNumbers, drawTurn, viewRoute } from "./turn.js";
import { showSignIn, showWelcome } from "./welcome.js";

const REFRESH_MS = 2000;
// The pause is at least this many times as long as a refresh took, so that watching a
// long conversation takes little from the server's other work.
const PAUSE_FACTOR = 10;
const LONGEST_PAUSE_MS = 15_000;

/* By part of the page, the data that it shows. Drawing it again for the same data
 * would only undo the reader's selection and focus. */
const drawn = new Map();
let latestRefresh = 0;
let pendingRefreshes = 0;

const isDrawn = (part, data) => drawn.get(part) === JSON.stringify(data);

function drawIfNew(part, data, draw) {
  if (isDrawn(part, data)) return;
  draw();
  drawn.set(part, JSON.stringify(data));
}

async function refresh() {
  const ticket = ++latestRefresh;
  const isLatest = () => ticket === latestRefresh;
  pendingRefreshes += 1;
  try {
    await refreshPage(isLatest);
    if (isLatest()) showProblem(null);
  } catch (error) {
    if (isLatest()) showFailure(error);
  } finally {
    pendingRefreshes -= 1;
  }
}

async function refreshPage(isLatest) {
  const listing = await loadListing();
  if (!isLatest()) return;
  showSignIn(false);
  if (readAddress().path === null && listing.length) {
    history.replaceState(null, "", linkTo(listing[0].path));
  }
  const { path, turn } = readAddress();
  drawIfNew("listing", [listing, path, filterText()], () => drawListing(listing, path));
  showWelcome(path === null && !filterText());
  if (path === null) byId("conversation").hidden = true;
  else await refreshConversation(path, turn, listing, isLatest);
}

async function refreshConversation(path, turn, listing, isLatest) {
  const isStored = path.startsWith("conversations/");
  const [overview, memories] = await Promise.all([
    call(path),
    isStored ? call(`${path}/memories`) : null,
  ]);
  const number = turn ?? callNumbers(overview).at(-1) ?? NOW;
  // A prompt may quote the user's other conversations, so their changes count too.
  const related = listing.filter(
    (item) => item.path === path || (item.user && item.user === overview.user),
  );
  const turnData = [path, turn, overview, memories, related];
  if (isDrawn("turn", turnData)) {
    if (isLatest()) byId("conversation").hidden = false;
    return;
  }
  const view = await call(viewRoute(path, number)).catch((error) => {
    if (error.status === null || error.status >= 500) throw error; // worth trying again
    return error;
  });
  if (!isLatest()) return;

  byId("conversation").hidden = false;
  drawIfNew("summary", [path, overview], () => drawSummary(path, overview));
  drawIfNew("rules", [path, overview.pins], () => drawRules(path, overview));
  drawIfNew("memories", [path, memories], () => drawMemories(path, overview, memories));
  drawIfNew("turn", turnData, () =>
    drawTurn({ path, overview, number, isFollowing: turn === null, view }),
  );
}

function showFailure(error) {
  const needsToken = error.status === 401;
  showSignIn(needsToken);
  showProblem(needsToken ? null : `The page can't be refreshed: ${error.message}.`);
  if (needsToken || error.status === 404) {
    byId("conversation").hidden = true;
    showWelcome(false);
  }
}

async function keepFresh() {
  const begun = performance.now();
  if (!document.hidden && !pendingRefreshes) await refresh();
  const pause = PAUSE_FACTOR * (performance.now() - begun);
  setTimeout(keepFresh, Math.min(Math.max(REFRESH_MS, pause), LONGEST_PAUSE_MS));
}

function followAddress() {
  const given = takeToken();
  if (given !== null) setToken(given);
  refresh();
}

addEventListener("hashchange", followAddress);
addEventListener("changed", () => {
  drawn.delete("turn");
  refresh();
});
followAddress();
setTimeout(keepFresh, REFRESH_MS);
