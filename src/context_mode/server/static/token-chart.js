/* The chart of each model call's tokens: what was sent, against sending everything. */

import { legend, legendKey } from "./bars.js";
import { element, svgElement } from "./dom.js";
import { callNumber, compact, whole } from "./format.js";

const HEIGHT = 150;
const LEFT = 40;
const RIGHT = 16;
const TOP = 14;
const FLOOR = HEIGHT - 22;
const LABEL_WIDTH = 70;
const MOST_CUT_LINES = 30; // more would hatch the chart, so their triangles stand alone
const ARROW_STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/* Returns the calls whose prompt was compacted since the call before. */
export function compactedCalls(calls) {
  return calls.filter(
    (call, index) => call.compactions > (calls[index - 1]?.compactions ?? 0),
  );
}

export class TokenChart {
  #frame = element("div", { className: "cm-plot" });
  #readout = element("div", { className: "cm-readout" });
  #calls = [];
  #selected = 0;
  #onSelect;

  /* `onSelect`, if given, hears of the call that a click or an arrow key chooses. */
  constructor(box, onSelect = null) {
    this.#onSelect = onSelect;
    const keys = [
      legendKey("cm-raw", "everything"),
      legendKey("cm-sent", "sent"),
      legendKey("cm-budget", "budget"),
      legendKey("cm-compaction", "compaction"),
    ];
    box.replaceChildren(this.#readout, legend(...keys), this.#frame);
    new ResizeObserver(() => this.#draw()).observe(this.#frame);
    if (!onSelect) return;
    box.tabIndex = 0;
    box.classList.add("cm-selectable");
    box.onkeydown = (event) => {
      const call = this.#calls[this.#selected + ARROW_STEPS[event.key]];
      if (call) onSelect(call);
    };
  }

  /* `calls` are oldest first. Without `selected`, the cursor is on the last. */
  show(calls, selected = null) {
    this.#calls = calls;
    this.#selected = calls.indexOf(selected ?? calls.at(-1));
    this.#draw();
  }

  #draw() {
    const calls = this.#calls;
    if (!calls.length) {
      this.#readout.textContent = "";
      this.#frame.replaceChildren(
        element("p", { className: "cm-empty" }, "No answered calls yet."),
      );
      return;
    }
    const scale = new Scale(calls, Math.max(240, this.#frame.clientWidth));
    const compacted = new Set(compactedCalls(calls));
    const cursor = svgElement("g", {});
    const plot = svgElement(
      "svg",
      { width: scale.width, height: HEIGHT, role: "img", "aria-label": "Tokens" },
      tokenAxis(scale),
      turnAxis(scale, calls),
      compactionMarks(scale, calls, compacted),
      tokenLines(scale, calls),
      cursor,
    );
    const point = (index) => {
      const call = calls[index];
      cursor.replaceChildren(...cursorMarks(scale, index, call));
      const sent = whole(call.sent_tokens);
      const figures = `${sent} tokens, against ${whole(call.raw_tokens)}`;
      const note = compacted.has(call) ? ", compacted" : "";
      this.#readout.textContent = `Turn ${callNumber(call)}: ${figures}${note}`;
    };
    const indexAt = (event) =>
      scale.nearest(event.clientX - plot.getBoundingClientRect().left);
    plot.onpointermove = (event) => point(indexAt(event));
    plot.onpointerleave = () => point(this.#selected);
    plot.onclick = (event) => this.#onSelect?.(calls[indexAt(event)]);
    point(this.#selected);
    this.#frame.replaceChildren(plot);
  }
}

/* Maps a call's index and its tokens to pixels. */
class Scale {
  constructor(calls, width) {
    const highest = calls.reduce(
      (most, call) => Math.max(most, call.raw_tokens, call.sent_tokens * 1.1),
      1,
    );
    this.width = width;
    this.last = calls.length - 1;
    this.tokenStep = roundStep(highest, 4);
    this.top = Math.ceil(highest / this.tokenStep) * this.tokenStep;
    this.span = width - RIGHT - LEFT;
  }

  x(index) {
    return LEFT + this.span * (this.last ? index / this.last : 0.5);
  }

  y(tokens) {
    return FLOOR - ((FLOOR - TOP) * tokens) / this.top;
  }

  nearest(x) {
    const index = Math.round(((x - LEFT) / this.span) * this.last);
    return Math.min(this.last, Math.max(0, index));
  }
}

/* Returns a round number, of which at most `count` reach `total`. */
function roundStep(total, count) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(total / count)));
  const sizes = [1, 2, 5, 10].map((factor) => factor * power);
  return sizes.find((size) => size * count >= total);
}

function upright(x, kind) {
  return svgElement("line", { class: kind, x1: x, x2: x, y1: TOP, y2: FLOOR });
}

function tokenAxis(scale) {
  const axis = svgElement("g", {});
  for (let tokens = 0; tokens <= scale.top; tokens += scale.tokenStep) {
    const y = scale.y(tokens);
    const ends = { x1: LEFT, x2: LEFT + scale.span, y1: y, y2: y };
    const place = { x: LEFT - 8, y: y + 4, "text-anchor": "end" };
    axis.append(
      svgElement("line", { class: "cm-grid", ...ends }),
      svgElement("text", place, compact(tokens)),
    );
  }
  return axis;
}

function turnAxis(scale, calls) {
  const axis = svgElement("g", { class: "cm-turns" });
  const spacing = roundStep(calls.length, Math.floor(scale.width / LABEL_WIDTH));
  calls.forEach((call, index) => {
    const isRound = (calls[0].turn + index) % spacing === 0 && index >= spacing / 2;
    if (index > 0 && !isRound) return;
    const place = { x: scale.x(index), y: HEIGHT - 5, "text-anchor": "middle" };
    axis.append(svgElement("text", place, callNumber(call)));
  });
  return axis;
}

function compactionMarks(scale, calls, compacted) {
  const marks = svgElement("g", {});
  calls.forEach((call, index) => {
    if (!compacted.has(call)) return;
    const x = scale.x(index);
    const triangle = `M${x - 4.5},${TOP - 8}h9l-4.5,8z`;
    if (compacted.size <= MOST_CUT_LINES) marks.append(upright(x, "cm-cut"));
    marks.append(svgElement("path", { class: "cm-compaction", d: triangle }));
  });
  return marks;
}

function tokenLines(scale, calls) {
  // A budget far above the conversation would flatten the lines, so it is left out
  // until it is in range.
  const points = (field) =>
    calls
      .map((call, index) => [scale.x(index), scale.y(call[field])])
      .filter(([, y]) => y >= TOP)
      .join(" ");
  const line = (kind, field) =>
    svgElement("polyline", { class: `cm-line ${kind}`, points: points(field) });
  const base = `${scale.x(scale.last)},${FLOOR} ${scale.x(0)},${FLOOR}`;
  const area = `${points("sent_tokens")} ${base}`;
  return svgElement(
    "g",
    {},
    svgElement("polygon", { class: "cm-area", points: area }),
    line("cm-budget", "budget"),
    line("cm-raw", "raw_tokens"),
    line("cm-sent", "sent_tokens"),
  );
}

function cursorMarks(scale, index, call) {
  const cx = scale.x(index);
  const dot = (kind, tokens) =>
    svgElement("circle", { class: `cm-dot ${kind}`, cx, cy: scale.y(tokens), r: 4 });
  return [
    upright(cx, "cm-cursor"),
    dot("cm-raw", call.raw_tokens),
    dot("cm-sent", call.sent_tokens),
  ];
}
