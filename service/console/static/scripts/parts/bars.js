// Labelled bars. They are text and boxes, so any label stays legible and a screen reader reads it.

import { h } from "../dom.js";
import { percent, signed } from "../format.js";
import { named } from "./frame.js";
import { withTips } from "./tips.js";

export const track = (share, tone) =>
  h("span.track", h("span.fill", { class: tone, "--share": Math.abs(share) }));

const bar = ({ label, note, tone }, share, figure) =>
  h(
    "li",
    { "data-tip": note },
    named(label),
    track(share, share < 0 ? "negative" : tone),
    h("span.number", figure),
  );

/** For values from 0 to `most`. An item's `tone` may be "negative" or "faint". */
export const shareBars = (items, { most = 1, format = percent } = {}) =>
  withTips(
    h(
      "ul.bars",
      items.map((item) => bar(item, item.value / most, format(item.value))),
    ),
  );

/** To either side of zero, or to both if an item `isSize`. By default the longest sets the scale. */
export function signedBars(items, most = Math.max(...items.map(({ value }) => Math.abs(value)))) {
  const bars = items.map(({ isSize, value, ...item }) =>
    isSize
      ? bar({ ...item, tone: "faint" }, value / most, `±${value.toFixed(2)}`)
      : bar(item, value / (most || 1), signed(value)),
  );
  return withTips(h("ul.bars.signed", bars));
}
