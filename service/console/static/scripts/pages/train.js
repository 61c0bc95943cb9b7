// From a dropped file to a trained version: choose the target, check the columns, train.

import { get, modelPath, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { dropZone, takeStrayDrops } from "../parts/drop.js";
import { heading } from "../parts/frame.js";
import { runningJobs } from "../parts/job.js";
import { nameField, takenNames } from "../parts/naming.js";
import { titledNotice } from "../parts/notices.js";
import { setup } from "../parts/setup.js";

let handedOver = null; // a file that follows its owner to the page of a model that exists

export async function trainPage({ model, signal }) {
  const [taken, jobs, live] = await Promise.all([
    takenNames(),
    runningJobs(signal, { model }),
    model && liveReport(model),
  ]);
  const place = h(
    "div.stack",
    dropZone("Drop a file of labelled rows here", open, { large: true }),
  );
  const name = nameField(model, taken, () => (handedOver = form.file()));
  const form = setup({ name, model, live, signal });

  function open(file) {
    if (!place.contains(form.element)) fill(place, form.element);
    form.open(file);
  }

  takeStrayDrops(open, signal);
  if (handedOver) open(handedOver);
  handedOver = null;
  const title = model
    ? `Train a new version of ${model}`
    : `Train ${taken.length ? "a" : "your first"} model`;
  const about = live?.options
    ? `It starts from the options of version ${live.version}, which is live.`
    : "One column holds the label to predict. You can check the others before training.";
  return [
    heading(title, { about }),
    live?.error && titledNotice("The live version's options cannot be read", live.error.message),
    jobs,
    place,
  ];
}

async function liveReport(model) {
  const { live_version: version } = await get(modelPath(model)).catch((error) =>
    error.status === 404 ? {} : Promise.reject(error),
  );
  return version && get(versionPath(model, version)).catch((error) => ({ version, error }));
}
