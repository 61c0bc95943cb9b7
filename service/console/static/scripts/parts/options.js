// The options that a person may need beyond the target. A blank one is left to the server.

import { h } from "../dom.js";
import { field, select } from "./frame.js";

const DETECT = ["", "Detect"];

export const readingOptions = () =>
  group("How to read the file", [
    field(
      "Decimal mark",
      select([DETECT, [".", "1,234.5"], [",", "1.234,5"]], { name: "decimal" }),
    ),
    field(
      "Date order",
      select([DETECT, ["dmy", "Day first"], ["mdy", "Month first"], ["ymd", "Year first"]], {
        name: "date_order",
      }),
    ),
    field(
      "Delimiter",
      select(
        [
          DETECT,
          ["comma", "Comma"],
          ["semicolon", "Semicolon"],
          ["tab", "Tab"],
          ["|", "|"],
          ["space", "Space"],
        ],
        { name: "delimiter" },
      ),
    ),
    field(
      "Header row",
      h("input", { name: "header_row", type: "number", min: 0, placeholder: "Detect" }),
      "0 if there is none.",
    ),
    field("Sheet", h("input", { name: "sheet", placeholder: "Detect" })),
  ]);

export const fittingOptions = () =>
  group("How to train", [
    field(
      "Weight decay λ",
      h("input", {
        name: "l2",
        type: "number",
        min: 0,
        step: "any",
        placeholder: "Search for the best",
      }),
    ),
    field(
      "Rows with gaps",
      select(
        [
          ["", "Fill the gaps in"],
          ["drop", "Leave the rows out"],
        ],
        { name: "missing" },
      ),
    ),
    field(
      "Classes",
      select(
        [
          ["", "Weigh by their rows"],
          ["balanced", "Weigh equally"],
        ],
        { name: "class_weight" },
      ),
    ),
    field(
      "Go live",
      select(
        [
          ["", "If it is safe"],
          ["false", "Not yet"],
        ],
        { name: "promote" },
      ),
    ),
  ]);

function group(title, fields) {
  const element = h("details", h("summary", title), h("div.fields", fields));
  const values = () => {
    const given = [...element.querySelectorAll("[name]")].filter(({ value }) => value);
    return Object.fromEntries(given.map(({ name, value }) => [name, value]));
  };
  return { element, values };
}
