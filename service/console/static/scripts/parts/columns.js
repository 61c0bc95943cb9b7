// A table of columns: as inferred, with a way to correct each type, or as a version used them.

import { fill, h } from "../dom.js";
import { whole } from "../format.js";
import { card, named, select, table } from "./frame.js";

const TYPES = ["number", "category", "text", "date", "vector", "ignored"];
const MOST_ROWS = 200;

/** With `onType(name, type)`, the types can be changed. Give the columns to `show`. */
export function columnsCard(about, onType) {
  const place = h("div.stack");
  const filter = h("input", {
    type: "search",
    placeholder: "Find a column",
    "aria-label": "Find a column",
    oninput: () => show(all),
  });
  let all = [];

  function typeCell({ name, type }) {
    if (!onType || !TYPES.includes(type)) return h("span.badge", type);
    const onchange = ({ target }) => onType(name, target.value);
    return select(
      TYPES.map((kind) => [kind, kind]),
      { name: `type:${name}`, "aria-label": `Type of ${name}`, onchange },
      type,
    );
  }

  function show(columns) {
    all = columns;
    filter.hidden = columns.length <= 20;
    const wanted = filter.value.trim().toLowerCase();
    const found = columns.filter(({ name }) => name.toLowerCase().includes(wanted));
    const rows = found.slice(0, MOST_ROWS).map((column) => {
      const cells = [named(column.name), typeCell(column), column.reason];
      return onType ? [...cells, h("span.clip", column.sample.join(" · "))] : cells;
    });
    const titles = { Column: "", Type: "", Why: "prose", ...(onType && { Values: "prose" }) };
    keepingPlace(place, () =>
      fill(
        place,
        table("Columns", titles, rows, (at) => found[at].type.match(/ignored|target/)?.[0]),
        found.length > MOST_ROWS &&
          h("p.hint", `Search to see the other ${whole(found.length - MOST_ROWS)}.`),
      ),
    );
  }

  return { element: card("Columns", { about, action: filter }, place), show };
}

/** Someone who is working down the table keeps their focus and their scroll position. */
function keepingPlace(place, redraw) {
  const focused = place.contains(document.activeElement) && document.activeElement.ariaLabel;
  const { scrollTop = 0, scrollLeft = 0 } = place.firstChild ?? {};
  redraw();
  Object.assign(place.firstChild, { scrollTop, scrollLeft });
  const same = [...place.querySelectorAll("select")].find(({ ariaLabel }) => ariaLabel === focused);
  same?.focus({ preventScroll: true });
}
