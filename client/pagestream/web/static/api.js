// Calls the gateway's HTTP API.

/** @import { Answer, Details, Route, Schemas } from "./routes.js" */

/**
 * @typedef {Schemas["Run"]} Run
 * @typedef {Schemas["SessionInfo"]} Info
 * @typedef {Schemas["GatewayInfo"]} Server
 * @typedef {Schemas["LibraryRow"]} Row
 */

/** Has the events "answered", and "refused" if the gateway no longer knows who this tab is. */
export const access = new EventTarget();
// Each request names it, so that the gateway can refuse a tab of someone who has signed out.
let account = "";

/** @param {string} name */
export const actAs = (name) => void (account = name);

export const randomKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {string} code
   */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

export const unreachable = () => new ApiError("the gateway does not answer", "UNREACHABLE");

/** @param {unknown} error */
export const codeOf = (error) => (error instanceof ApiError ? error.code : "");

/**
 * Returns a route's URL, with its path filled in and the values of its query that are given.
 * @template {Route} R
 * @param {R} route
 * @param {Details<R>} details
 */
export function url(route, { path, query }) {
  let [, address] = route.split(" ");
  for (const [name, value] of Object.entries(path ?? {})) {
    address = address.replace(`{${name}}`, encodeURIComponent(String(value)));
  }
  const given = Object.entries({ ...query, account }).filter(([, value]) => value !== undefined);
  return `${address}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/**
 * @param {number} status
 * @param {string} body
 */
function refusal(status, body) {
  if (status === 401) access.dispatchEvent(new Event("refused"));
  // A proxy in front of the gateway answers in its own way.
  if (!body.startsWith("{")) {
    if ([502, 503, 504].includes(status)) return unreachable();
    return new ApiError(
      "the web server refuses it",
      status === 413 ? "INPUT_TOO_LARGE" : "INTERNAL",
    );
  }
  const { message, code } = JSON.parse(body);
  return new ApiError(message, code);
}

/**
 * Waits for a step of a request, which fails only if the connection does.
 * @template T
 * @param {Promise<T>} step
 */
export const connected = (step) => step.catch(() => Promise.reject(unreachable()));

/**
 * Returns the response, unless it is an error.
 * @template {Route} R
 * @param {R} route
 * @param {Details<R>} details
 */
export async function request(route, details) {
  const [method] = route.split(" ");
  const { json, signal } = details;
  const sent = json && {
    body: JSON.stringify(json),
    headers: { "Content-Type": "application/json" },
  };
  const response = await connected(fetch(url(route, details), { method, signal, ...sent }));
  if (!response.ok) throw refusal(response.status, await connected(response.text()));
  access.dispatchEvent(new Event("answered"));
  return response;
}

/**
 * Returns the answer's JSON, or else its text.
 * @template {Route} R
 * @param {R} route
 * @param {Details<R>} details
 * @returns {Promise<Answer<R>>}
 */
export async function call(route, details) {
  const response = await request(route, details);
  const isJson = response.headers.get("Content-Type") === "application/json";
  return connected(response.status !== 204 && isJson ? response.json() : response.text());
}

/**
 * Sends a file as the body. Unlike `fetch`, it can tell how much has gone.
 * @template {Route} R
 * @param {R} route
 * @param {Details<R>} details
 * @param {Blob} file
 * @param {(bytes: number) => void} onProgress
 * @returns {Promise<Answer<R>>}
 */
export async function post(route, details, file, onProgress) {
  details.signal?.throwIfAborted();
  const xhr = new XMLHttpRequest();
  xhr.open("POST", url(route, details));
  for (const [name, value] of Object.entries(details.header ?? {})) {
    xhr.setRequestHeader(name, String(value));
  }
  xhr.upload.onprogress = ({ loaded }) => onProgress(loaded);
  details.signal?.addEventListener("abort", () => xhr.abort());
  await new Promise((resolve) => {
    xhr.onloadend = resolve;
    xhr.send(file);
  });
  if (!xhr.status) throw unreachable();
  if (xhr.status !== 200) throw refusal(xhr.status, xhr.responseText);
  return JSON.parse(xhr.responseText);
}

/** @param {Run[]} runs */
export const numbersIn = (runs) =>
  runs.flatMap(({ first, last }) =>
    Array.from({ length: last - first + 1 }, (_, at) => first + at),
  );

/** @param {string} name */
export const stemOf = (name) => name.replace(/(?<=.)\.[a-z][a-z0-9]{1,3}$/i, "");

/**
 * Returns a session's name. One that has no file yet is called after the file that it waits for.
 * @param {Info} info
 */
export const nameOf = ({ title, inputs, labels }) =>
  title || stemOf(inputs[0]?.name || labels.name || "Untitled");
