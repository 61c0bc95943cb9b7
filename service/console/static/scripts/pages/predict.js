// Trying a version, on one row or on a file.

import { get, post, versionPath } from "../api.js";
import { h } from "../dom.js";
import { answerCard, explanationCard, TOP_CLASSES } from "../parts/answer.js";
import { batchCard } from "../parts/batch.js";
import { curlCard } from "../parts/curl.js";
import { card, versionHeading } from "../parts/frame.js";
import { outlet } from "../parts/notices.js";
import { rowFields } from "../parts/row.js";

export async function predictPage({ model, version, signal }) {
  const path = versionPath(model, version);
  const [report, { inputs }] = await Promise.all([get(path), get(`${path}/inputs`)]);
  const row = rowFields(inputs, report.source.decimal);
  const waiting = card(
    "Prediction",
    {},
    h("p.muted", "Fill in the row to see its probabilities, and why."),
  );
  const results = h("div.stack", waiting);
  const update = outlet(results);

  async function answer() {
    const [query, json] = [{ model, version }, { rows: [row.read()] }];
    const request = { query: { ...query, top_k: TOP_CLASSES }, json };
    const [reply, { explanations }] = await Promise.all([
      post("predict", request),
      post("explain", { query, json }),
    ]);
    return [
      answerCard(reply, report.classes.length),
      explanationCard(explanations[0]),
      curlCard("predict", request),
    ];
  }

  const form = h(
    "form.stack",
    {
      // An answer must never stand beside a row that it is not the answer to.
      oninput: () => results.classList.toggle("stale", !waiting.isConnected),
      async onsubmit(event) {
        event.preventDefault();
        await update(answer);
        results.classList.remove("stale");
        results.firstChild.scrollIntoView({ block: "nearest" });
      },
    },
    row.element,
    h("div", h("button.primary", "Predict")),
  );
  // Text has no mean to start from.
  const hasMeans = inputs.every(({ type }) => type !== "text");
  if (hasMeans) await update(answer);
  const about = `${hasMeans ? "Numbers start at their training means. " : ""}An empty field is a missing value.`;
  return [
    versionHeading(report, "Predict"),
    h(
      "div.workbench",
      card("One row", { about }, form),
      results,
      batchCard(model, version, signal),
    ),
  ];
}
