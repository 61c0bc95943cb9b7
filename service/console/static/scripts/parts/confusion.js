// The confusion matrix. With many classes, it shows those that are mixed up most, or any one.

import { fill, h } from "../dom.js";
import { counted, percent, whole } from "../format.js";
import { shareBars } from "./bars.js";
import { card, select } from "./frame.js";
import { matrix } from "./matrix.js";

const MOST_CLASSES = 10;

const total = (cells) => cells.reduce((sum, { count }) => sum + count, 0);

/** With many classes, `choose(label)` shows what one of them is taken for. */
export function confusionCard({ confusion, per_class }) {
  const all = per_class.map(({ label }) => label);
  const [title, about] = ["Confusion matrix", "True classes down, predictions across."];
  if (all.length <= MOST_CLASSES) return { element: card(title, { about }, grid(confusion, all)) };

  const overview = [
    h("p.hint", `${about} The ${MOST_CLASSES} most confused of ${whole(all.length)}.`),
    grid(confusion, mostConfused(confusion, all), "(other)"),
  ];
  const place = h("div.stack", overview);
  const show = () =>
    fill(place, chooser.value ? oneClass(confusion, all[chooser.value]) : overview);
  const choices = [["", "Most confused"], ...all.map((label, at) => [String(at), String(label)])];
  const chooser = select(choices, { "aria-label": "Class to look into", onchange: show });

  function choose(label) {
    chooser.value = all.indexOf(label);
    show();
    chooser.focus();
  }

  return { element: card(title, { action: chooser }, place), choose };
}

/** `rest` titles a last column, for the predictions of classes that are not shown. */
function grid(confusion, shown, rest) {
  const columns = rest ? [...shown, rest] : shown;
  const rows = shown.map((label) => confusion.filter(({ actual }) => actual === label));
  function cell(row, column) {
    const isHere = ({ predicted }) =>
      column < shown.length ? predicted === shown[column] : !shown.includes(predicted);
    const count = total(rows[row].filter(isHere));
    const share = count && count / total(rows[row]);
    return {
      share: share && 0.25 + 0.75 * share, // so that one mistake still shows
      isFor: row === column,
      text: count ? whole(count) : h("span.unseen", "0"),
      note: `${shown[row]} taken for ${columns[column]}: ${percent(share)}`,
    };
  }
  return matrix({ corner: "True class", rows: shown, columns, cell });
}

function oneClass(confusion, label) {
  const part = (title, own, other) => {
    const cells = confusion.filter((cell) => cell[own] === label).sort((a, b) => b.count - a.count);
    const bars = cells.slice(0, MOST_CLASSES).map((cell) => ({
      label: cell[other],
      value: cell.count / total(cells),
      tone: cell[other] !== label && "negative",
      note: counted(cell.count, "row"),
    }));
    return [h("h3", title), cells.length ? shareBars(bars) : h("p.muted", "No rows.")];
  };
  return [
    part(`Rows of ${label} are taken for`, "actual", "predicted"),
    part(`Rows taken for ${label} are really`, "predicted", "actual"),
  ];
}

/** The classes of the commonest mistakes, with each pair side by side. */
function mostConfused(confusion, all) {
  const mistakes = confusion.filter(({ actual, predicted }) => actual !== predicted);
  mistakes.sort((a, b) => b.count - a.count);
  const ranked = mistakes.flatMap(({ actual, predicted }) => [actual, predicted]);
  return [...new Set([...ranked, ...all])].slice(0, MOST_CLASSES);
}
