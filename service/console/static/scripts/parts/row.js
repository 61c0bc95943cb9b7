// Fields for one row of a version's inputs, starting from the training means.

import { fill, h, newId } from "../dom.js";
import { field, select } from "./frame.js";
import { reworded } from "./remedies.js";

const MOST_FIELDS = 60;
const MOST_CHOICES = 200; // a longer list of categories is searched, not scrolled
const FRACTION = "1 = 100%"; // the unit of a spreadsheet's percentages
const OTHER = "\0";

/** `read()` gives the row as the API takes it, and `mark` shows messages beside their fields. */
export function rowFields(inputs, { source, options }) {
  const isScaled = options.standardize !== false && options.fit_intercept !== false;
  const controls = inputs.map((input) => {
    const start = input.step == null ? input.mean : rounded(input.mean, isScaled && input.step);
    return {
      name: input.name,
      ...CONTROLS[input.type]({ ...input, start }, source.decimal ?? "."),
    };
  });
  const cells = () => controls.map(({ name, value }) => [name, value()]);
  const read = () => Object.fromEntries(cells());
  if (inputs.length > MOST_FIELDS) {
    const { control, value } = json("The row", read(), 12);
    const element = field(`The ${inputs.length} inputs, as JSON`, control);
    return { element, read: value, edited: () => [], mark() {} };
  }

  const first = read();
  const notes = controls.map(() => h("span"));
  const fields = controls.map(({ name, control, extra, hint }, at) => {
    const element = field(name, control, [hint, notes[at]]);
    control.after(extra ?? "");
    element.addEventListener("input", () => markOne(at));
    return element;
  });

  function markOne(at, marks = []) {
    const note = (mark) =>
      h(
        mark.isError ? "span.remark.error" : "span.remark.warning",
        reworded(mark.message, mark.code),
      );
    fill(notes[at], marks.map(note));
    controls[at].control.ariaInvalid = marks.some(({ isError }) => isError) || null;
  }

  return {
    element: h("div.fields", fields),
    read,
    edited: () => cells().filter(([name, cell]) => cell != null && cell !== first[name]),
    mark: (marks) =>
      controls.forEach(({ name }, at) =>
        markOne(
          at,
          marks.filter(({ column }) => column === name),
        ),
      ),
  };
}

// Only the server reads a cell. The browser's own number and date fields would drop or alter it.
const CONTROLS = {
  number({ start, unit }, decimal) {
    const control = h("input", { value: String(start ?? "").replace(".", decimal) });
    const suffix = unit !== FRACTION && unit; // a unit such as % must be written
    function value() {
      const text = control.value.trim();
      if (suffix && /^[-+.,e\d]+$/.test(text)) return `${text} ${suffix}`;
      const isPlain = decimal === "." && JSON.stringify(Number(text)) === text && text !== "null";
      return isPlain ? Number(text) : text || null;
    }
    return { control, hint: suffix ? `In ${unit}` : unit, value };
  },
  category({ levels = [] }) {
    levels.sort(new Intl.Collator("en", { numeric: true }).compare);
    if (levels.length > MOST_CHOICES) {
      const list = h(
        "datalist",
        { id: newId() },
        levels.map((value) => h("option", { value })),
      );
      return { ...plain(h("input", { list: list.id, value: levels[0] })), extra: list };
    }
    const typed = h("input", { hidden: true, "aria-label": "The other value" });
    const pairs = [
      ...levels.map((level) => [level, level]),
      ["", "(missing)"],
      [OTHER, "Another value…"],
    ];
    const control = select(pairs, { onchange: () => (typed.hidden = control.value !== OTHER) });
    return { control, extra: typed, value: () => (typed.hidden ? control : typed).value || null };
  },
  text: () => plain(h("textarea", { rows: 3 })),
  date: ({ start }) => plain(h("input", { value: start })),
  vector: ({ name, start }) => json(`Column '${name}'`, start, 3),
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

/** To the second digit of the column's spread, where that is known. */
function rounded(mean, spread) {
  if (Array.isArray(mean)) return mean.map((one, at) => rounded(one, spread[at]));
  const places = Math.max(1 - Math.floor(Math.log10(spread)), 0);
  return spread && places <= 100 ? Number(mean.toFixed(places)) : mean;
}
