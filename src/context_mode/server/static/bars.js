/* Bar charts, styled by charts.css. Each replaces the contents of `box`. */

import { element } from "./dom.js";
import { counted, duration, whole } from "./format.js";

const STATES = ["active", "compressed", "frozen"];

export function legendKey(kind, ...label) {
  const swatch = element("i", { className: `cm-swatch ${kind}` });
  return element("span", { className: "cm-key" }, swatch, ...label);
}

export const legend = (...keys) => element("div", { className: "cm-legend" }, ...keys);

/* Draws one prompt as a stacked bar. `parts` has its tokens by the name of the part. */
export function drawBudget(box, parts, budget) {
  const used = Object.values(parts).reduce((sum, tokens) => sum + tokens, 0);
  const stack = element("div", { className: "cm-stack" });
  const keys = [];
  for (const [part, tokens] of Object.entries({ ...parts, free: budget - used })) {
    if (tokens <= 0) continue;
    const className = `cm-part-${part}`;
    const segment = element("i", { className, title: `${part}: ${whole(tokens)}` });
    segment.style.flexGrow = tokens;
    stack.append(segment);
    keys.push(legendKey(className, part, element("b", {}, whole(tokens))));
  }
  box.replaceChildren(stack, legend(...keys));
}

/* Draws the median and the 95th percentile of the calls' `field`, for each state. */
export function drawLatency(box, calls, field) {
  const rows = STATES.map((state) => percentiles(state, calls, field));
  const present = rows.filter((row) => row.count);
  const longest = Math.max(1e-9, ...present.map((row) => row.high));
  box.replaceChildren(
    legend(legendKey("cm-median", "median"), legendKey("cm-high", "95th percentile")),
    ...present.map((row) => latencyRow(row, longest)),
  );
}

function percentiles(state, calls, field) {
  const times = calls.filter((call) => call.state === state).map((call) => call[field]);
  times.sort((a, b) => a - b);
  const at = (share) => times[Math.ceil(share * times.length) - 1];
  return { state, count: times.length, median: at(0.5), high: at(0.95) };
}

function latencyRow({ state, count, median, high }, longest) {
  const muted = (text) => element("span", { className: "cm-muted" }, text);
  const track = element("div", { className: "cm-track" });
  for (const [className, seconds] of [
    ["cm-high", high],
    ["cm-median", median],
  ]) {
    const bar = track.appendChild(element("i", { className }));
    bar.style.width = `${(100 * seconds) / longest}%`;
  }
  const figures = [element("b", {}, duration(median)), muted(` / ${duration(high)}`)];
  return element(
    "div",
    { className: `cm-latency cm-${state}`, title: counted(count, "call") },
    element("span", {}, state),
    element("span", {}, ...figures),
    track,
  );
}
