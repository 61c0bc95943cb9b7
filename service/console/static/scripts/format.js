// Numbers and times as people read them. The page is in English, and so are its numbers.

const NONE = "–";
const minus = (text) => text.replace(/^-/, "−");

export const whole = (number) => number.toLocaleString("en", { maximumFractionDigits: 1 });
export const decimals = (number) => (number == null ? NONE : minus(number.toFixed(3)));
export const signed = (number) => minus((number > 0 ? "+" : "") + number.toFixed(2));
export const counted = (number, noun, plural = `${noun}s`) =>
  `${whole(number)} ${number === 1 ? noun : plural}`;

/** Rounding never makes a certainty of a likelihood. */
export function percent(share) {
  if (share == null) return NONE;
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.999 && share < 1) return ">99.9%";
  return `${(100 * share).toFixed(1)}%`;
}

export function significant(number, digits = 3) {
  const size = Math.abs(number);
  if (size && (size < 1e-3 || size >= 1e7)) {
    return minus(number.toExponential(digits - 1).replace(/\.?0+e/, "e"));
  }
  return minus(number.toLocaleString("en", { maximumSignificantDigits: digits }));
}

export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
