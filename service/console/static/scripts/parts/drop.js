// A place to drop a file on, which is also a file input for the keyboard.

import { h } from "../dom.js";

export function fileInput(onFile, attributes = {}) {
  const input = h("input.unseen", {
    ...attributes,
    type: "file",
    onchange() {
      const [file] = input.files;
      input.value = ""; // so that the same file, once mended, can be chosen again
      if (file) onFile(file);
    },
  });
  return input;
}

/** Until `signal`, a file that is dropped anywhere but on a drop zone goes to `onFile`. */
export function takeStrayDrops(onFile, signal) {
  const ondrop = ({ target, dataTransfer: { files } }) =>
    files.length && !target.closest(".drop") && onFile(files[0]);
  addEventListener("drop", ondrop, { signal, capture: true });
}

export function dropZone(invitation, onFile, { large = false, ...attributes } = {}) {
  const zone = h(
    large ? "label.drop.large" : "label.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop({ dataTransfer: { files } }) {
        zone.classList.remove("over");
        if (files.length) onFile(files[0]);
      },
    },
    fileInput(onFile, attributes),
    h("strong", invitation),
    h("span.hint", "Or click to choose one. CSV, Excel, Parquet, Arrow, JSON or NumPy."),
  );
  return zone;
}
