// Reads and writes the address, which is #/?q=WORDS or #/documents/ID/POSITION?q=WORDS.

/**
 * @typedef {object} Address
 * @property {string} id The session's, or empty for the library.
 * @property {number} position Of the page to show, or 0.
 * @property {string} search What was searched for.
 */

/** @returns {Address} */
export function currentAddress() {
  const [path, query] = location.hash.split("?");
  const [, kind, id, position] = path.split("/");
  return {
    id: kind === "documents" ? decodeURIComponent(id ?? "") : "",
    position: Number(position) || 0,
    search: new URLSearchParams(query).get("q") ?? "",
  };
}

/** @param {Partial<Address>} address */
export function linkTo({ id, position, search }) {
  const path = id ? `documents/${encodeURIComponent(id)}${position ? `/${position}` : ""}` : "";
  return `#/${path}${search ? `?${new URLSearchParams({ q: search })}` : ""}`;
}

/** Returns the link to the library, with the search that led away from it. */
export const libraryLink = () => linkTo({ search: currentAddress().search });

/**
 * Notes the page that is in view, so that a reload comes back to it.
 * @param {number} position
 */
export function keepPlace(position) {
  history.replaceState(history.state, "", linkTo({ ...currentAddress(), position }));
}
