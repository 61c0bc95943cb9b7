// A report's charts of how well a version does, and of how it was fitted.

import { counted, decimals, percent, significant, whole } from "../format.js";
import { lineChart } from "./chart.js";
import { card } from "./frame.js";

const shareAxis = (title, range) => ({
  title,
  format: (share) => `${significant(100 * share)}%`,
  ...range,
});

export function calibrationCard({ calibration, calibration_error }) {
  const points = calibration
    .filter((bin) => bin.count)
    .map((bin) => ({ x: bin.confidence, y: bin.accuracy, note: counted(bin.count, "row") }));
  const largest = Math.max(...calibration.map((bin) => bin.count));
  const sizes = calibration
    .filter((bin) => bin.count)
    .map((bin) => 2 + 6 * Math.sqrt(bin.count / largest));
  return card(
    "Calibration",
    { about: "On the dashed line, confidence means what it says. Larger dots hold more rows." },
    lineChart({
      summary: `Confidence and accuracy differ by ${percent(calibration_error)} on average.`,
      series: [
        { name: "Rows of like confidence", style: "scatter", points, pointRadius: sizes },
        {
          name: "Perfect",
          style: "guide",
          points: [
            { x: 0, y: 0 },
            { x: 1, y: 1 },
          ],
        },
      ],
      x: shareAxis("Confidence", { min: 0, max: 1 }),
      y: shareAxis("Accuracy", { min: 0, max: 1 }),
    }),
  );
}

export function abstentionCard({ precision_coverage: curve, accuracy }) {
  const points = (field) =>
    curve.map((point) => ({
      x: point.coverage,
      y: point[field],
      note: `Confidence of ${percent(point.threshold)} or more`,
    }));
  return card(
    "Answering only when sure",
    { about: "How often the most confident rows are right. Dashed: the 95% lower bound." },
    lineChart({
      summary: `Precision against coverage. With every row answered, it is ${percent(accuracy)}.`,
      series: [
        { name: "Precision", style: "line", points: points("precision") },
        { name: "Lower bound", style: "guide", points: points("precision_low") },
      ],
      x: shareAxis("Rows answered", { min: 0, max: 1 }),
      y: shareAxis("Right", { max: 1 }),
    }),
  );
}

export function searchCard({ search, fit }) {
  const points = search.map(({ l2, log_loss }) => ({ x: l2, y: log_loss }));
  const about = "More weight decay makes a simpler model.";
  return trialsCard("The search for λ", about, "λ", points, fit.l2);
}

export function pathCard({ path, fit }) {
  const points = path.map(({ l1, log_loss, n_features }) => ({
    x: l1,
    y: log_loss,
    count: n_features,
    note: `${counted(n_features, "feature")} in use`,
  }));
  const about = "A stronger lasso keeps fewer features, which the dashed line counts.";
  return trialsCard("The lasso path", about, "Lasso", points, fit.l1);
}

/** Held-out log-loss at each strength of a penalty. A point's `count` goes on a second axis. */
function trialsCard(title, about, penalty, points, strength) {
  points.sort((a, b) => a.x - b.x);
  const distance = ({ x }) => Math.abs(Math.log(x / strength));
  const chosen = points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  const summary = `${counted(points.length, "value")} tried; ${significant(strength)} was chosen.`;
  const counts = "count" in chosen && points.map(({ x, count }) => ({ x, y: count }));
  return card(
    title,
    { about: `${about} ${summary}` },
    lineChart({
      summary,
      series: [
        { name: "Tried", style: "dots", points },
        { name: "Chosen", style: "mark", points: [chosen] },
        counts && { name: "In use", style: "guide", points: counts, yAxisID: "right" },
      ].filter(Boolean),
      x: {
        title: penalty,
        type: "logarithmic",
        format: significant,
        afterBuildTicks: keepPowersOfTen,
      },
      y: { title: "Held-out log-loss", format: decimals },
      right: counts && { title: "Features", format: whole, min: 0, ticks: { precision: 0 } },
    }),
  );
}

export function lossCard({ fit }) {
  const { loss_curve: curve, iterations } = fit;
  const stride = iterations / Math.max(curve.length - 1, 1); // a long curve comes thinned
  const ending = fit.converged ? "converged" : `stopped short (${fit.stop.replace("_", " ")})`;
  const summary = `The final fit ${ending} after ${counted(iterations, "iteration")}.`;
  return card(
    "Loss curve",
    { about: summary },
    lineChart({
      summary,
      series: [
        {
          name: "Final fit",
          style: curve.length > 30 ? "line" : "dots",
          points: curve.map((y, at) => ({ x: Math.round(at * stride), y })),
        },
      ],
      x: {
        title: "Iteration",
        format: whole,
        min: 0,
        max: iterations || 1,
        ticks: { precision: 0 },
      },
      y: { title: "Objective", format: (value) => significant(value, 6) },
    }),
  );
}

function keepPowersOfTen(scale) {
  const powers = scale.ticks.filter(({ value }) => /^1e/.test(value.toExponential()));
  if (powers.length > 1) scale.ticks = powers;
}
