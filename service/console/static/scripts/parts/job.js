// Sending a training job, and following it to its end.

import { call, get, post, Refusal } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, decimals, significant, whole } from "../format.js";
import { card } from "./frame.js";

const POLL_MS = 250;

/** Shows progress in `place`, and resolves to the report; or to null if the page is left. */
export async function runJob(place, file, fields, signal) {
  const stage = h("strong", { role: "status" }, "Sending the file");
  const [detail, clock] = [h("span.muted"), h("span.muted.number")];
  let cancelled = false;
  // Once the server has the file, only a DELETE stops the job, and that needs the job's id.
  const cancel = h(
    "button",
    { type: "button", onclick: () => (cancelled = cancel.disabled = true) },
    "Cancel",
  );
  fill(
    place,
    card(
      "Training",
      { about: "The job goes on if you leave this page.", action: cancel },
      h("progress", { "aria-label": "Training" }),
      h("div.row.spread", h("div.row", stage, detail), clock),
    ),
  );
  cancel.focus();

  const started = Date.now();
  let job = await post("train", { file, fields: { ...fields, wait: false } });
  while (job.state === "queued" || job.state === "running") {
    const [name, figures = ""] = describe(job);
    if (stage.textContent !== name) stage.textContent = name; // or it is read aloud again
    detail.textContent = figures;
    clock.textContent = `${Math.round((Date.now() - started) / 1000)} s`;
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    // A job that has just ended cannot be cancelled; its state says so next.
    if (cancelled) await call("DELETE", `jobs/${job.id}`).catch(() => {});
    if (signal.aborted) return null;
    job = await get(`jobs/${job.id}`);
  }
  if (job.error) throw new Refusal(job.error);
  return signal.aborted ? null : job.result;
}

function describe({ state, progress }) {
  const { stage, iteration, objective } = progress ?? {};
  if (stage === "searching") {
    const best = objective == null ? "" : `, best log-loss ${decimals(objective)}`;
    return ["Choosing λ", `${counted(iteration, "value")} tried${best}`];
  }
  if (stage === "fitting") {
    const loss = objective == null ? "" : `, objective ${significant(objective, 6)}`;
    return ["Fitting", `iteration ${whole(iteration)}${loss}`];
  }
  return [state === "queued" ? "Waiting for another job" : "Reading the data"];
}
