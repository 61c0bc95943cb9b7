// Trying a version, on one row or on a file.

import { get, post, versionPath } from "../api.js";
import { h } from "../dom.js";
import { answerCard, explanationCard, TOP_CLASSES } from "../parts/answer.js";
import { batchCard } from "../parts/batch.js";
import { curlCard } from "../parts/curl.js";
import { card, versionHeading } from "../parts/frame.js";
import { outlet } from "../parts/notices.js";
import { reworded } from "../parts/remedies.js";
import { rowFields } from "../parts/row.js";

export async function predictPage({ model, version, signal }) {
  const path = versionPath(model, version);
  const [report, { inputs }] = await Promise.all([get(path), get(`${path}/inputs`)]);
  const row = rowFields(inputs, report);
  const waiting = card(
    "Prediction",
    {},
    h("p.muted", "Fill in the row to see its probabilities, and why."),
  );
  const results = h("div.stack", waiting);
  const update = outlet(results);
  const query = { model, version };
  let edits = 0;

  async function answer() {
    const [json, asked] = [{ rows: [row.read()] }, edits];
    const request = { query: { ...query, top_k: TOP_CLASSES }, json };
    const mark = (marks) => asked === edits && row.mark(marks);
    const [reply, { explanations }] = await Promise.all([
      post("predict", request),
      post("explain", { query, json }),
    ]).catch(async (error) => {
      if (error.status !== 422) throw error;
      mark(await refusalsOf(row.edited()));
      throw new Error(reworded(error.message, error.code)); // a file's options are no remedy here
    });
    mark((reply.notices ?? []).map((notice, at) => ({ ...notice, message: reply.warnings[at] })));
    return [
      answerCard(reply, report.classes.length),
      explanationCard(explanations[0]),
      curlCard("predict", request),
    ];
  }

  /** A refusal has no field for its column, and tells of one only. So each cell is sent alone. */
  async function refusalsOf(cells) {
    const tries = cells.map(([column, cell]) => {
      const request = {
        query: { ...query, absent: "impute" },
        json: { rows: [{ [column]: cell }] },
      };
      const refusal = ({ code, message }) => ({ column, code, message, isError: true });
      return post("predict", request).then(() => [], refusal);
    });
    return (await Promise.all(tries)).flat();
  }

  const form = h(
    "form.stack",
    {
      // An answer must never stand beside a row that it is not the answer to.
      oninput() {
        edits++;
        results.classList.toggle("stale", !waiting.isConnected);
      },
      async onsubmit(event) {
        event.preventDefault();
        const asked = edits;
        if (!(await update(answer))) return;
        results.classList.toggle("stale", asked !== edits);
        if (asked !== edits) return;
        const wrong = form.querySelector("[aria-invalid]");
        if (wrong) requestAnimationFrame(() => wrong.focus());
        else results.firstChild.scrollIntoView({ block: "nearest" });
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
