// Warnings, errors and confirmations.

import { fill, h, newId } from "../dom.js";
import { counted } from "../format.js";
import { withRemedy } from "./remedies.js";

const list = (texts) =>
  h(
    "ul",
    { tabindex: 0 }, // a long list scrolls
    texts.map((text) => h("li", text)),
  );

/** Takes any reply that has `warnings`, and perhaps their `notices`. */
export function warningNotice({ warnings = [], notices = [] }) {
  const items = warnings.map((text, at) => withRemedy(text, notices[at]));
  return (
    items.length > 0 &&
    h("div.notice.warning", h("strong", counted(items.length, "warning")), list(items))
  );
}

export const goodNotice = (...text) => h("div.notice.good", { role: "status" }, h("p", text));

export const titledNotice = (title, ...text) =>
  h("div.notice.warning", { role: "status" }, h("strong", title), h("p", text));

export function errorNotice(error) {
  const details = (error.details ?? []).filter((detail) => !error.message.includes(detail));
  const advice = error.needsKey && " Reload the page to enter it.";
  const notice = h(
    "div.notice.error",
    { role: "alert" },
    h("p", withRemedy(error.message, error), advice),
    details.length > 0 && list(details),
  );
  requestAnimationFrame(() => notice.scrollIntoView({ block: "nearest" }));
  return notice;
}

/**
 * A function that fills `place` with what its work gives, or the error. The latest call wins, and
 * only it resolves to true.
 */
export function outlet(place) {
  let latest;
  return async (work) => {
    const own = (latest = Symbol());
    const content = await work().catch(errorNotice);
    if (own === latest) fill(place, content);
    return own === latest;
  };
}

/** Resolves to whether the person agreed. The question lapses with its page's `signal`. */
export function confirmed(question, consequence, verb, signal) {
  const id = newId();
  const button = (selector, text) => h(selector, { onclick: () => dialog.close(text) }, text);
  const dialog = h(
    "dialog",
    { "aria-labelledby": id },
    h(
      "div.card",
      h("h2", { id }, question),
      h("p.muted", consequence),
      h("div.row", button("button", "Cancel"), button("button.primary", verb)),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  signal.addEventListener("abort", () => dialog.close());
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === verb);
    });
  });
}
