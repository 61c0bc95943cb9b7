// Calls to the public API. Addresses are relative, so the console works under any path prefix.

const KEY = "softmax-key";

export class Refusal extends Error {
  constructor({ error, code, details = [] }, status = 0) {
    super(error);
    this.status = status;
    this.code = code;
    this.details = details;
  }

  get needsKey() {
    return this.code === "unauthenticated" || this.code === "predictions_only";
  }

  /** The fault is the network's or the server's, so the same request may yet succeed. */
  get mayPass() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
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

/** An option's value as a query writes it: a list repeats, and a map is `key:value` pairs. */
export function spelt(value) {
  if (value?.constructor !== Object) return [value ?? []].flat().map(String);
  return Object.entries(value).flatMap(([name, own]) => spelt(own).map((one) => `${name}:${one}`));
}

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    for (const item of spelt(value)) url.searchParams.append(name, item);
  }
  return url;
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, request) => call("POST", path, request);

export async function call(method, path, request) {
  return JSON.parse(await (await send(method, path, request)).body.text(), keepLongIntegers);
}

/** The reply, if it is a success. With a `file`, options go in `fields`: a URL is too short. */
export async function send(method, path, request = {}) {
  const { query, json, file, fields, accept, signal, onUpload } = request;
  const http = new XMLHttpRequest(); // fetch cannot tell how much of a file has been sent
  http.open(method, address(path, query));
  http.responseType = "blob";
  http.setRequestHeader("accept", accept ?? "application/json");
  // A header holds bytes, and the server compares the key's UTF-8.
  const secret = key.get() && String.fromCharCode(...utf8(key.get()));
  if (secret) http.setRequestHeader("authorization", `Bearer ${secret}`);
  if (json) http.setRequestHeader("content-type", "application/json");
  if (onUpload) http.upload.onprogress = ({ loaded, total }) => onUpload(loaded / total);
  signal?.addEventListener("abort", () => http.abort());
  await new Promise((resolve) => {
    http.onloadend = resolve;
    http.send(file ? form(file, fields) : json && JSON.stringify(json));
  });
  signal?.throwIfAborted();

  const { status, response: body } = http;
  if (status >= 200 && status < 300) return { body, header: (n) => http.getResponseHeader(n) };
  if (!status) {
    const otherwise = file ? " If it is, the file is too large or has changed on disk." : "";
    const error = `The server did not answer. Check that it is running.${otherwise}`;
    throw new Refusal({ error, code: "no_answer" });
  }
  const reply = await new Response(body).json().catch(() => null);
  throw new Refusal(reply?.code ? reply : { error: `The server answered ${status}.` }, status);
}

function form(file, { validation, ...fields } = {}) {
  const data = new FormData();
  for (const [name, value] of address("", fields).searchParams) data.append(name, value);
  for (const [name, one] of Object.entries({ file, validation })) {
    // Browsers guess types that the server may not know. The name and the bytes are enough.
    if (one) data.append(name, one.slice(0, one.size, "application/octet-stream"), one.name);
  }
  return data;
}

const utf8 = (text) => new TextEncoder().encode(text);

/** A label may be an integer that a double would round. */
const keepLongIntegers = (_, value, context) =>
  typeof value === "number" && Math.abs(value) > 2 ** 53 - 1 && /^-?\d+$/.test(context?.source)
    ? context.source
    : value;
