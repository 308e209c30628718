/* One model call: choosing it, its budget, and its two panes. */

import { NOW, goTo, linkTo } from "./address.js";
import { drawBudget } from "./bars.js";
import { byId, element, fill } from "./dom.js";
import { callNumber, whole } from "./format.js";
import { HistoryPane } from "./history-pane.js";
import { PromptPane } from "./prompt-pane.js";
import { causeOf } from "./summary.js";
import { excerpt } from "./text.js";
import { TokenChart } from "./token-chart.js";

const UNKNOWN_BUDGET = 1e8; // the server's stand-in for a window that it does not know
const ANSWER_CHARACTERS = 320;

let shownPath = null;
const openedAnswers = new Set();

const chart = new TokenChart(byId("tokens"), (call) =>
  goTo(shownPath, callNumber(call)),
);
const promptPane = new PromptPane((index) => {
  choosePane("history");
  historyPane.revealMessage(index);
});
const historyPane = new HistoryPane({
  revealPart(part) {
    choosePane("prompt");
    promptPane.revealPart(part);
  },
  revealSource(index) {
    choosePane("prompt");
    promptPane.revealSource(index);
  },
});

/* Returns the numbers of a conversation's calls in their order, failed ones too. */
export function callNumbers({ turns, failures }) {
  const calls = [...turns, ...failures].sort((a, b) => a.at - b.at);
  return [...new Set(calls.map(callNumber))];
}

/* Returns the route of the view of a call, given by its number or as NOW. */
export function viewRoute(path, number) {
  if (number === NOW) return `${path}/view`;
  const [turn, step = 1] = number.split(".").map(encodeURIComponent);
  return `${path}/turns/${turn}/view?step=${step}`;
}

/* `view` is an Error if the server could not give it. */
export function drawTurn({ path, overview, number, isFollowing, view }) {
  if (path !== shownPath) {
    shownPath = path;
    openedAnswers.clear();
    promptPane.reset();
    historyPane.reset();
  }
  const isShown = (call) => callNumber(call) === number;
  chart.show(overview.turns, overview.turns.findLast(isShown));
  drawChoices(path, overview, number, isFollowing);

  const isAnswered = overview.turns.some(isShown);
  const attempt = isAnswered ? "An attempt at this call" : "This call";
  const problems = overview.failures
    .filter(isShown)
    .map((failure) => `${attempt} failed: ${causeOf(failure)}`);
  const isMissing = view instanceof Error;
  if (isMissing) problems.push(`It can't be shown: ${view.message}.`);
  const lines = [...new Set(problems)].map((text) => element("p", {}, text));
  fill(byId("turn-problems"), lines);
  byId("turn-body").hidden = byId("turn-figures").hidden = isMissing;
  if (isMissing) return;

  byId("prompt-title").textContent = "Sent to the model";
  if (number === NOW || overview.observed) {
    byId("prompt-title").textContent = "Would be sent";
  }
  drawFigures(view);
  promptPane.show(view.prompt);
  historyPane.show(view);
  byId("answer-box").hidden = !view.answer;
  const options = { length: ANSWER_CHARACTERS, opened: openedAnswers, key: number };
  fill(byId("answer"), [excerpt(view.answer ?? "", options)]);
}

function drawChoices(path, overview, number, isFollowing) {
  const title = byId("turn-title");
  title.textContent = `Turn ${number.replace(".", ", step ")}`;
  if (number === NOW) title.textContent = "A prompt built now";
  title.href = linkTo(path, number);

  const numbers = callNumbers(overview);
  const place = numbers.includes(number) ? numbers.indexOf(number) : numbers.length;
  const lead = (id, target) => {
    byId(id).disabled = target === undefined;
    byId(id).onclick = () => goTo(path, target);
  };
  lead("previous", numbers[place - 1]);
  lead("following", numbers[place + 1]);
  lead("latest", numbers.length ? null : undefined);
  lead("now", NOW);
  byId("latest").ariaPressed = String(isFollowing && number !== NOW);
  byId("now").ariaPressed = String(number === NOW);
  byId("now").hidden = overview.proxied;
}

function drawFigures({ tokens, budget, mode, state, parts }) {
  const isKnown = budget < UNKNOWN_BUDGET;
  let spent = `${whole(tokens)} tokens, window unknown`;
  if (isKnown) spent = `${whole(tokens)} of ${whole(budget)} tokens`;
  byId("turn-figures").textContent = `${spent} · ${mode} · ${state}`;
  drawBudget(byId("budget"), parts, isKnown ? budget : tokens);
}

/* A narrow screen shows one pane at a time. */
function choosePane(name) {
  byId("panes").dataset.shown = name;
  for (const tab of byId("pane-tabs").children) {
    tab.ariaPressed = String(tab.value === name);
  }
}

for (const tab of byId("pane-tabs").children) tab.onclick = () => choosePane(tab.value);
