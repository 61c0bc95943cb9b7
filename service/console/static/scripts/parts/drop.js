// A place to drop a file on, which is also a file input for the keyboard.

import { h } from "../dom.js";

export function dropZone(invitation, onFile, { large = false } = {}) {
  const input = h("input.unseen", {
    type: "file",
    onchange() {
      const [file] = input.files;
      input.value = ""; // so that the same file, once mended, can be chosen again
      if (file) onFile(file);
    },
  });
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
    input,
    h("strong", invitation),
    h("span.hint", "Or click to choose one. CSV, Excel, Parquet, Arrow, JSON or NumPy."),
  );
  return zone;
}
