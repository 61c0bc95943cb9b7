// What the server found in a file, in a sentence.

import { h } from "../dom.js";
import { counted, whole } from "../format.js";
import { warningNotice } from "./notices.js";

const MOST_CLASSES_NAMED = 6;

export function summary(inspection) {
  const { n_rows, columns, classes } = inspection;
  const size = `${counted(n_rows, "row")}, ${counted(columns.length, "column")}`;
  const largest = classes?.toSorted((a, b) => b.rows - a.rows).slice(0, MOST_CLASSES_NAMED) ?? [];
  const named = largest.map(({ label, rows }) => `${label} (${whole(rows)})`).join(", ");
  const more = classes?.length > largest.length ? ", …" : ".";
  const text = classes
    ? `${size}, ${counted(classes.length, "class", "classes")}: ${named}${more}`
    : `${size}.`;
  return [h("p", { role: "status" }, text), warningNotice(inspection)];
}
