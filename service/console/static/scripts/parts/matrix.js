// A table of coloured cells, each with a note.

import { h } from "../dom.js";
import { named, scrolling } from "./frame.js";
import { withTips } from "./tips.js";

const MOST_ROOMY = 5; // with more columns, long titles stand upright
const SHORT = 3;

/** `cell(row, column)` gives a `share` of ink from 0 to 1, `isFor` its colour, `text` and `note`. */
export function matrix({ corner, rows, columns, cell }) {
  const isDense = columns.length > MOST_ROOMY;
  const upright = isDense && columns.some((title) => String(title).length > SHORT);
  const titles = columns.map((title) => h("th", { scope: "col" }, named(title)));
  const body = rows.map((title, row) => {
    const cells = columns.map((_, column) => {
      const { share, isFor, text, note } = cell(row, column);
      return h("td", { class: isFor && "for", "--share": share, "data-tip": note }, text);
    });
    return h("tr", h("th", { scope: "row" }, named(title)), cells);
  });
  const table = h(
    isDense ? "table.matrix.dense" : "table.matrix",
    { "--columns": columns.length, "--rows": rows.length },
    h("thead", { class: upright && "upright" }, h("tr", h("th", h("span.unseen", corner)), titles)),
    h("tbody", body),
  );
  return withTips(scrolling(table), columns.length);
}
