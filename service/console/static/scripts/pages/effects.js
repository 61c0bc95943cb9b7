// What a version has learned of each column, and of its strongest pairs.

import { get, versionPath } from "../api.js";
import { h } from "../dom.js";
import { dropDetachedCharts } from "../parts/chart.js";
import { columnCard, pairCard } from "../parts/effects.js";
import { classChooser, versionHeading } from "../parts/frame.js";
import { outlet } from "../parts/notices.js";

const DATE_PARTS = [".days", ".month", ".weekday", ".hour"];

export async function effectsPage({ model, version }) {
  const path = `${versionPath(model, version)}/effects`;
  const [report, { learned }] = await Promise.all([get(versionPath(model, version)), get(path)]);
  const ofLength = (n) =>
    learned.map(({ columns }) => columns).filter(({ length }) => length === n);
  const singles = [...new Set([...ofLength(1).flat(), ...report.columns.flatMap(sources)])];
  const chooser = classChooser(report.classes, () =>
    Promise.all(galleries.map(({ draw }) => draw())).then(dropDetachedCharts),
  );

  /** Shows `step` more pictures at a time, as a wide table has thousands. */
  function gallery({ title, about, all, step, picture, layout }) {
    const place = h("div.stack");
    const [update, replies] = [outlet(place), []];
    // A constant has no effect to give, nor has a part of a date that the model left out.
    const ask = (column) =>
      get(path, { column }).catch((error) =>
        error.code === "unknown_column" ? null : Promise.reject(error),
      );

    function draw() {
      return update(async () => {
        const found = (await Promise.all(replies)).filter(Boolean);
        return [
          h(
            layout,
            found.map((reply) => picture(reply, chooser.selectedIndex)),
          ),
          replies.length < all.length &&
            h(
              "div",
              h(
                "button",
                { onclick: () => more().then(dropDetachedCharts) },
                `More ${title.toLowerCase()}`,
              ),
            ),
        ];
      });
    }

    function more() {
      replies.push(...all.slice(replies.length, replies.length + step).map(ask));
      return draw();
    }

    const head = h("div", h("h2.section", title), h("p.hint", about));
    return { element: all.length > 0 && [head, place], draw, more };
  }

  const galleries = [
    gallery({
      title: "Columns",
      about: "What a value adds to the log-odds of the chosen class, against the average class.",
      all: singles,
      step: 9,
      picture: columnCard,
      layout: "div.gallery",
    }),
    gallery({
      title: "Pairs",
      about:
        "What two columns add together, beyond their own effects. The first runs down, and the second across.",
      all: ofLength(2),
      step: 4,
      picture: pairCard,
      layout: "div.pair",
    }),
  ];
  await Promise.all(galleries.map(({ more }) => more()));
  const none =
    "This version takes only text or vectors. Its report has the strongest coefficients.";
  return [
    versionHeading(report, "Effects", singles.length > 0 && h("label.row", "Effects on", chooser)),
    singles.length ? galleries.map(({ element }) => element) : h("p.muted", none),
  ];
}

function sources({ name, type }) {
  if (type === "date") return DATE_PARTS.map((part) => name + part);
  return type === "number" || type === "category" ? [name] : [];
}
