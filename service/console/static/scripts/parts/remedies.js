// The API's messages advise on options and on curl. Here a message's code leads to a control.

import { h } from "../dom.js";

const TYPE = "type"; // stands for the chooser of the type of the notice's column

/** `options` name the controls. `advice` replaces the API's advice, and `text` all that it says. */
const REMEDIES = {
  ambiguous_date_order: { options: ["date_order"], advice: "Choose the date order." },
  ambiguous_decimal: { options: ["decimal"], advice: "Choose the decimal mark." },
  ambiguous_sheet: { options: ["sheet"], advice: "Name the one to read." },
  bad_quotes: { options: ["quoting"], advice: "Say whether quotes enclose fields." },
  date_order_changed: { options: ["date_order"], advice: "Choose the date order if it is wrong." },
  doubtful_type: { options: [TYPE], advice: "Correct its type if that is wrong." },
  empty_body: { text: "The file is empty." },
  extra_header: { options: ["skip_rows"], advice: "Say how many rows to skip, or 0." },
  far_repeated_value: { options: ["gaps"], advice: "List it if it stands for a gap." },
  guessed_encoding: { options: ["encoding"] },
  ignored_column: { options: [TYPE], advice: "To learn from it, give it a type." },
  joined_lines: { options: ["quoting"], advice: "Say so if quotes are plain characters." },
  leak: { options: [TYPE], advice: "If it is not known when you predict, have it ignored." },
  live_version_differs: {
    text: "Nothing was changed, as another version has gone live. Look at the model again first.",
  },
  missing_column: { options: ["absent", "header_row", "delimiter"], advice: "" },
  missing_header: { options: ["header_row"], advice: "Give the header's row, or 0 for none." },
  new_column: { advice: "To learn from it, train a new version on a file of all the rows." },
  no_stored_rows: { text: "The live version did not keep its rows, so none can be added to them." },
  not_a_date: { options: ["date_order", "gaps"], advice: "Check its date order and its type." },
  not_a_number: { options: ["decimal", "gaps"], advice: "Check its decimal mark and its type." },
  plain_quotes: { options: ["quoting"], advice: "" },
  ragged_row: { options: ["delimiter", "header_row", "skip_rows", "skip_footer"], advice: "" },
  repeated_rows: {
    options: ["weight_kind"],
    advice: "If they are separate observations, train with repeats taken as counts.",
  },
  stricter_split: {
    options: ["split"],
    advice: "So the figures come from the stricter test. You can choose which rows are held out.",
  },
  unknown_sheet: { options: ["sheet"] },
  unreadable_file: { text: "The file cannot be read. It may be damaged: save it again." },
  validation_required: {
    options: ["validation"],
    text: "To compare versions, add a validation file.",
  },
  wrong_encoding: { options: ["encoding"], advice: "Name its encoding, or save it as UTF-8." },
};

const FOR_THE_API = /curl|`|\w=\S|\b([Ss]et|option) [a-z]/;

/** A message in the console's terms. Its first sentence says what is wrong, and always stays. */
export function reworded(message, code) {
  const { advice, text } = REMEDIES[code] ?? {};
  const sentences = message.split(/(?<=[.?]) (?=[A-Z])/);
  const facts = sentences.filter((sentence, at) => at === 0 || !FOR_THE_API.test(sentence));
  const hasAdvice = advice != null && facts.length < sentences.length;
  return text ?? (hasAdvice ? [...facts, advice].join(" ") : message);
}

/** The same, with a button for each control on the page that may mend it. */
export function withRemedy(message, { code, column } = {}) {
  const options = REMEDIES[code]?.options ?? [];
  const names = options.map((option) => (option === TYPE ? `type:${column}` : option));
  return [reworded(message, code), names.map(pointer)];
}

function pointer(name) {
  const find = () => document.getElementsByName(name)[0];
  const onclick = () => {
    find().closest("details")?.setAttribute("open", "");
    find().focus();
  };
  const label = find()?.ariaLabel ?? find()?.labels[0].textContent;
  return label && [" ", h("button.link", { type: "button", onclick }, label)];
}
