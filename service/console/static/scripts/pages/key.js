// Asking for the API key.

import { key } from "../api.js";
import { h } from "../dom.js";
import { field } from "../parts/frame.js";
import { errorNotice } from "../parts/notices.js";

export function keyPage(refusal, onKey) {
  const message =
    refusal.code === "predictions_only"
      ? "That key is for predictions only. The console needs the one in SOFTMAX_API_KEY."
      : key.get() && "That key is wrong.";
  key.forget();
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    key.set(input.value.trim());
    onKey();
  };
  return h(
    "form.card.narrow",
    { onsubmit },
    h("h1", "This service needs a key"),
    message && errorNotice(new Error(message)),
    field("API key", input, "The server's SOFTMAX_API_KEY. It is kept until you close this tab."),
    h("button.primary", "Continue"),
  );
}
