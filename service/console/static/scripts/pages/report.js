// A version's report, in pictures.

import { get, modelPath, versionPath } from "../api.js";
import { h } from "../dom.js";
import { counted, decimals, percent, significant } from "../format.js";
import * as links from "../links.js";
import { classesCard } from "../parts/classes.js";
import { columnsCard } from "../parts/columns.js";
import { confusionCard } from "../parts/confusion.js";
import { abstentionCard, calibrationCard, lossCard, searchCard } from "../parts/curves.js";
import { versionHeading } from "../parts/frame.js";
import { warningNotice } from "../parts/notices.js";
import { strongestCard } from "../parts/strongest.js";

export async function reportPage({ model, version }) {
  const [report, { history }] = await Promise.all([
    get(versionPath(model, version)),
    get(modelPath(model)),
  ]);
  const strongest = await strongestCard(report);
  const metrics = report.metrics ?? report.validation;
  const wasLive = history.some((change) => change.live && change.version === report.version);
  const columns = columnsCard();
  columns.show(report.columns);
  return [
    versionHeading(report, "Report"),
    !wasLive &&
      h(
        "div.notice.warning",
        h("strong", "This version did not go live"),
        h("p", report.reason, " ", h("a", { href: links.model(model) }, "See the versions")),
      ),
    warningNotice(report.warnings),
    h("dl.figures", metrics && qualityFigures(metrics), fitFigure(report)),
    h(
      "div.pair",
      metrics && confusionCard(metrics),
      strongest,
      metrics && calibrationCard(metrics),
      metrics?.precision_coverage.length > 1 && abstentionCard(metrics),
      report.search.length > 0 && searchCard(report),
      report.fit.loss_curve.length > 0 && lossCard(report),
    ),
    h("div.pair", metrics && classesCard(metrics), columns.element),
  ];
}

const figure = (name, value, note) =>
  h("div.card", h("dt", name), h("dd.figure", value), h("dd.hint", note));

function qualityFigures(metrics) {
  const { method, n_rows } = metrics;
  const rows = method.endsWith("fold") ? `${method}, held out` : counted(n_rows, "held-out row");
  return [
    figure("Accuracy", percent(metrics.accuracy), rows),
    figure(
      "Log-loss",
      decimals(metrics.log_loss),
      `Guessing gives ${decimals(metrics.baseline_log_loss)}`,
    ),
    figure(
      "Calibration error",
      percent(metrics.calibration_error),
      `Mean confidence ${percent(metrics.mean_confidence)}`,
    ),
  ];
}

const fitFigure = ({ fit }) =>
  figure(
    "Training",
    `${significant(fit.seconds, 2)} s`,
    `${fit.converged ? "Converged" : "Did not converge"}, λ = ${significant(fit.l2)}`,
  );
