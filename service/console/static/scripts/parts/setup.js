// The form that trains on a file. The file can be changed, and all else stays.

import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { carriedOptions, changesFrom } from "./changes.js";
import { columnsCard } from "./columns.js";
import { dropZone, fileInput } from "./drop.js";
import { card, field, select } from "./frame.js";
import { summary } from "./inspection.js";
import { runJob } from "./job.js";
import { outlet } from "./notices.js";
import { FITTING, optionGroup, plainControl, READING } from "./options.js";
import { Plan } from "./plan.js";

const RECHECK_BYTES = 20e6; // a larger file is not sent again after each correction

/** `live` is the report of the live version of `model`, whose options carry over. */
export function setup({ name, model, live, signal }) {
  const plan = new Plan(live?.options ? carriedOptions(live) : {});
  const others = Object.entries(plan.options)
    .filter(([option]) => !(option in READING || option in FITTING || option === "target"))
    .map(([option, value]) => [option, plainControl(option, value)]);
  const controls = { ...FITTING, ...Object.fromEntries(others) };
  const reading = optionGroup("How to read the file", READING, plan.options, read);
  const fitting = optionGroup("How to train", controls, plan.options, recheck);
  const validation = validationField();
  fitting.element.append(validation.element);
  fitting.element.addEventListener("input", showChanges); // not on blur, which would move Train
  const columns = columnsCard(
    "Types are inferred from every cell. Correct any that is wrong.",
    correct,
  );
  const [choices, findings, changes, job] = Array.from({ length: 4 }, () => h("div.stack"));
  const [updateChoices, updateFindings] = [outlet(choices), outlet(findings)];
  const [title, submit] = [h("span"), h("button.primary", "Train")];
  let file;
  let inspected; // the file as it is with no target; a matrix brings its own classes

  function open(chosen) {
    if (form.hidden) return;
    file = chosen;
    fill(title, file.name);
    name.suggest(file);
    read();
  }

  /** Reads the file afresh, as at first and after a change to how it is read. */
  async function read() {
    submit.disabled = columns.element.hidden = true;
    inspected = null;
    updateFindings(async () => null);
    fill(choices, h("progress", { "aria-label": "Reading the file" }));
    const inspection = post("inspect", { file, fields: plan.reading, signal });
    if (!(await updateChoices(() => inspection.then(() => null)))) return;
    inspected = await inspection.catch(() => null);
    if (!inspected) return void (reading.element.open = true);
    const names = inspected.columns.map((column) => column.name);
    plan.meet(names);
    fitting.draw(names);
    const target = !inspected.classes && targetChooser(names);
    const targetField = target && field("Target", target, "The column to predict.");
    fill(choices, h("div.fields", targetField, name.element));
    submit.disabled = columns.element.hidden = false;
    if (!reading.element.open) (target || submit).focus();
    check(!plan.target);
  }

  function targetChooser(names) {
    function onchange({ target }) {
      plan.options.target = target.value || null;
      check();
    }
    const pairs = [["", "Choose a column"], ...names.map((column) => [column, column])];
    return select(pairs, { required: true, onchange }, plan.target);
  }

  /** Has the server read the file as training will, so that a fault shows before the job. */
  function check(isKnown = !plan.target && !inspected.classes) {
    showPlan(inspected.columns);
    if (isKnown) return updateFindings(async () => summary(inspected));
    const asked = JSON.stringify(plan.request);
    updateFindings(async () => {
      const inspection = await post("inspect", { file, fields: plan.request, signal });
      if (asked === JSON.stringify(plan.request)) showPlan(inspection.columns);
      return summary(inspection);
    });
  }

  function recheck() {
    if (!inspected) return;
    if (file.size <= RECHECK_BYTES) return check();
    showPlan(inspected.columns);
    updateFindings(async () => null);
  }

  function correct(column, type) {
    plan.correct(column, type);
    fitting.draw(inspected.columns.map((found) => found.name));
    recheck();
  }

  function showPlan(found) {
    columns.show(found.map((column) => plan.applied(column)));
    showChanges();
  }

  function showChanges() {
    fill(changes, live?.options && changesFrom(live, plan.request));
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (!(await name.confirm()) || form.hidden) return;
    const fields = {
      ...plan.request,
      validation: validation.file(),
      model: name.value(),
      expect_live: (name.value() === model && live?.version) || 0,
    };
    const onError = (error) => updateFindings(() => Promise.reject(error));
    runJob({ form, place: job, file, fields, signal, onError });
  }

  const chooser = fileInput(open, { hidden: true });
  const another = h("button", { type: "button", onclick: () => chooser.click() }, "Another file");
  const parts = [choices, findings, reading.element, fitting.element, changes, h("div", submit)];
  const form = h(
    "form.stack",
    { onsubmit },
    card(title, { action: [another, chooser] }, parts),
    columns.element,
  );
  return { element: h("div.stack", form, job), open, file: () => file };
}

function validationField() {
  const element = h("div.validation");
  let file;

  function choose(chosen) {
    file = chosen;
    const invitation = "Drop a validation file: labelled rows that are kept out of training";
    const zone = dropZone(invitation, choose, {
      name: "validation",
      "aria-label": "Validation file",
    });
    const remove = h("button", { type: "button", onclick: () => choose(null) }, "Remove");
    fill(element, file ? h("div.row", h("span", `Validation rows: ${file.name}`), remove) : zone);
  }

  choose(null);
  return { element, file: () => file };
}
