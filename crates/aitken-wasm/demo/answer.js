// Shows an answer: spans in their text, the labels of tokens, classes or a number.

import { element } from "./element.js";

// A model may have thousands of classes, and a text as many spans.
const SHOWN_CLASSES = 10;
const LISTED_SPANS = 200;

// Hues that are this many degrees apart stay distinct for the longest.
const GOLDEN_ANGLE = 137.5;

/** The hue of each label, which stays while the user types. */
const hues = new Map();

function coloured(made, label) {
  if (!hues.has(label)) hues.set(label, 210 + GOLDEN_ANGLE * hues.size);
  made.style.setProperty("--hue", hues.get(label));
  return made;
}

/** A table with a row for each list of some cells and a probability. */
function bars(rows) {
  const row = ([cells, probability]) =>
    element(
      "tr",
      {},
      ...cells.map((cell) => element("th", { scope: "row" }, element("bdi", {}, cell))),
      element("td", { className: "bar" }, element("progress", { value: probability })),
      element("td", {}, `${(100 * probability).toFixed(1)}%`),
    );
  return element("table", {}, ...rows.map(row));
}

function showSpans({ text, spans }) {
  // The offsets count code points, and a string's own indices count UTF-16.
  const characters = Array.from(text);
  const shown = element("p", { className: "text", dir: "auto" });
  let next = 0;
  for (const { start, end, label } of spans) {
    const mark = coloured(element("mark", {}, characters.slice(start, end).join("")), label);
    mark.dataset.label = label;
    shown.append(characters.slice(next, start).join(""), mark);
    next = end;
  }
  shown.append(characters.slice(next).join(""));
  if (spans.length === 0) return [shown, element("p", { className: "hint" }, "No spans.")];
  const listed = spans.slice(0, LISTED_SPANS);
  return [shown, bars(listed.map((span) => [[span.text, span.label], span.probability]))];
}

function showTokens({ labels, probabilities }) {
  return [bars(labels.map((label, at) => [[`${at + 1}`, label], probabilities[at][label]]))];
}

function showRow({ label, labels, probabilities = {} }) {
  const decided = labels ? labels.join(", ") || "No label" : String(label);
  const ranked = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  const rows = ranked.slice(0, SHOWN_CLASSES).map(([name, probability]) => [[name], probability]);
  return [element("p", { className: "label" }, decided), bars(rows)];
}

/** The elements that show a line of `predict --json --probabilities`. */
export function showAnswer(answer) {
  if (answer.spans) return showSpans(answer);
  return "label" in answer ? showRow(answer) : showTokens(answer);
}
