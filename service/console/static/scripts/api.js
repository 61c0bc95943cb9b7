// Calls to the public API. Addresses are relative, so the console works under any path prefix.

const KEY = "softmax-key";

export class Refusal extends Error {
  constructor({ error, code, details = [] }) {
    super(error);
    this.code = code;
    this.details = details;
  }

  get needsKey() {
    return this.code === "unauthenticated" || this.code === "predictions_only";
  }
}

/** The key lasts as long as the tab, and is never a cookie, so no other site can have it sent. */
export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

export const modelPath = (model) => `models/${encodeURIComponent(model)}`;
export const versionPath = (model, version) => `${modelPath(model)}/versions/${version}`;

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value].flat()) if (item != null) url.searchParams.append(name, item);
  }
  return url;
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, request) => call("POST", path, request);

export async function call(method, path, request) {
  return JSON.parse(await (await send(method, path, request)).text(), keepLongIntegers);
}

/** The response, if it is a success. With a `file`, options go in `fields`: a URL is too short. */
export async function send(method, path, { query, json, file, fields, accept, signal } = {}) {
  const headers = { accept: accept ?? "application/json" };
  // A header holds bytes, and the server compares the key's UTF-8.
  if (key.get()) headers.authorization = `Bearer ${String.fromCharCode(...utf8(key.get()))}`;
  if (json) headers["content-type"] = "application/json";
  const body = file ? form(file, fields) : json && JSON.stringify(json);
  let response;
  try {
    response = await fetch(address(path, query), { method, headers, body, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    const otherwise = file ? " If it is, the file is too large or has changed on disk." : "";
    throw new Refusal({
      error: `The server did not answer. Check that it is running.${otherwise}`,
      code: "no_answer",
    });
  }
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  throw new Refusal(reply?.code ? reply : { error: `The server answered ${response.status}.` });
}

function form(file, fields = {}) {
  const data = new FormData();
  for (const [name, value] of address("", fields).searchParams) data.append(name, value);
  // Browsers guess types that the server may not know. The name and the bytes are enough.
  data.append("file", file.slice(0, file.size, "application/octet-stream"), file.name);
  return data;
}

const utf8 = (text) => new TextEncoder().encode(text);

/** A label may be an integer that a double would round. */
const keepLongIntegers = (_, value, context) =>
  typeof value === "number" && Math.abs(value) > 2 ** 53 - 1 && /^-?\d+$/.test(context?.source)
    ? context.source
    : value;
