// The options that a person may need. A blank one is left to the server.

import { spelt } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { field, select } from "./frame.js";

// `blank` says what the server then does. `choices` and `columns` make pairs of value and text.
export const READING = {
  decimal: { label: "Decimal mark", choices: { ".": "1,234.5", ",": "1.234,5" } },
  date_order: {
    label: "Date order",
    choices: { dmy: "Day first", mdy: "Month first", ymd: "Year first" },
  },
  delimiter: {
    label: "Delimiter",
    choices: { comma: "Comma", semicolon: "Semicolon", tab: "Tab", "|": "|", space: "Space" },
  },
  quoting: { label: "Quotes", choices: { standard: "Enclose fields", none: "Are plain text" } },
  encoding: {
    label: "Encoding",
    examples: ["utf-8", "utf-16", "windows-1250", "windows-1251", "windows-1252", "gbk", "cp932"],
  },
  sheet: { label: "Sheet" },
  header_row: { label: "Header row", hint: "0 if there is none." },
  skip_rows: { label: "Rows to skip below it", blank: "None" },
  skip_footer: { label: "Rows to skip at the end", blank: "None" },
};

export const PREDICTING = {
  ...READING,
  absent: {
    label: "Absent columns",
    blank: "Refuse the file",
    choices: { impute: "Take them as gaps" },
  },
};

const asItIs = (name) => [[name, name]];

export const FITTING = {
  form: {
    label: "Form",
    blank: "The simplest that fits",
    choices: { linear: "Linear", curves: "With curves", pairs: "With curves and pairs" },
  },
  l2: { label: "Weight decay λ", blank: "Search for the best" },
  l1: { label: "Lasso", blank: "None", examples: ["auto"], hint: "A number, or auto." },
  max_columns: { label: "Columns at most", blank: "No limit" },
  missing: {
    label: "Rows with gaps",
    blank: "Fill the gaps in",
    choices: { drop: "Leave the rows out" },
  },
  class_weight: {
    label: "Classes",
    blank: "Weigh by their rows",
    choices: { balanced: "Weigh equally" },
  },
  weight: { label: "Row weights", blank: "None", columns: asItIs },
  weight_kind: {
    label: "Weights and repeats are",
    choices: { count: "Counts", survey: "Survey weights" },
  },
  split: {
    label: "Hold rows out",
    choices: { random: "At random" },
    columns: (name) => [
      [`group:${name}`, `By ${name}`],
      [`time:${name}`, `The latest by ${name}`],
    ],
  },
  id: { label: "Row ids", blank: "None", columns: asItIs },
  store_rows: {
    label: "Training rows",
    blank: "Do not keep them",
    choices: { true: "Keep them, to add more" },
  },
  promote: {
    label: "Go live",
    blank: "If it is safe",
    choices: { if_better: "If better on validation", false: "Not yet" },
  },
  gaps: {
    label: "Values that mean a gap",
    blank: "As in age:-9999, one on each line",
    lines: true,
  },
};

/** A control for an option that has none of its own here, so that it can be seen and cleared. */
export const plainControl = (name, value) => ({
  label: name,
  blank: "Default",
  lines: typeof value === "object",
});

/**
 * Controls that show the object `options` and write to it. What nobody touches stays exactly as it
 * was. `draw(columns)` offers a file's columns.
 */
export function optionGroup(title, controls, options, onchange) {
  const fields = h("div.fields", { onchange });

  function draw(columns = []) {
    const drawn = Object.entries(controls).map(([name, control]) => {
      function oninput({ target: { value } }) {
        const lines = value.split("\n").filter((line) => line.trim());
        if (lines.length) options[name] = control.lines ? lines : lines[0];
        else delete options[name];
      }
      return optionField(control, spelt(options[name]), columns, { name, oninput });
    });
    fill(fields, drawn);
  }

  draw();
  return { element: h("details", h("summary", title), fields), draw };
}

function optionField(control, values, columns, attributes) {
  const { label, hint, blank = "Detect", choices, examples, lines } = control;
  const value = values.join(lines ? "\n" : ", ");
  if (choices || control.columns) {
    const ofColumns = control.columns ? columns.flatMap(control.columns) : [];
    const pairs = [["", blank], ...Object.entries(choices ?? {}), ...ofColumns];
    if (!pairs.some(([known]) => known === value)) pairs.push([value, value]);
    return field(label, select(pairs, attributes, value), hint);
  }
  const list =
    examples &&
    h(
      "datalist",
      { id: newId() },
      examples.map((one) => h("option", one)),
    );
  const own = { ...attributes, placeholder: blank, spellcheck: "false" };
  const box = lines ? h("textarea", own, value) : h("input", { ...own, value, list: list?.id });
  return [field(label, box, hint), list];
}
