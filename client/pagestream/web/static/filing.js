// Renames and deletes documents.

import { call, nameOf, stemOf } from "./api.js";
import { forgetDrafts } from "./drafts.js";
import { abandonQueue } from "./queues.js";
import { askFor, confirm } from "./ui.js";

/**
 * @import { Info, Row } from "./api.js"
 * @typedef {Pick<Row, "session" | "part" | "name"> & Partial<Row>} Target
 */

const MOST_LETTERS = 200;

/**
 * Returns the document that a row stands for, or that a whole session does.
 * @param {Row | Info} source
 * @returns {Target}
 */
export const targetOf = (source) =>
  "part" in source
    ? { ...source, name: source.name || stemOf(source.labels.name || "Untitled") }
    : { session: source.session, part: 0, name: nameOf(source), title: source.title };

/**
 * Asks for a new name, and returns whether it was given.
 * @param {Row | Info} source
 */
export async function rename(source) {
  const { session, part, name } = targetOf(source);
  const field = {
    value: name,
    maxLength: MOST_LETTERS,
    pattern: ".*\\S.*",
    title: "A name cannot be blank.",
  };
  const title = await askFor("Rename", "Save", "Name", field);
  if (title === null || title.trim() === name) return false;
  const path = { id: session, part };
  await call("PATCH /v1/sessions/{id}/documents/{part}", { path, json: { title } });
  return true;
}

/**
 * Asks whether to delete documents, and returns whether they were.
 * @param {(Row | Info)[]} sources
 */
export async function remove(...sources) {
  const targets = sources.map(targetOf);
  const [what, whose] =
    targets.length > 1 ? [`${targets.length} documents`, "Their"] : [targets[0].name, "Its"];
  const kept = targets.some((target) => target.shares_file)
    ? " The file that they came in also holds other documents. It is kept, out of reach, until those are deleted too."
    : "";
  const why = `${whose} pages and text are deleted for good.${kept}`;
  if (!(await confirm(`Delete ${what}?`, "Delete", why))) return false;
  for (const { session, part, version } of targets) {
    const path = { id: session, part };
    await call("DELETE /v1/sessions/{id}/documents/{part}", { path, query: { version } });
    if (part) continue;
    abandonQueue(session);
    forgetDrafts(session);
  }
  return true;
}
