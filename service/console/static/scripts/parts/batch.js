// A file in, and a CSV of its predictions out.

import { send } from "../api.js";
import { fill, h } from "../dom.js";
import { dropZone } from "./drop.js";
import { card, select } from "./frame.js";
import { outlet, warningNotice } from "./notices.js";
import { readingOptions } from "./options.js";

export function batchCard(model, version, signal) {
  const place = h("div.stack");
  const update = outlet(place);
  const reading = readingOptions();
  const route = select(
    [
      ["predict", "Best class"],
      ["predict_proba", "Every probability"],
    ],
    { "aria-label": "What to download" },
  );

  async function answer(file) {
    fill(place, h("progress", { "aria-label": "Predicting" }));
    const fields = { model, version, ...reading.values() };
    const response = await send("POST", route.value, { file, fields, accept: "text/csv" });
    const href = URL.createObjectURL(await response.blob());
    signal.addEventListener("abort", () => URL.revokeObjectURL(href));
    const download = `${file.name.replace(/(\.\w+)?(\.gz)?$/, "")}-predictions.csv`;
    const link = h("a", { href, download }, download);
    link.click();
    return [
      h("p", { role: "status" }, "Downloaded ", link, ", with a line for each row, in order."),
      warningNotice(JSON.parse(response.headers.get("softmax-warnings") ?? "[]")),
    ];
  }

  return card(
    "A whole file",
    { action: route },
    dropZone("Drop a file to download its predictions", (file) => update(() => answer(file))),
    place,
    reading.element,
  );
}
