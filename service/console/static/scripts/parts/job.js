// Sending a training job, and following it to its end.

import { call, get, post, Refusal } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, decimals, significant, whole } from "../format.js";
import * as links from "../links.js";
import { card } from "./frame.js";
import { errorNotice, goodNotice, titledNotice } from "./notices.js";

const POLL_MS = 250;
const SAFE_MS = 1000; // an upload that has this long to go can be cut off before its end arrives

export const isUnfinished = ({ state }) => state === "queued" || state === "running";

/** The `form` gives way to the job's progress in `place`, then to the report; or it returns. */
export async function runJob({ form, place, file, fields, signal, onError }) {
  const [view, submit] = [jobView(place, "Training"), form.querySelector("button.primary")];
  form.hidden = true;
  view.cancel.focus();
  try {
    const job = await follow(await upload(file, fields, view), view, signal);
    if (view.isCancelled()) tellTooLate(place, job.result);
    else if (!signal.aborted) location.hash = links.report(job.model, job.result.version);
  } catch (error) {
    fill(place);
    form.hidden = false;
    submit?.focus();
    onError(error);
  }
}

/** A card for each job that is under way, whoever began it; with `model`, only that one's. */
export async function runningJobs(signal, { model, onEnd } = {}) {
  const { jobs } = await get("jobs").catch(() => ({ jobs: [] })); // the page serves without
  const cards = jobs
    .filter((job) => isUnfinished(job) && (!model || job.model === model))
    .map((job) => {
      const place = h("div.stack");
      const view = jobView(place, `Training ${job.model}`);
      follow(job, view, signal).then(
        (ended) => {
          if (view.isCancelled()) tellTooLate(place, ended.result);
          else if (!signal.aborted) fill(place, goodNotice(stored(ended.result)));
          if (!signal.aborted) onEnd?.();
        },
        (error) => fill(place, errorNotice(error)),
      );
      return place;
    });
  return h("div.stack", cards.reverse());
}

function jobView(place, title) {
  const [stage, detail] = [h("strong", { role: "status" }), h("span.muted")];
  const [bar, clock] = [h("progress", { "aria-label": title }), h("span.muted.number")];
  let wake;
  const pause = () => new Promise((resolve) => setTimeout((wake = resolve), POLL_MS));
  function onclick() {
    fill(cancel, "Cancelling").disabled = true;
    wake?.();
  }
  const cancel = h("button", { type: "button", onclick }, "Cancel");
  const about = "Once the file has been sent, the job goes on if you close this page.";
  const status = h("div.row.spread", h("div.row", stage, detail), clock);
  fill(place, card(title, { about, action: cancel }, bar, status));

  function show({ name, figures, share, since }) {
    if (stage.textContent !== name) stage.textContent = name; // or it is read aloud again
    fill(detail, figures);
    fill(clock, since && `${Math.max(Math.round((Date.now() - new Date(since)) / 1000), 0)} s`);
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value");
  }

  return { show, pause, cancel, isCancelled: () => cancel.disabled };
}

/** Near its end an upload is let finish: the server may have it all, and then only the id helps. */
function upload(file, fields, view) {
  const [sending, started, name] = [new AbortController(), Date.now(), "Sending the file"];
  function onUpload(share) {
    view.show({ name, share });
    const spent = Date.now() - started;
    if (view.isCancelled() && Math.min(spent, spent / share - spent) > SAFE_MS) {
      sending.abort(new Error("The upload was cancelled, and nothing was stored."));
    }
  }
  view.show({ name });
  const request = { file, fields: { ...fields, wait: false }, signal: sending.signal, onUpload };
  return post("train", request);
}

/** The job once it has succeeded, or once the page is left. A cancellation outlives the page. */
async function follow(job, view, signal) {
  const path = `jobs/${job.id}`;
  view.show(describe(job));
  while (isUnfinished(job) && (!signal.aborted || view.isCancelled())) {
    try {
      job = await (view.isCancelled() ? call("DELETE", path) : get(path)).catch((error) =>
        error.code === "job_finished" ? get(path) : Promise.reject(error),
      );
      if (!isUnfinished(job)) break;
      view.show(describe(job));
    } catch (error) {
      if (!error.mayPass) throw error;
      view.show({ name: "Waiting for the server", figures: "The job may still be running." });
    }
    await view.pause();
  }
  if (job.error) throw new Refusal(job.error);
  return job;
}

const stored = ({ model, version, live }) => [
  h("a", { href: links.report(model, version) }, `Version ${version} of ${model}`),
  live ? " was trained, and is live. " : " was trained, and is not live. ",
];

/** It is said on whichever page is open by then. */
function tellTooLate(place, report) {
  const versions = h("a", { href: links.model(report.model) }, "See the versions");
  fill(place, titledNotice("It was too late to cancel", stored(report), versions));
  if (!place.isConnected) document.querySelector("main").prepend(place);
}

function describe({ state, progress, created: since }) {
  const { stage, iteration, objective, total } = progress ?? {};
  if (stage === "embedding") {
    const figures = `${whole(iteration)} of ${counted(total, "text")}`;
    return { name: "Embedding", figures, share: iteration / total, since };
  }
  if (stage === "searching") {
    const best = objective == null ? "" : `, best log-loss ${decimals(objective)}`;
    return { name: "Searching", figures: `${counted(iteration, "value")} tried${best}`, since };
  }
  if (stage === "fitting") {
    const loss = objective == null ? "" : `, objective ${significant(objective, 6)}`;
    return { name: "Fitting", figures: `iteration ${whole(iteration)}${loss}`, since };
  }
  return { name: state === "queued" ? "Waiting its turn" : "Reading the data", since };
}
