// Labelled bars. They are text and boxes, so any label stays legible and a screen reader reads it.

import { h } from "../dom.js";
import { percent, signed } from "../format.js";
import { clipped } from "./frame.js";

const bar = ({ label, note }, share, figure) =>
  h(
    "li",
    { title: note },
    clipped(label),
    h(
      "span.track",
      h(share < 0 ? "span.fill.negative" : "span.fill", { "--share": Math.abs(share) }),
    ),
    h("span.number", figure),
  );

/** For values from 0 to 1. */
export const shareBars = (items) =>
  h(
    "ul.bars",
    items.map((item) => bar(item, item.value, percent(item.value))),
  );

/** To either side of zero, on the scale of the longest. */
export function signedBars(items) {
  const longest = Math.max(...items.map(({ value }) => Math.abs(value))) || 1;
  return h(
    "ul.bars.signed",
    items.map((item) => bar(item, item.value / longest, signed(item.value))),
  );
}
