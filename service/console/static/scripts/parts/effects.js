// One class's share of a reply of /effects: a curve, bars for levels, or a heat map for a pair.

import { h } from "../dom.js";
import { signed, significant, whole } from "../format.js";
import { signedBars } from "./bars.js";
import { lineChart } from "./chart.js";
import { card, named } from "./frame.js";
import { matrix } from "./matrix.js";

const MOST_BARS = 24; // so that a day's hours all show
const MOST_LEVELS = 10; // along a side of a heat map
const MOST_STEPS = 8; // along a number, in a heat map
const LEAST_REACH = 0.5; // of a scale of log-odds, so that a slight effect looks slight
const DAY_MS = 864e5;

const reach = (values) => Math.max(LEAST_REACH, ...values.map(Math.abs));

export function columnCard({ axes: [axis], effects }, k) {
  const picture = axis.type === "category" ? levels : curve;
  return card(named(axis.column), {}, picture(axis, effects[k]));
}

function curve({ column, type, values }, effects) {
  const isDate = type === "date";
  const points = values
    .map((value, at) => ({ x: isDate ? timeOf(value) : value, y: effects[at] }))
    .filter((_, at) => values[at] != null);
  const [first, last] = [points[0], points.at(-1)];
  const format = isDate ? dateFormat(values[0]) : numberFormat(points.map(({ x }) => x));
  const ends = [first, last].map(({ x, y }) => `${signed(y)} at ${format(x)}`);
  return [
    lineChart({
      summary: `The effect of ${column} runs from ${ends.join(" to ")}.`,
      series: [
        { name: column, style: "line", points },
        { name: "No effect", style: "guide", points: [first, last].map(({ x }) => ({ x, y: 0 })) },
      ],
      x: {
        title: column,
        format,
        min: first.x,
        max: last.x,
        ticks: { includeBounds: false, maxTicksLimit: isDate ? 4 : 6 },
      },
      y: {
        title: "Log-odds",
        format: (y) => significant(y),
        suggestedMin: -LEAST_REACH,
        suggestedMax: LEAST_REACH,
      },
    }),
    values.at(-1) == null && h("p.hint", `A gap adds ${signed(effects.at(-1))}.`),
  ];
}

function levels({ values }, effects) {
  const shown = strongest(effects, MOST_BARS);
  const bars = shown.map((at) => ({ label: values[at], value: effects[at] }));
  const rest = values.length > shown.length;
  return [
    signedBars(bars, reach(bars.map(({ value }) => value))),
    rest && h("p.hint", `The ${shown.length} strongest of ${whole(values.length)}.`),
  ];
}

export function pairCard({ axes: [down, across], effects }, k) {
  const grid = effects[k];
  const rows = stops(
    down,
    grid.map((row) => Math.hypot(...row)),
  );
  const columns = stops(
    across,
    grid[0].map((_, at) => Math.hypot(...grid.map((row) => row[at]))),
  );
  if (down.type !== "category") rows.reverse(); // so that it rises, as an axis does
  const most = reach(rows.flatMap((row) => columns.map(({ at }) => grid[row.at][at])));

  function cell(i, j) {
    const [row, column] = [rows[i], columns[j]];
    const effect = grid[row.at][column.at];
    return {
      share: Math.abs(effect) / most,
      isFor: effect > 0,
      text: significant(Math.round(10 * effect) / 10 || 0),
      note: `${down.column} ${row.title}, ${across.column} ${column.title}: ${signed(effect)}`,
    };
  }

  const titles = (found) => found.map(({ title }) => title);
  return card(
    named(`${down.column} × ${across.column}`),
    {},
    matrix({ corner: down.column, rows: titles(rows), columns: titles(columns), cell }),
  );
}

/** The places along an axis that a heat map has room for. */
function stops({ type, values }, sizes) {
  if (type === "category")
    return strongest(sizes, MOST_LEVELS).map((at) => ({ at, title: values[at] }));
  const known = values.filter((value) => value != null);
  const count = Math.min(known.length, MOST_STEPS);
  const places = Array.from({ length: count }, (_, n) =>
    Math.round((n * (known.length - 1)) / (count - 1 || 1)),
  );
  const format = type === "date" ? String : numberFormat(places.map((at) => known[at]));
  return places.map((at) => ({ at, title: format(known[at]) }));
}

/** The positions of the largest, in their own order. */
const strongest = (sizes, most) =>
  [...sizes.keys()]
    .sort((a, b) => Math.abs(sizes[b]) - Math.abs(sizes[a]))
    .slice(0, most)
    .sort((a, b) => a - b);

/** With enough digits to tell these numbers apart, as years and latitudes need. */
function numberFormat(numbers) {
  const span = numbers.at(-1) - numbers[0] || 1;
  const size = Math.max(Math.abs(numbers[0]), Math.abs(numbers.at(-1)), span);
  return (number) => significant(number, Math.min(3 + Math.floor(Math.log10(size / span)), 17));
}

const isClock = (text) => /^\d\d:/.test(text);
const timeOf = (text) =>
  Date.parse(isClock(text) ? `1970-01-01T${text}Z` : text?.slice(0, 10)) / DAY_MS;
const dateFormat = (example) => (days) =>
  new Date(days * DAY_MS).toISOString().slice(...(isClock(example) ? [11, 16] : [0, 10]));
