// What each step beyond the linear model gained on held-out rows.

import { h } from "../dom.js";
import { decimals } from "../format.js";
import { track } from "./bars.js";
import { FORMS } from "./figures.js";
import { card, named, table } from "./frame.js";

const COLUMNS = { Step: "", "Log-loss": "meter", Gain: "number", Kept: "" };

export function formsCard({ forms, embeddings }) {
  const worst = Math.max(...forms.map(({ log_loss }) => log_loss)) || 1;
  const verdict = (kept) => h(kept ? "span.badge.good" : "span.badge", kept ? "Yes" : "No");
  const rows = [
    ...embeddings.map(({ column, gain, kept }) => [
      named(`Embedding of ${column}`),
      "",
      decimals(gain),
      verdict(kept),
    ]),
    ...forms.map(({ form, log_loss, gain, kept }, at) => [
      FORMS[form],
      h("div", track(log_loss / worst, !kept && "faint"), decimals(log_loss)),
      decimals(at ? gain : null),
      verdict(kept),
    ]),
  ];
  const about = "On held-out rows. Unless it was asked for, a step is kept only for a clear gain.";
  return card("What each step gained", { about }, table("Steps", COLUMNS, rows));
}
