// A version's headline figures.

import { h } from "../dom.js";
import { counted, decimals, percent, significant } from "../format.js";

export const FORMS = { linear: "Linear", curves: "Curves", pairs: "Curves and pairs" };

const figure = (name, value, ...notes) =>
  h(
    "div.card",
    h("dt", name),
    h("dd.figure", value),
    notes.map((note) => note && h("dd.hint", note)),
  );

/** For a table's cell: the held-out accuracy, and never without that on validation rows. */
export const accuracies = ({ metrics, validation }) => [
  percent(metrics?.accuracy),
  validation && h("div.hint", `${percent(validation.accuracy)} on validation`),
];

/** `shown` is either of the report's sets of metrics. The other's figures stand below its own. */
export function figures({ metrics, validation, fit }, shown) {
  const [other, where] =
    shown === metrics ? [validation, "on validation rows"] : [metrics, "held out"];
  const penalty = fit.l1 ? `lasso ${significant(fit.l1)}` : `λ\u00a0=\u00a0${significant(fit.l2)}`;
  return h(
    "dl.figures",
    shown && [
      figure(
        "Accuracy",
        percent(shown.accuracy),
        shown === metrics ? heldOut(metrics) : counted(shown.n_rows, "validation row"),
        other && `${percent(other.accuracy)} ${where}`,
      ),
      figure(
        "Log-loss",
        decimals(shown.log_loss),
        `Guessing gives ${decimals(shown.baseline_log_loss)}`,
        other && `${decimals(other.log_loss)} ${where}`,
      ),
      figure(
        "Calibration error",
        percent(shown.calibration_error),
        `Mean confidence ${percent(shown.mean_confidence)}`,
        other && `${percent(other.calibration_error)} ${where}`,
      ),
    ],
    figure(
      "Training",
      `${significant(fit.seconds, 2)} s`,
      `${FORMS[fit.form]}, ${penalty}`,
      !fit.converged && "Did not converge",
    ),
  );
}

const heldOut = ({ method, n_rows }) =>
  method.startsWith("holdout")
    ? method.replace("holdout", counted(n_rows, "held-out row"))
    : `${method}, held out`;
