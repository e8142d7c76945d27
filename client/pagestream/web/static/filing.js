// Renames and deletes documents.

import { call, nameOf } from "./api.js";
import { askFor, confirm } from "./ui.js";

/** @import { Info } from "./api.js" */

/** @param {Info} info */
export async function rename(info) {
  const title = await askFor("Rename", "Save", "Name", { value: nameOf(info), maxLength: 256 });
  if (title === null) return;
  await call("PATCH /v1/sessions/{id}", { path: { id: info.session }, json: { title } });
}

/** @param {Info} info */
export async function remove(info) {
  const why = "Its scans and its text are deleted for good.";
  if (!(await confirm(`Delete ${nameOf(info)}?`, "Delete", why))) return false;
  await call("DELETE /v1/sessions/{id}", { path: { id: info.session } });
  return true;
}
