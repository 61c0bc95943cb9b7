// The name to train under. One that is in use is refused: no model is replaced by chance.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import * as links from "../links.js";
import { field } from "./frame.js";
import { isUnfinished } from "./job.js";

/** The names of the models, and of those whose first job is under way. */
export async function takenNames() {
  const [{ models }, { jobs }] = await Promise.all([get("models"), get("jobs")]);
  return [...models, ...jobs.filter(isUnfinished)].map(({ model }) => model);
}

/** `own` is the model that the page trains, if any. `onLeave` precedes a move to another's page. */
export function nameField(own, taken, onLeave) {
  const note = h("span");
  const input = h("input", { value: own, required: true, spellcheck: "false", oninput: describe });
  const value = () => input.value.trim();
  const holder = (name) => taken.find((other) => other.toLowerCase() === name.toLowerCase());
  let suggested = "";

  function describe() {
    const other = value() !== own && holder(value());
    const link =
      other && h("a", { href: links.train(other), onclick: onLeave }, "Train a new version of it");
    input.setCustomValidity(other ? "That name is in use." : "");
    if (other) fill(note, `${other} exists, or is being trained. `, link);
    else fill(note, value() === own ? "It gets a new version." : "A new model.");
  }

  /** Follows the file's name until the person types their own. */
  function suggest(file) {
    const stem = file.name
      .toLowerCase()
      .split(".")[0]
      .replace(/[^a-z0-9_]+/g, "-");
    const base = stem.replace(/^[-_]+|-+$/g, "").slice(0, 90) || "model";
    let name = base;
    for (let number = 2; holder(name); number++) name = `${base}-${number}`;
    if (input.value === suggested) input.value = suggested = name;
    describe();
  }

  /** Whether the name is still free, as someone may have taken it since the page was opened. */
  async function confirm() {
    taken = await takenNames().catch(() => taken);
    describe();
    return input.reportValidity();
  }

  return { element: field("Model name", input, note), value, suggest, confirm };
}
