// A version's report, in pictures.

import { get, modelPath, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import * as links from "../links.js";
import { dropDetachedCharts } from "../parts/chart.js";
import { classesCard } from "../parts/classes.js";
import { columnsCard } from "../parts/columns.js";
import { confusionCard } from "../parts/confusion.js";
import {
  abstentionCard,
  calibrationCard,
  lossCard,
  pathCard,
  searchCard,
} from "../parts/curves.js";
import { figures } from "../parts/figures.js";
import { formsCard } from "../parts/forms.js";
import { select, versionHeading } from "../parts/frame.js";
import { titledNotice, warningNotice } from "../parts/notices.js";
import { strongestCard } from "../parts/strongest.js";
import { suspectsCard } from "../parts/suspects.js";

const MEASURES = [
  ["validation", "On the validation rows"],
  ["metrics", "On held-out training rows"],
];

export async function reportPage({ model, version }) {
  const [report, { history }] = await Promise.all([
    get(versionPath(model, version)),
    get(modelPath(model)),
  ]);
  const strongest = await strongestCard(report);
  const wasLive = history.some((change) => change.live && change.version === report.version);
  const columns = columnsCard();
  columns.show(report.columns);

  const measured = h("div.stack");
  function measure(metrics) {
    const confusion = metrics && confusionCard(metrics);
    fill(
      measured,
      figures(report, metrics),
      h("div.pair", confusion?.element, strongest),
      metrics &&
        h(
          "div.pair",
          calibrationCard(metrics),
          metrics.precision_coverage.length > 1 && abstentionCard(metrics),
          classesCard(metrics, confusion.choose),
          report.suspect_rows.length > 0 && suspectsCard(report),
        ),
    );
  }
  measure(report.validation ?? report.metrics);
  function onchange({ target }) {
    measure(report[target.value]);
    dropDetachedCharts();
  }

  const chooser =
    report.validation &&
    report.metrics &&
    select(MEASURES, { "aria-label": "Rows measured", onchange });
  return [
    versionHeading(report, "Report", chooser),
    !wasLive &&
      titledNotice(
        "This version did not go live",
        report.reason,
        " ",
        h("a", { href: links.model(model) }, "See the versions"),
      ),
    report.extension && h("p.muted", extended(report.extension)),
    warningNotice(report),
    measured,
    h("h2.section", "How it was fitted"),
    h(
      "div.pair",
      (report.forms.length > 1 || report.embeddings.length > 0) && formsCard(report),
      report.search.length > 0 && searchCard(report),
      report.path.length > 0 && pathCard(report),
      report.fit.loss_curve.length > 0 && lossCard(report),
      columns.element,
    ),
  ];
}

const extended = ({ version, added_rows, replaced_rows }) =>
  `It has the rows of version ${version}, with ${counted(added_rows, "row")} added and ` +
  `${counted(replaced_rows, "row")} replaced.`;
