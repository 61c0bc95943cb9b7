// Adding rows to those that the live version kept, which trains a new version.

import { get, modelPath, post, Refusal, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import * as links from "../links.js";
import { card, heading } from "../parts/frame.js";
import { summary } from "../parts/inspection.js";
import { runJob, runningJobs } from "../parts/job.js";
import { errorNotice } from "../parts/notices.js";
import { READING } from "../parts/options.js";
import { fileTrial } from "../parts/trial.js";

export async function extendPage({ model, signal }) {
  const { live_version: live } = await get(modelPath(model));
  const report = live && (await get(versionPath(model, live)));
  if (!report?.options.store_rows) throw new Refusal({ error: "", code: "no_stored_rows" });
  const place = h("div.stack");

  async function offer(file, options) {
    const inspection = await post("inspect", { file, fields: options, signal });
    const failure = h("div.stack");
    const onError = (error) => fill(failure, errorNotice(error));
    const fields = { ...options, model, extend: live, expect_live: live };
    const onclick = () => runJob({ form, place, file, fields, signal, onError });
    const submit = h("button.primary", { onclick }, "Add them and train");
    return [h("h3", file.name), summary(inspection), failure, h("div", submit)];
  }

  const { zone, reading, result } = fileTrial(
    "Drop a file of labelled rows",
    READING,
    offer,
    signal,
  );
  const { id } = report.options;
  const about = id ? `A row replaces any stored one with the same ${id}.` : "Every row is added.";
  const form = card("New rows", { about }, zone, reading, result);
  return [
    heading(`Add rows to ${model}`, {
      crumbs: [
        ["Models", links.home],
        [model, links.model(model)],
      ],
      about: `They join the ${counted(report.n_rows, "row")} of version ${live}, and its options stay.`,
    }),
    await runningJobs(signal, { model }),
    form,
    place,
  ];
}
