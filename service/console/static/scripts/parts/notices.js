// Warnings, errors and confirmations.

import { fill, h, newId } from "../dom.js";
import { counted } from "../format.js";

const list = (texts) =>
  h(
    "ul",
    { tabindex: 0 }, // a long list scrolls
    texts.map((text) => h("li", text)),
  );

export const warningNotice = (warnings = []) =>
  warnings.length > 0 &&
  h("div.notice.warning", h("strong", counted(warnings.length, "warning")), list(warnings));

export const goodNotice = (text) => h("div.notice.good", { role: "status" }, h("p", text));

export function errorNotice(error) {
  const details = (error.details ?? []).filter((detail) => !error.message.includes(detail));
  const advice = error.needsKey && " Reload the page to enter it.";
  return h(
    "div.notice.error",
    { role: "alert" },
    h("p", error.message, advice),
    details.length > 0 && list(details),
  );
}

/** A function that fills `place` with what its work gives, or the error. The latest call wins. */
export function outlet(place) {
  let latest;
  return async (work) => {
    const own = (latest = Symbol());
    const content = await work().catch(errorNotice);
    if (own === latest) fill(place, content);
  };
}

/** Resolves to whether the person agreed. */
export function confirmed(question, consequence, verb) {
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
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === verb);
    });
  });
}
