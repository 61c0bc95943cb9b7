// The list of models. With none, an invitation to train the first.

import { get, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { decimals, moment, whole } from "../format.js";
import * as links from "../links.js";
import { accuracies } from "../parts/figures.js";
import { heading, named, table } from "../parts/frame.js";
import { runningJobs } from "../parts/job.js";
import { warningNotice } from "../parts/notices.js";
import { trainPage } from "./train.js";

const COLUMNS = {
  Model: "",
  Live: "whole",
  Accuracy: "number",
  "Log-loss": "number",
  Classes: "number",
  Versions: "number",
  Trained: "number",
};

export async function modelsPage({ signal }) {
  const { models } = await get("models");
  if (!models.length) return trainPage({ signal });
  const rows = models.map(({ model, live_version: live, versions }) => [
    h("a", { href: links.model(model) }, named(model)),
    live ? h("a", { href: links.report(model, live) }, `Version ${live}`) : h("span.muted", "None"),
    h("span"),
    h("span"),
    h("span"),
    whole(versions.length),
    h("span.muted"),
  ]);
  addFigures(models, rows, signal);
  return [
    heading("Models", {
      about: "Figures are the live version's, on held-out rows.",
      actions: h("a.button.primary", { href: links.train() }, "Train a model"),
    }),
    await runningJobs(signal),
    warningNotice({ warnings: models.flatMap(({ error }) => error ?? []) }),
    h("div.card.long", table("Models", COLUMNS, rows)),
  ];
}

/** One report at a time, so that a long list neither waits for them nor floods the server. */
async function addFigures(models, rows, signal) {
  for (const [at, { model, live_version: live }] of models.entries()) {
    if (signal.aborted) return;
    const report = live && (await get(versionPath(model, live)).catch(() => null));
    const [, , accuracy, logLoss, classes, , trained] = rows[at];
    fill(accuracy, accuracies(report ?? {}));
    fill(logLoss, decimals(report?.metrics?.log_loss));
    fill(classes, report ? whole(report.classes.length) : "–");
    fill(trained, report ? moment(report.created) : live && "Cannot be read");
  }
}
