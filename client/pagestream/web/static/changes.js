// Says how each kind of change is made and undone. Every request here is safe to repeat.

import { call, numbersIn } from "./api.js";
import { isTheEnd } from "./upload.js";

/**
 * @import { DocumentView } from "./document.js"
 * @import { Schemas } from "./routes.js"
 * @typedef {(key: string, signal: AbortSignal) => Promise<unknown>} Keyed
 */

/**
 * @typedef {object} Change
 * @property {string} name Follows "Undo", as in "rotation".
 * @property {number} [page] The number of the page that it changes.
 * @property {[number, number] | null} [place] The block and cell that it changes.
 * @property {string} [said] Tells the person that it is made, where that is not plain to see.
 * @property {import("./saving.js").Step} [prepare] Reads what `make` or `undo` has to know.
 * @property {Keyed} [make] Without it, the change cannot be redone.
 * @property {Keyed} undo
 */

/**
 * The server keeps what a page was before a change that came with a key.
 * @param {DocumentView} view
 * @returns {Keyed}
 */
const undoByKey =
  ({ path }) =>
  (key, signal) =>
    call("POST /v1/sessions/{id}/undo", { path, json: { key }, signal });

/**
 * @param {DocumentView} view
 * @param {number} number
 * @param {string} name
 * @param {Schemas["Correction"]} json
 * @returns {Change}
 */
export const correction = (view, number, name, json) => ({
  name,
  page: number,
  place: json.place,
  make: (undo_key, signal) =>
    call("POST /v1/sessions/{id}/pages/{number}/correct", {
      path: { ...view.path, number },
      json: { ...json, undo_key },
      signal,
    }),
  undo: undoByKey(view),
});

/**
 * @param {DocumentView} view
 * @param {number} number
 * @param {Schemas["Retry"]} how
 * @returns {Change}
 */
export const reading = (view, number, how) => ({
  name: how.rotation === undefined ? "new reading" : "rotation",
  page: number,
  said: `Page ${view.positionOf(number)} is being read again.`,
  make: (undo_key, signal) =>
    call("POST /v1/sessions/{id}/pages/{number}/retry", {
      path: { ...view.path, number },
      json: { ...how, discard_corrections: true, undo_key },
      signal,
    }),
  undo: undoByKey(view),
});

/**
 * @param {DocumentView} view
 * @param {Schemas["Receipt"]} receipt
 * @param {import("./upload.js").Place} place
 * @returns {Change}
 */
export function upload(view, { pages }, place) {
  if (!isTheEnd(place)) {
    const name = place.replace ? "rescan" : "insertion";
    return { name, page: place.replace ?? pages.first, undo: undoByKey(view) };
  }
  // The server cannot take back pages at the end of an open document, so they are left out.
  const removals = numbersIn([pages]).map((number) => exclusion(view, number, true));
  return {
    name: "addition",
    page: pages.first,
    async undo(key, signal) {
      for (const removal of removals) await removal.make?.(key, signal);
    },
  };
}

/**
 * @param {DocumentView} view
 * @param {number} part As a row has it.
 * @param {string} earlier Its title before, or empty if it had none.
 * @returns {Change}
 */
export const renaming = (view, part, earlier) => ({
  name: "renaming",
  undo: (_, signal) =>
    call("PATCH /v1/sessions/{id}/documents/{part}", {
      path: { ...view.path, part },
      json: { title: earlier || null },
      signal,
    }),
});

/**
 * @param {DocumentView} view
 * @param {number} number
 * @param {boolean} isLeftOut
 * @returns {Change}
 */
export function exclusion(view, number, isLeftOut) {
  /** @type {(undo: boolean) => Keyed} */
  const exclude = (undo) => (_, signal) =>
    call("POST /v1/sessions/{id}/pages/{number}/exclude", {
      path: { ...view.path, number },
      query: { undo },
      signal,
    }).then((info) => view.take(info));
  return {
    name: isLeftOut ? "removal" : "return",
    page: number,
    said: isLeftOut ? `Page ${view.positionOf(number)} is left out.` : "The page is back.",
    make: exclude(!isLeftOut),
    undo: exclude(isLeftOut),
  };
}

/**
 * @param {DocumentView} view
 * @param {number} number
 * @param {number} position
 * @returns {Change}
 */
export function move(view, number, position) {
  const target = view.order.filter((other) => other !== number)[position - 2] ?? 0;
  let origin = 0;
  /** @type {(after: number, signal: AbortSignal) => Promise<void>} */
  const putBehind = (after, signal) =>
    call("POST /v1/sessions/{id}/pages/{number}/move", {
      path: { ...view.path, number },
      query: { after },
      signal,
    }).then((info) => view.take(info));
  return {
    name: "move",
    page: number,
    said: `Page ${view.positionOf(number)} is now page ${position}.`,
    async prepare(signal) {
      // It may stand behind a page that is left out, and has to go back there.
      const info = await call("GET /v1/sessions/{id}", { path: view.path, signal });
      const places = numbersIn(info.places);
      origin = places[places.indexOf(number) - 1] ?? 0;
    },
    make: (_, signal) => putBehind(target, signal),
    undo: (_, signal) => putBehind(origin, signal),
  };
}

/**
 * @param {DocumentView} view
 * @param {string} name
 * @param {"PUT" | "POST"} method PUT sets the whole split, and POST mends it.
 * @param {{rule?: string, before?: number[], join?: number[]}} json
 * @returns {Change}
 */
export function split(view, name, method, json) {
  const { path } = view;
  /** @type {typeof json} */
  let earlier;
  const take = (/** @type {Schemas["SessionInfo"]} */ info) => view.take(info);
  return {
    name,
    page: json.before?.[0] ?? json.join?.[0],
    async prepare(signal) {
      const info = await call("GET /v1/sessions/{id}", { path, signal });
      earlier = { rule: info.split, before: info.split_before, join: info.split_joined };
    },
    make: (_, signal) =>
      call(`${method} /v1/sessions/{id}/split`, { path, json, signal }).then(take),
    undo: (_, signal) =>
      call("PUT /v1/sessions/{id}/split", { path, json: earlier, signal }).then(take),
  };
}

/**
 * @param {DocumentView} view
 * @param {number} number Of the document's first page.
 * @param {string} name
 * @param {string} value
 * @returns {Change}
 */
export function fieldCorrection(view, number, name, value) {
  const route = "/v1/sessions/{id}/pages/{number}/fields/{name}";
  const path = { ...view.path, number, name };
  /** @type {string | undefined} */
  let earlier;
  /** Returns the value that a person has given the field, if one has. */
  const corrected = async (/** @type {AbortSignal} */ signal) => {
    const field = (await view.fields.fetch(signal)).get(number)?.fields[name];
    return field?.source === "correction" ? String(field.value ?? "") : undefined;
  };
  return {
    name: "field correction",
    page: number,
    prepare: async (signal) => (earlier = await corrected(signal)),
    make: (_, signal) => call(`PUT ${route}`, { path, json: { value }, signal }),
    async undo(_, signal) {
      await call(`DELETE ${route}`, { path, signal });
      // An earlier correction that was made with another page has come back by itself.
      if (earlier !== undefined && earlier !== (await corrected(signal)))
        await call(`PUT ${route}`, { path, json: { value: earlier }, signal });
    },
  };
}
