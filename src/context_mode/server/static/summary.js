/* A conversation as a whole: its heading, its totals and its failed calls. */

import { linkTo, showNow } from "./address.js";
import { drawLatency } from "./bars.js";
import { change } from "./changes.js";
import { byId, element, fill } from "./dom.js";
import { callNumber, counted, moment, whole } from "./format.js";
import { compactedCalls } from "./token-chart.js";

export function drawSummary(path, overview) {
  const { id, user, model, state, turns, failures } = overview;
  document.title = `${id} · context-mode`;
  byId("title").textContent = id;
  byId("state").textContent = state;
  byId("state").className = `badge cm-${state}`;
  byId("about").textContent = [user, model].filter(Boolean).join(" · ");
  byId("proxied-note").hidden = !overview.proxied;
  byId("observed-note").hidden = !overview.observed;
  drawMode(path, overview);
  fill(byId("totals"), tiles(overview));
  drawLatency(byId("latency"), turns, "latency_seconds");
  byId("failed").hidden = !failures.length;
  const rows = failures.map((failure) => failureRow(path, failure));
  fill(byId("failures"), rows.reverse());
}

export function causeOf({ cause, kind, status }) {
  if (cause) return cause;
  return status ? `${kind} (status ${status})` : kind;
}

function drawMode(path, { mode, proxied }) {
  const select = byId("mode");
  byId("mode-choice").hidden = proxied;
  select.value = mode;
  select.onchange = async () => {
    const saved = await change(`${path}/mode`, "PUT", { mode: select.value });
    if (saved) showNow(path);
    else select.value = mode;
  };
}

function tiles({ turns: calls, failures }) {
  const total = (field) => calls.reduce((sum, call) => sum + (call[field] ?? 0), 0);
  const turns = Math.max(calls.at(-1)?.turn ?? 0, failures.at(-1)?.turn ?? 0);
  const failed = failures.length ? `, ${whole(failures.length)} failed` : "";
  const isReported = calls.some((call) => call.cached_tokens !== null);
  return [
    tile("Turns", whole(turns), counted(calls.length, "call") + failed),
    comparison("Tokens sent", total("sent_tokens"), total("raw_tokens")),
    comparison("Bill, in tokens", total("sent_bill"), total("raw_bill")),
    isReported
      ? tile("Cached tokens", whole(total("cached_tokens")), "billed at a tenth")
      : tile("Cached tokens", "–", "none reported"),
    tile("Compactions", whole(compactedCalls(calls).length), "▼ on the chart"),
  ];
}

function comparison(name, sent, everything) {
  if (!everything) return tile(name, "–", "");
  const saved = Math.round(100 - (100 * sent) / everything);
  const difference = saved < 0 ? `${-saved}% more` : `${saved}% saved`;
  return tile(name, whole(sent), `everything: ${whole(everything)}`, difference);
}

function tile(name, value, note, aside = null) {
  return element(
    "div",
    { className: "card" },
    element("dt", {}, name),
    element("dd", {}, element("b", {}, value), aside && element("small", {}, aside)),
    element("dd", { className: "note" }, note),
  );
}

function failureRow(path, failure) {
  const number = callNumber(failure);
  const link = element("a", { href: linkTo(path, number) }, `Turn ${number}`);
  link.onclick = () => byId("turn").scrollIntoView();
  const when = element("small", {}, link, ` · ${moment(failure.at)}`);
  return element("li", {}, element("div", {}, causeOf(failure), when));
}
