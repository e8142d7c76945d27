// Calls the gateway's HTTP API.

/** @import { Answer, Details, Route, Schemas } from "./routes.js" */

/**
 * @typedef {Schemas["Run"]} Run
 * @typedef {Schemas["SessionInfo"]} Info
 * @typedef {Schemas["GatewayInfo"]} Server
 * @typedef {Schemas["Document"]} Part
 */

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
  const given = Object.entries(query ?? {}).filter(([, value]) => value !== undefined);
  return `${address}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/**
 * Returns the answer's JSON, or else its text.
 * @template {Route} R
 * @param {R} route
 * @param {Details<R>} details
 * @returns {Promise<Answer<R>>}
 */
export async function call(route, details) {
  const [method] = route.split(" ");
  const { json, body, header } = details;
  const sent = json
    ? { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } }
    : { body, headers: /** @type {HeadersInit | undefined} */ (header) };
  return answerOf(await request(url(route, details), { method, ...sent }));
}

/** @param {Response} response */
function answerOf(response) {
  const isJson = response.headers.get("Content-Type") === "application/json";
  return response.status !== 204 && isJson ? response.json() : response.text();
}

/**
 * Returns the response, unless it is an error.
 * @param {string} address
 * @param {RequestInit} [options]
 */
export async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new ApiError("Pagestream does not answer; check that it is running", "UNREACHABLE");
  });
  if (response.ok) return response;
  const answer = await answerOf(response);
  throw new ApiError(answer.message ?? `the answer was ${response.status}; try again`, answer.code);
}

/** @param {Run[]} runs */
export const numbersIn = (runs) =>
  runs.flatMap(({ first, last }) =>
    Array.from({ length: last - first + 1 }, (_, at) => first + at),
  );

/** @param {Info} info */
export const nameOf = (info) =>
  info.title || (info.labels.source === "scanner" ? "Scan" : info.inputs[0]?.name || info.session);
