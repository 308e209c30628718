/* The page of `context-mode replay --html`. page.py joins it to the modules that it
 * imports, which are the dashboard's. */

import { drawBudget, drawLatency } from "./bars.js";
import { byId, element, fill } from "./dom.js";
import { callNumber, whole } from "./format.js";
import { TokenChart } from "./token-chart.js";

const APPROACHES = {
  sent: "context-mode",
  window: "sliding window",
  raw: "everything",
};

function table(className, headings, rows) {
  const row = (tag, cells) =>
    element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const node = element("table", { className });
  fill(node, [row("th", headings), ...rows.map((cells) => row("td", cells))]);
  return node;
}

const none = () => element("span", { className: "cm-empty" }, "None.");

function header(replay) {
  const names = ["messages", "turns", "compactions", "budget"];
  const about = names.map((name) => `${name} ${whole(replay[name])}`);
  about.push(`model calls ${whole(replay.calls.length)}`, `mode ${replay.mode}`);
  if (!replay.timed) about.push("no times in the file");
  const muted = (text) => element("p", { className: "cm-muted" }, text);
  return element(
    "header",
    {},
    element("h2", {}, replay.name),
    muted(about.join(" · ")),
    replay.note !== null && muted(replay.note),
  );
}

function costTable(totals) {
  const rows = Object.entries(APPROACHES).map(([approach, name]) => {
    const { tokens, saved_percent, reused_percent, uncached_tokens } = totals[approach];
    const shares = [saved_percent, reused_percent].map((each) => `${each.toFixed(1)}%`);
    return [name, whole(tokens), ...shares, whole(uncached_tokens)];
  });
  const headings = ["", "tokens", "saved", "cache reuse", "uncached tokens"];
  return table("totals", headings, rows);
}

function billTable(totals) {
  const cell = ({ tokens, percent }) => `${whole(tokens)} (${percent.toFixed(0)}%)`;
  const rows = Object.entries(APPROACHES).map(([approach, name]) => [
    name,
    ...Object.values(totals[approach].billed).map(cell),
  ]);
  return table("totals", ["", ...Object.keys(totals.raw.billed)], rows);
}

function ruleList(rules) {
  if (!rules.length) return none();
  return element("ul", {}, ...rules.map((rule) => element("li", {}, rule)));
}

function eventTable({ events, timed }) {
  if (!events.length) return none();
  // Swedish has the order of ISO 8601.
  const time = (at) => new Date(at * 1000).toLocaleString("sv").slice(0, 16);
  const rows = events.map((event) => [
    callNumber(event),
    timed ? time(event.at) : "",
    event.kind,
    event.text,
  ]);
  return table("events", ["turn", timed ? "time" : "", "event", ""], rows);
}

function show(replay) {
  const article = element("article", {}, header(replay));
  document.querySelector("main").append(article);
  const card = (title, className, content = element("div", {})) => {
    const heading = element("h3", {}, title);
    article.append(element("section", { className }, heading, content));
    return content;
  };
  const billTitle = "The bill under each cache rule, in uncached tokens";
  card("All prompts together", "wide", costTable(replay.totals));
  card(billTitle, "wide", billTable(replay.totals));
  new TokenChart(card("Tokens of each model call", "wide")).show(replay.calls);
  drawLatency(card("Time to build a prompt", ""), replay.calls, "build_seconds");
  drawBudget(card("The last prompt", ""), replay.parts, replay.budget);
  card("Rules in force at the end", "wide", ruleList(replay.rules));
  card("What happened", "wide", eventTable(replay));
}

JSON.parse(byId("replays").textContent).forEach(show);
