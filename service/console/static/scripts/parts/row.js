// Fields for one row of a version's inputs, starting from the training means.

import { h, newId } from "../dom.js";
import { field, select } from "./frame.js";

const MOST_FIELDS = 60;
const MOST_CHOICES = 200; // a longer list of categories is searched, not scrolled

/** `read()` gives the row as the API takes it. `decimal` is the training file's mark. */
export function rowFields(inputs, decimal = ".") {
  const controls = inputs.map((input) => ({ ...input, ...CONTROLS[input.type](input, decimal) }));
  const read = () => Object.fromEntries(controls.map(({ name, value }) => [name, value()]));
  if (inputs.length > MOST_FIELDS) {
    const { control, value } = json("The row", read(), 12);
    return { element: field(`The ${inputs.length} inputs, as JSON`, control), read: value };
  }
  const fields = controls.map(({ name, control, hint, list }) => [
    field(name, control, hint),
    list,
  ]);
  return { element: h("div.fields", fields), read };
}

const CONTROLS = {
  number({ mean, unit }, decimal) {
    const control = h("input", { type: "number", step: "any", value: rounded(mean) });
    // A unit such as % must be written, and a written number has the training file's mark.
    const value = () =>
      unit ? `${control.value.replace(".", decimal)} ${unit}` : control.valueAsNumber;
    return { control, hint: unit && `In ${unit}`, value: () => (control.value ? value() : null) };
  },
  category({ levels = [] }) {
    levels.sort(new Intl.Collator("en", { numeric: true }).compare);
    if (levels.length <= MOST_CHOICES) {
      return plain(select([...levels.map((level) => [level, level]), ["", "(missing)"]]));
    }
    const list = h(
      "datalist",
      { id: newId() },
      levels.map((value) => h("option", { value })),
    );
    return { ...plain(h("input", { list: list.id, value: levels[0] })), list };
  },
  text: () => plain(h("textarea", { rows: 3 })),
  date: ({ mean }) => plain(h("input", { type: "date", value: mean })),
  vector: ({ name, mean }) => json(`Column '${name}'`, mean.map(rounded), 3),
};

const plain = (control) => ({ control, value: () => control.value || null });

function json(what, start, rows) {
  const text = Array.isArray(start) ? `[${start.join(", ")}]` : JSON.stringify(start, null, 2);
  const control = h("textarea.code", { rows, spellcheck: "false" }, text);
  const value = () => {
    try {
      return JSON.parse(control.value.trim() || "null");
    } catch (error) {
      throw new Error(`${what} is not valid JSON: ${error.message}.`);
    }
  };
  return { control, value };
}

const rounded = (mean) => (Math.abs(mean) >= 100 ? Math.round(mean) : Number(mean.toPrecision(3)));
