// The confusion matrix. With many classes, it shows those that are mixed up most.

import { h } from "../dom.js";
import { percent, whole } from "../format.js";
import { card, clipped, scrolling } from "./frame.js";

const MOST_CLASSES = 10;
const MOST_NAMED = 5; // with more, columns are numbered as the rows are
const OTHER = Symbol("any class that is not shown");

export function confusionCard({ confusion, per_class }) {
  const all = per_class.map(({ label }) => label);
  const isPart = all.length > MOST_CLASSES;
  const shown = isPart ? mostConfused(confusion, all) : all;
  const columns = isPart ? [...shown, OTHER] : shown;
  const counts = new Map(shown.map((label) => [label, columns.map(() => 0)]));
  for (const { actual, predicted, count } of confusion) {
    if (counts.has(actual)) {
      counts.get(actual)[columns.indexOf(counts.has(predicted) ? predicted : OTHER)] += count;
    }
  }

  const numbered = shown.length > MOST_NAMED;
  const name = (label) => (label === OTHER ? "another class" : String(label));
  const title = (label, at) => (label === OTHER ? "Other" : numbered ? at + 1 : clipped(label));
  const row = (actual, position) => {
    const total = counts.get(actual).reduce((a, b) => a + b);
    const cell = (count, at) =>
      h(
        at === position ? "td.right" : "td",
        {
          "--share": count && 0.25 + (0.75 * count) / total, // so that one mistake still shows
          title: `${name(actual)} taken for ${name(columns[at])}: ${percent(count / total || 0)}`,
        },
        count ? whole(count) : h("span.unseen", "0"),
      );
    return h(
      "tr",
      h("th", { scope: "row" }, clipped(actual)),
      numbered && h("th.muted", { "aria-hidden": "true" }, position + 1),
      counts.get(actual).map(cell),
    );
  };

  const titles = columns.map((label, at) =>
    h("th", { scope: "col", title: name(label), "aria-label": name(label) }, title(label, at)),
  );
  const part = isPart ? ` The ${shown.length} most confused of ${whole(all.length)}.` : "";
  return card(
    "Confusion matrix",
    { about: `True classes down, predictions across.${part}` },
    scrolling(
      h(
        numbered ? "table.matrix.dense" : "table.matrix",
        { "--columns": columns.length },
        h(
          "thead",
          h("tr", h("th", { colspan: numbered ? 2 : 1 }, h("span.unseen", "True class")), titles),
        ),
        h("tbody", shown.map(row)),
      ),
    ),
  );
}

/** The classes of the commonest mistakes, with each pair side by side. */
function mostConfused(confusion, all) {
  const mistakes = confusion.filter(({ actual, predicted }) => actual !== predicted);
  mistakes.sort((a, b) => b.count - a.count);
  const ranked = mistakes.flatMap(({ actual, predicted }) => [actual, predicted]);
  return [...new Set([...ranked, ...all])].slice(0, MOST_CLASSES);
}
