// A file that is sent as soon as it is dropped, and again whenever the way to read it changes.

import { fill, h } from "../dom.js";
import { dropZone, takeStrayDrops } from "./drop.js";
import { outlet } from "./notices.js";
import { optionGroup } from "./options.js";

/** Gives three elements to lay out. `result` holds what `work(file, options)` gives. */
export function fileTrial(invitation, controls, work, signal) {
  const [options, result] = [{}, h("div.stack")];
  const update = outlet(result);
  let last;

  function open(file) {
    last = file;
    fill(result, h("progress", { "aria-label": "Reading the file" }));
    update(() => work(file, { ...options }));
  }

  const reading = optionGroup("How to read the file", controls, options, () => last && open(last));
  takeStrayDrops(open, signal);
  return { zone: dropZone(invitation, open), reading: reading.element, result };
}
