// Notes on the parts of a picture, for a pointer, a finger and the arrow keys alike.

import { fill, h } from "../dom.js";

/** Makes `element` one stop of the keyboard. Arrows call `show(at)`, and leaving `show(null)`. */
export function stepThrough(element, count, show, width = 1) {
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -width, ArrowDown: width };
  let at = 0;
  element.tabIndex = 0;
  element.addEventListener("focus", () => element.matches(":focus-visible") && show(at));
  element.addEventListener("blur", () => show(null));
  element.addEventListener("keydown", (event) => {
    if (event.key === "Escape") show(null);
    if (!(event.key in steps)) return;
    event.preventDefault();
    const next = at + steps[event.key];
    show((at = next >= 0 && next < count ? next : at));
  });
}

/** Shows the `data-tip` of the parts of `picture`, which stand in rows of `width`. */
export function withTips(picture, width) {
  const parts = [...picture.querySelectorAll("[data-tip]")];
  if (!parts.length) return picture;
  const tip = h("div.tip", { role: "status" });
  const frame = h("div.tipped", picture, tip);

  function show(part) {
    picture.querySelector(".pointed")?.classList.remove("pointed");
    fill(tip, part?.dataset.tip);
    if (!part) return;
    part.classList.add("pointed");
    const [own, outer] = [part.getBoundingClientRect(), frame.getBoundingClientRect()];
    tip.style.setProperty("--across", (own.x + own.width / 2 - outer.x) / outer.width);
    tip.style.setProperty("--above", `${outer.bottom - own.top}px`);
  }

  function reveal(at) {
    parts[at]?.scrollIntoView({ block: "nearest", inline: "nearest" });
    show(parts[at]);
  }

  stepThrough(picture, parts.length, reveal, width);
  picture.addEventListener("pointerover", ({ target }) => show(target.closest("[data-tip]")));
  picture.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show(null));
  return frame;
}
