// Calls the gateway's HTTP API.

/**
 * @typedef {{first: number, last: number}} Run
 * @typedef {{session: string, state: string, title: string, created: string, waiting: string,
 *   page_count: number, pages_done: number, pages_flagged: number, pages_to_reread: number,
 *   last_event_id: number, order: Run[], excluded: Run[], flagged: Run[], inputs: {name: string}[],
 *   labels: Record<string, string>, split: string, is_split: boolean, drop_inputs: boolean}} Info
 * @typedef {{engines: string[], languages: string[], max_input_bytes: number, can_scan: boolean,
 *   signed_in: boolean, formats: {name: string, label: string}[]}} Server
 * @typedef {{number: number, pages: Run, title: string}} Part
 * @typedef {Record<string, string | number | boolean | undefined>} Query
 * @typedef {{query?: Query, json?: object, body?: Blob, headers?: Record<string, string>}} Details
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

/** @param {string} id */
export const sessionPath = (id) => `/sessions/${encodeURIComponent(id)}`;

/**
 * @param {string} path
 * @param {Query} query
 */
export function url(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `/v1${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/**
 * Returns the answer's JSON, or else its text.
 * @param {string} method
 * @param {string} path
 * @param {Details} details
 * @returns {Promise<any>}
 */
export async function call(method, path, { query, json, body, headers } = {}) {
  const sent = json
    ? { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } }
    : { body, headers };
  const response = await fetch(url(path, query), { method, ...sent }).catch(() => {
    throw new ApiError("Pagestream does not answer; check that it is running", "UNREACHABLE");
  });
  const isJson = response.headers.get("Content-Type") === "application/json";
  const answer = response.status !== 204 && isJson ? await response.json() : await response.text();
  if (response.ok) return answer;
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
