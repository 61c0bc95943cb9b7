// Precision and recall by class, the weakest first.

import { fill, h } from "../dom.js";
import { decimals, percent, whole } from "../format.js";
import { track } from "./bars.js";
import { card, named, table } from "./frame.js";

const FILTER_FROM = 12;
const MOST_ROWS = 500;
const COLUMNS = { Class: "", Rows: "number", Precision: "meter", Recall: "meter", AUC: "number" };

/** With `onChoose(label)`, a class's name is a button. */
export function classesCard({ per_class }, onChoose) {
  const meter = (share) => h("div", track(share ?? 0), percent(share));
  const name = (label) =>
    onChoose ? h("button.link", { onclick: () => onChoose(label) }, named(label)) : named(label);
  const classes = per_class.toSorted((a, b) => (a.recall ?? 2) - (b.recall ?? 2));
  const place = h("div.stack");
  const show = (wanted) => {
    const found = classes.filter(({ label }) => String(label).toLowerCase().includes(wanted));
    const rows = found
      .slice(0, MOST_ROWS)
      .map((c) => [
        name(c.label),
        whole(c.support),
        meter(c.precision),
        meter(c.recall),
        decimals(c.auc),
      ]);
    fill(
      place,
      table("Classes", COLUMNS, rows),
      found.length === 0 && h("p.hint", "No class has that in its name."),
      found.length > MOST_ROWS &&
        h("p.hint", `Search to see the other ${whole(found.length - MOST_ROWS)}.`),
    );
  };
  show("");
  const filter = h("input", {
    type: "search",
    placeholder: "Find a class",
    "aria-label": "Find a class",
    oninput: () => show(filter.value.trim().toLowerCase()),
  });
  const action = classes.length > FILTER_FROM && filter;
  return card("Classes", { about: "The lowest recall first.", action }, place);
}
