// Shows the page that the address names. A page is an async function that returns its elements.

import { key } from "./api.js";
import { fill, h } from "./dom.js";
import * as links from "./links.js";
import { driftPage } from "./pages/drift.js";
import { effectsPage } from "./pages/effects.js";
import { extendPage } from "./pages/extend.js";
import { keyPage } from "./pages/key.js";
import { modelPage } from "./pages/model.js";
import { modelsPage } from "./pages/models.js";
import { predictPage } from "./pages/predict.js";
import { reportPage } from "./pages/report.js";
import { trainPage } from "./pages/train.js";
import { dropDetachedCharts } from "./parts/chart.js";
import { heading } from "./parts/frame.js";
import { errorNotice } from "./parts/notices.js";

const PAGES = [
  [/^#?\/?$/, modelsPage],
  [/^#\/train(?:\/(?<model>[^/]+))?$/, trainPage],
  [/^#\/train\/(?<model>[^/]+)\/rows$/, extendPage],
  [/^#\/models\/(?<model>[^/]+)$/, modelPage],
  [/^#\/models\/(?<model>[^/]+)\/(?<version>\d+)$/, reportPage],
  [/^#\/models\/(?<model>[^/]+)\/(?<version>\d+)\/predict$/, predictPage],
  [/^#\/models\/(?<model>[^/]+)\/(?<version>\d+)\/effects$/, effectsPage],
  [/^#\/models\/(?<model>[^/]+)\/(?<version>\d+)\/drift$/, driftPage],
];

const main = document.querySelector("main");
const forgetKey = document.querySelector("#forget-key");
let visit = new AbortController();

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.setAttribute("aria-busy", "true");
  const page = await build(signal).catch((error) =>
    error.needsKey ? keyPage(error, show) : problemPage(error),
  );
  if (signal.aborted) return;
  fill(main, page).removeAttribute("aria-busy");
  dropDetachedCharts();
  forgetKey.hidden = !key.get();
  document.title = `${main.querySelector("h1").textContent} · softmax`;
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main.querySelector("h1")).focus({ preventScroll: true });
}

async function build(signal) {
  for (const [pattern, page] of PAGES) {
    const found = pattern.exec(location.hash);
    if (!found) continue;
    const { model, version } = found.groups ?? {};
    return page({ model: model && decodeURIComponent(model), version, signal });
  }
  throw new Error("There is no such page.");
}

const problemPage = (error) => [
  heading("This page cannot be shown"),
  errorNotice(error),
  h("p", h("a", { href: links.home }, "All models")),
];

forgetKey.addEventListener("click", () => {
  key.forget();
  show();
});
// A link to the page that is open fires no hashchange, but its reader expects a fresh page.
addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && show());
addEventListener("hashchange", show);
// A file that misses the drop zone would otherwise replace the console.
for (const type of ["dragover", "drop"]) {
  addEventListener(
    type,
    (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );
}
show();
