// Whether a file's rows still look like those that a version was trained on.

import { get, post, versionPath } from "../api.js";
import { h } from "../dom.js";
import { counted, percent, whole } from "../format.js";
import { shareBars, track } from "../parts/bars.js";
import { fileTrial } from "../parts/trial.js";
import { card, named, table, versionHeading } from "../parts/frame.js";
import { goodNotice, titledNotice, warningNotice } from "../parts/notices.js";
import { PREDICTING } from "../parts/options.js";

const MOST_SHOWN = 15;

export async function driftPage({ model, version, signal }) {
  const report = await get(versionPath(model, version));
  async function check(file, options) {
    const found = await post("drift", { file, fields: { ...options, model, version }, signal });
    return [
      verdict(file, found),
      warningNotice(found),
      h("div.pair", columnsCard(found), found.classes && answersCard(found)),
    ];
  }
  const { zone, reading, result } = fileTrial(
    "Drop a file of recent rows",
    PREDICTING,
    check,
    signal,
  );
  const about = "It needs no labels, and nothing is stored.";
  return [versionHeading(report, "Drift"), card("Check a file", { about }, zone, reading), result];
}

function verdict(file, { drifted, n_rows, columns, classes, confidence }) {
  const rows = `${counted(n_rows, "row")} of ${file.name}`;
  if (!drifted) return goodNotice(`No drift shows in the ${rows}.`);
  const { length } = columns.filter((column) => column.drifted);
  const parts = [
    length > 0 && counted(length, "column"),
    classes?.drifted && "the shares of the classes",
    confidence?.drifted && "the model's confidence",
  ];
  const where = new Intl.ListFormat("en").format(parts.filter(Boolean));
  return titledNotice("The rows have drifted", `The ${rows} differ from training in ${where}.`);
}

function columnsCard({ columns }) {
  const bars = columns
    .toSorted((a, b) => b.drifted - a.drifted || b.distance - a.distance)
    .slice(0, MOST_SHOWN)
    .map(({ column, distance, drifted }) => ({
      label: drifted ? `${column} (drifted)` : column,
      value: distance,
      tone: drifted ? "negative" : "faint",
    }));
  const about = `The largest change in a share of the rows.${someOf(columns)}`;
  return card("Columns", { about }, shareBars(bars));
}

function answersCard({ classes: { shares }, confidence }) {
  const moved = ({ share, expected }) => Math.abs(share - expected);
  const meter = (share, tone) => h("div", track(share, tone), percent(share));
  const rows = shares
    .toSorted((a, b) => moved(b) - moved(a))
    .slice(0, MOST_SHOWN)
    .map(({ label, share, expected }) => [named(label), meter(expected, "faint"), meter(share)]);
  return card(
    "Predictions",
    { about: `Each class's share of the answers.${someOf(shares)}` },
    table("Predictions", { Class: "", "In training": "meter", "In this file": "meter" }, rows),
    confidence &&
      h(
        "p.hint",
        `Mean confidence is ${percent(confidence.mean)}, and was ${percent(confidence.expected)} on held-out rows.`,
      ),
  );
}

const someOf = ({ length }) =>
  length > MOST_SHOWN ? ` The ${MOST_SHOWN} of ${whole(length)} that moved most.` : "";
