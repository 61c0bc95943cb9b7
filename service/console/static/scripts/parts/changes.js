// How a new version's options differ from those of the live one.

import { spelt } from "../api.js";
import { h } from "../dom.js";
import { named, table } from "./frame.js";

// These speak of one request, and not of the model.
const NOT_CARRIED = ["model", "promote", "expect_live", "wait", "extend"];

export const carriedOptions = ({ options }) =>
  Object.fromEntries(Object.entries(options).filter(([name]) => !NOT_CARRIED.includes(name)));

export function changesFrom(live, options) {
  const before = carriedOptions(live);
  const text = (value) => spelt(value).sort().join(", ");
  const rows = Object.keys({ ...before, ...carriedOptions({ options }) })
    .map((name) => [name, text(before[name]), text(options[name])])
    .filter(([, old, now]) => old || now);
  const kept = rows.filter(([, old, now]) => old === now).map(([name, old]) => `${name} (${old})`);
  const changed = rows.filter(([, old, now]) => old !== now);
  const cells = changed.map((row) => row.map((cell) => named(cell || "–")));
  const titles = { Changed: "", [`Version ${live.version}`]: "", "New version": "" };
  return [
    kept.length > 0 && h("p.hint", `As in version ${live.version}: ${kept.join("; ")}.`),
    changed.length > 0 && table("Changed options", titles, cells),
  ];
}
