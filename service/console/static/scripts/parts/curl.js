// The request that the console made, as a line for a shell.

import { address, key } from "../api.js";
import { h } from "../dom.js";
import { card } from "./frame.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function curlCard(path, { query, json }) {
  const parts = [
    `curl ${quoted(address(path, query).href)}`,
    key.get() && '-H "Authorization: Bearer $SOFTMAX_API_KEY"', // the key itself stays off the screen
    "-H 'Content-Type: application/json'",
    `-d ${quoted(JSON.stringify(json, null, 1).replaceAll(/\n */g, " "))}`,
  ];
  const line = h("pre", { tabindex: 0 }, parts.filter(Boolean).join(" \\\n  "));
  const copy = h("button", { type: "button", "aria-live": "polite", onclick }, "Copy");

  async function onclick() {
    try {
      await navigator.clipboard.writeText(line.textContent);
      copy.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(line); // browsers keep the clipboard from plain HTTP
      copy.textContent = "Selected: now copy it";
    }
  }

  const about = "Leave out version to follow whichever is live.";
  return card("The same call with curl", { about, action: copy }, line);
}
