// One row's answer: its probabilities, and why.

import { h } from "../dom.js";
import { counted, percent, signed } from "../format.js";
import { shareBars, signedBars } from "./bars.js";
import { card } from "./frame.js";
import { warningNotice } from "./notices.js";

export const TOP_CLASSES = 6;
const TOP_COLUMNS = 10;
const TOP_PAIRS = 3;

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

export function answerCard(reply, nClasses) {
  const [[labels], [shares]] = [reply.top_classes, reply.top_probabilities];
  const bars = labels.map((label, at) => ({ label, value: shares[at] }));
  if (nClasses > labels.length) {
    const label = counted(nClasses - labels.length, "other class", "other classes");
    bars.push({ label, value: Math.max(1 - sum(shares), 0) });
  }
  return card(
    "Prediction",
    {},
    h(
      "p",
      { role: "status" },
      h("span.figure", String(labels[0])),
      h("span.muted", ` at ${percent(shares[0])}`),
    ),
    warningNotice(reply),
    shareBars(bars),
  );
}

export function explanationCard({ prediction, against, log_odds, baseline, contributions, pairs }) {
  const bars = contributions
    .slice(0, TOP_COLUMNS)
    .map((c) => ({ label: c.column, value: c.log_odds }));
  const rest = contributions.slice(TOP_COLUMNS);
  if (rest.length) {
    bars.push({
      label: counted(rest.length, "other column"),
      value: sum(rest.map((c) => c.log_odds)),
    });
  }
  const joint = pairs
    .slice(0, TOP_PAIRS)
    .map(({ columns, log_odds }) => ({ label: columns.join(" × "), value: log_odds }));
  const words = contributions
    .filter(({ words }) => words?.length)
    .map(({ column, words }) => [
      h("h3", `The strongest words in ${column}`),
      signedBars(words.map(({ word, log_odds }) => ({ label: word, value: log_odds }))),
    ]);
  return card(
    "Explanation",
    {
      about: `Why ${prediction} and not ${against}. The parts add up to log-odds of ${signed(log_odds)}.`,
    },
    signedBars([...bars, { label: "(baseline)", value: baseline }]),
    joint.length > 0 && [h("h3", "Of which the strongest pairs give"), signedBars(joint)],
    words,
  );
}
