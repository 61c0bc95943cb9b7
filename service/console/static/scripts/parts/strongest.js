// The coefficients that move one class most.

import { get, versionPath } from "../api.js";
import { h } from "../dom.js";
import { significant } from "../format.js";
import { signedBars } from "./bars.js";
import { card, classChooser } from "./frame.js";
import { outlet } from "./notices.js";

const TERMS = 12;

export async function strongestCard({ model, version, classes, options }) {
  const place = h("div");
  const update = outlet(place);
  const show = () =>
    update(async () => {
      const query = { class: chooser.value, limit: TERMS };
      const { terms } = await get(`${versionPath(model, version)}/strongest`, query);
      return terms.length ? signedBars(terms.map(bar)) : h("p.muted", "No term has any effect.");
    });
  const chooser = classChooser(classes, show);
  await show();
  const scale = options.standardize === false ? "unit" : "standard deviation";
  const about = `Log-odds against the average class; for a number, per ${scale}.`;
  return card("Strongest coefficients", { about, action: chooser }, place);
}

const bar = ({ term, effect, estimate, columns = [] }) => ({
  label: term,
  value: effect,
  isSize: columns.length > 0,
  note: columns.length
    ? "Its typical size. Effects shows its shape."
    : `${significant(estimate)} per unit`,
});
