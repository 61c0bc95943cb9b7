// From a dropped file to a trained version: choose the target, check the columns, train.

import { get, post, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, whole } from "../format.js";
import * as links from "../links.js";
import { columnsCard } from "../parts/columns.js";
import { dropZone } from "../parts/drop.js";
import { card, field, heading, select } from "../parts/frame.js";
import { runJob } from "../parts/job.js";
import { errorNotice, outlet, warningNotice } from "../parts/notices.js";
import { fittingOptions, readingOptions } from "../parts/options.js";

const RECHECK_BYTES = 20e6; // a larger file is not sent again after each correction
const MOST_CLASSES_NAMED = 6;

export async function trainPage({ model, signal }) {
  const { models } = await get("models");
  const known = new Map(models.map((found) => [found.model, found]));
  const live = known.get(model)?.live_version;
  const before = live ? await get(versionPath(model, live)).catch(() => null) : null;
  const place = h("div.stack");
  const invite = () =>
    fill(place, dropZone("Drop a file of labelled rows here", open, { large: true }));

  function open(file) {
    const another = h(
      "button",
      { type: "button", onclick: () => invite().querySelector("input").focus() },
      "Another file",
    );
    fill(
      place,
      setup({
        file,
        name: model ?? freeName(file, known),
        known,
        before: before?.options ?? {},
        another,
        signal,
      }),
    );
  }

  const title = model
    ? `Train a new version of ${model}`
    : `Train ${known.size ? "a" : "your first"} model`;
  const about = "One column holds the label to predict. You can check the others before training.";
  return [heading(title, { about }), invite()];
}

/** `before` holds the live version's options, whose target and corrections carry over. */
function setup({ file, name, known, before, another, signal }) {
  const corrections = new Map([
    ...Object.entries(before.types ?? {}),
    ...(before.ignore ?? []).map((column) => [column, "ignored"]),
  ]);
  const [reading, fitting] = [readingOptions(), fittingOptions()];
  const [choices, findings, job, failure] = [
    h("div.stack"),
    h("div.stack"),
    h("div.stack"),
    h("div.stack"),
  ];
  const [updateChoices, updateFindings] = [outlet(choices), outlet(findings)];
  const columns = columnsCard(
    "Types are inferred from every cell. Correct any that is wrong.",
    correct,
  );
  const modelName = h("input", {
    value: name,
    required: true,
    spellcheck: "false",
    oninput: describeName,
  });
  const nameNote = h("span");
  const submit = h("button.primary", "Train");
  let inferred = []; // the columns as they are with no target
  let target = null; // its chooser; a matrix brings its own labels

  const options = () => ({
    ...reading.values(),
    ...fitting.values(),
    target: target?.value || null,
    ignore: corrected((type) => type === "ignored").map(([column]) => column),
    types: corrected((type) => type !== "ignored").map((pair) => pair.join(":")),
  });
  const corrected = (wanted) =>
    [...corrections].filter(([column, type]) => column !== target?.value && wanted(type));

  function describeName() {
    nameNote.textContent = known.has(modelName.value)
      ? "It exists, and gets a new version."
      : "A new model.";
  }

  /** Reads the file afresh, as at first and after a change to how it is read. */
  async function read() {
    submit.disabled = columns.element.hidden = true;
    updateFindings(async () => null);
    fill(choices, h("progress", { "aria-label": "Reading the file" }));
    let inspection;
    await updateChoices(async () => {
      inspection = await post("inspect", { file, fields: reading.values(), signal });
      inferred = inspection.columns;
      const names = inferred.map((column) => column.name);
      for (const column of corrections.keys())
        if (!names.includes(column)) corrections.delete(column);
      const pairs = [["", "Choose a column"], ...names.map((column) => [column, column])];
      target = inspection.classes
        ? null
        : select(pairs, { required: true, onchange: check }, target?.value ?? before.target);
      return h(
        "div.fields",
        target && field("Target", target, "The column to predict."),
        field("Model name", modelName, nameNote),
      );
    });
    if (!inspection) return void (reading.element.open = true);
    submit.disabled = columns.element.hidden = false;
    if (!reading.element.open) (target ?? submit).focus();
    await (target?.value ? check() : updateFindings(async () => summary(inspection)));
    if (!target?.value) showCorrected();
  }

  /** Has the server read the file as training will, so that a fault shows before the job. */
  function check() {
    showCorrected();
    fill(failure);
    if (target && !target.value) return updateFindings(async () => null);
    const asked = JSON.stringify(options());
    return updateFindings(async () => {
      const inspection = await post("inspect", { file, fields: options(), signal });
      if (asked === JSON.stringify(options())) columns.show(inspection.columns.map(inOwnWords));
      return summary(inspection);
    });
  }

  function correct(column, type) {
    corrections.set(column, type);
    if (file.size <= RECHECK_BYTES) return check();
    showCorrected();
    updateFindings(async () => null);
  }

  const showCorrected = () => columns.show(inferred.map(inOwnWords));

  function inOwnWords(column) {
    if (column.name === target?.value)
      return { ...column, type: "target", reason: "the label to predict" };
    const type = corrections.get(column.name);
    return type ? { ...column, type, reason: "your choice" } : column;
  }

  async function onsubmit(event) {
    event.preventDefault();
    form.hidden = true;
    try {
      const report = await runJob(
        job,
        file,
        { ...options(), model: modelName.value.trim() },
        signal,
      );
      if (report) location.hash = links.report(report.model, report.version);
    } catch (error) {
      fill(job);
      fill(failure, findings.textContent.includes(error.message) ? null : errorNotice(error));
      form.hidden = false;
      submit.focus();
    }
  }

  const form = h(
    "form.stack",
    { onsubmit },
    card(
      file.name,
      { action: another },
      choices,
      findings,
      reading.element,
      fitting.element,
      failure,
      h("div", submit),
    ),
    columns.element,
  );
  reading.element.addEventListener("change", read);
  describeName();
  read();
  return [form, job];
}

function summary({ n_rows, columns, classes, warnings }) {
  const size = `${counted(n_rows, "row")}, ${counted(columns.length, "column")}`;
  const largest = classes?.toSorted((a, b) => b.rows - a.rows).slice(0, MOST_CLASSES_NAMED) ?? [];
  const named = largest.map(({ label, rows }) => `${label} (${whole(rows)})`).join(", ");
  const more = classes?.length > largest.length ? ", …" : ".";
  const text = classes
    ? `${size}, ${counted(classes.length, "class", "classes")}: ${named}${more}`
    : `${size}.`;
  return [h("p", { role: "status" }, text), warningNotice(warnings)];
}

/** A name from the file's. It is never one in use: a live model must not be replaced by chance. */
function freeName(file, known) {
  const stem = file.name
    .toLowerCase()
    .split(".")[0]
    .replace(/[^a-z0-9_]+/g, "-");
  const base = stem.replace(/^[-_]+|-+$/g, "").slice(0, 90) || "model";
  const taken = new Set([...known.keys()].map((name) => name.toLowerCase()));
  let name = base;
  for (let number = 2; taken.has(name); number++) name = `${base}-${number}`;
  return name;
}
