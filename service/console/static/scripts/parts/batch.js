// A file in, and a CSV of its predictions out.

import { send } from "../api.js";
import { h } from "../dom.js";
import { card, select } from "./frame.js";
import { warningNotice } from "./notices.js";
import { PREDICTING } from "./options.js";
import { fileTrial } from "./trial.js";

const ROUTES = [
  ["predict", "Best class"],
  ["predict_proba", "Every probability"],
];

export function batchCard(model, version, signal) {
  const route = select(ROUTES, { "aria-label": "What to download" });
  const keep = h("input", { type: "checkbox", checked: true });

  async function answer(file, options) {
    const fields = { ...options, model, version, keep: keep.checked ? "*" : null };
    const request = { file, fields, accept: "text/csv", signal };
    const { body, header } = await send("POST", route.value, request);
    const href = URL.createObjectURL(body);
    signal.addEventListener("abort", () => URL.revokeObjectURL(href));
    const download = `${file.name.replace(/(\.\w+)?(\.gz)?$/, "")}-predictions.csv`;
    const link = h("a", { href, download }, download);
    link.click();
    const listed = (name) => JSON.parse(header(`softmax-${name}`) ?? "[]");
    return [
      h("p", { role: "status" }, "Downloaded ", link, ", with a line for each row, in order."),
      warningNotice({ warnings: listed("warnings"), notices: listed("notices") }),
    ];
  }

  const invitation = "Drop a file to download its predictions";
  const { zone, reading, result } = fileTrial(invitation, PREDICTING, answer, signal);
  const keeping = h("label.check", keep, "Copy the file's own columns beside them");
  return card("A whole file", { action: route }, zone, keeping, result, reading);
}
