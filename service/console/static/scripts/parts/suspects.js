// Training rows whose labels may be wrong.

import { percent } from "../format.js";
import { card, named, table } from "./frame.js";

export function suspectsCard({ suspect_rows: suspects, options }) {
  const columns = {
    Row: "whole",
    ...(options.id && { Id: "" }),
    Label: "",
    "Looks like": "",
    Confidence: "number",
  };
  const rows = suspects.map(({ row, id, label, predicted, confidence }) => [
    String(row),
    ...(options.id ? [named(id ?? "–")] : []),
    named(label),
    named(predicted),
    percent(confidence),
  ]);
  const about =
    "Fits that never saw these rows doubt their labels most. Row 1 is below the header.";
  return card("Suspect rows", { about }, table("Suspect rows", columns, rows));
}
