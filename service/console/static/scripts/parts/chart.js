// Line charts in the page's colours, drawn by Chart.js.

import { fill, h } from "../dom.js";
import { stepThrough } from "./tips.js";

const drawn = new Set();
const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);

const STYLES = {
  line: { ink: "accent", showLine: true, pointRadius: 0, borderWidth: 2 },
  dots: { ink: "accent", showLine: true, pointRadius: 3, borderWidth: 2 },
  scatter: { ink: "accent" },
  guide: { ink: "edge", showLine: true, pointRadius: 0, borderWidth: 1, borderDash: [4, 4] },
  mark: { ink: "against", pointRadius: 6, pointHoverRadius: 7, order: -1 },
};

/** Each series has a `name`, a `style` and `points`; each axis a `title` and a `format`. */
export function lineChart({ summary, series, x, y, right }) {
  const canvas = h("canvas", { role: "img", "aria-label": summary });
  const spoken = h("span.unseen", { role: "status" });
  const frame = h("div.chart", canvas, spoken);
  const said = ({ title, format }, value) => `${title}: ${format(value)}`;
  const describe = ({ raw, dataset }) =>
    [said(x, raw.x), said(dataset.yAxisID ? right : y, raw.y)].concat(raw.note ?? []);
  const beside = right && {
    right: { ...axis(right), position: "right", grid: { display: false } },
  };
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const chart = new Chart(canvas, {
    type: "scatter",
    data: { datasets: series.map(dataset) },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      scales: { x: axis(x), y: axis(y), ...beside },
      plugins: {
        legend: { display: false },
        tooltip: {
          displayColors: false,
          callbacks: { title: ([item]) => item.dataset.label, label: describe },
        },
      },
    },
  });
  const [{ points }] = series;
  stepThrough(canvas, points.length, (index) => {
    const isShown = index != null;
    chart.tooltip.setActiveElements(isShown ? [{ datasetIndex: 0, index }] : [], { x: 0, y: 0 });
    chart.update();
    fill(spoken, isShown && describe({ raw: points[index], dataset: {} }).join(". "));
  });
  drawn.add(chart);
  return frame;
}

export function dropDetachedCharts() {
  for (const chart of drawn) {
    if (!chart.canvas.isConnected && drawn.delete(chart)) chart.destroy();
  }
}

function dataset({ name, style, points, ...own }) {
  const { ink, ...shape } = STYLES[style];
  const colours = { borderColor: colour(ink), backgroundColor: colour(ink) };
  return { label: name, data: points, clip: 8, ...colours, ...shape, ...own };
}

const axis = ({ title, format, ticks, ...range }) => ({
  title: { display: true, text: title, color: colour("muted") },
  ticks: {
    color: colour("muted"),
    maxTicksLimit: 6,
    maxRotation: 0,
    callback: (v) => format(v),
    ...ticks,
  },
  grid: { color: colour("line"), tickLength: 6 },
  border: { display: false },
  ...range,
});

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const chart of drawn) chart.update();
});
