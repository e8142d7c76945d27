// The menus of a document and of its pages.

import { libraryLink } from "./address.js";
import { call } from "./api.js";
import * as changes from "./changes.js";
import { remove, rename } from "./filing.js";
import { readingChooser } from "./reading.js";
import { showShortcuts } from "./shortcuts.js";
import { askForRule } from "./splitting.js";
import { ask, askFor, confirm, h, menu, notify } from "./ui.js";

/** @import { DocumentView } from "./document.js" */

const LOSES_CORRECTIONS = "The new reading replaces the corrections that were made to this page.";

/** @param {DocumentView} view */
export async function copy({ info, path }) {
  if (!isSecureContext) throw new Error("a browser copies only over HTTPS; use Download instead");
  const partial = info.state !== "complete";
  const text = call("GET /v1/sessions/{id}/export", { path, query: { partial } });
  // Safari takes only what is promised during the click.
  const blob = text.then((markdown) => new Blob([markdown], { type: "text/plain" }));
  await Promise.all([text, navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })])]);
  notify(partial ? "The pages that are read so far are copied." : "The Markdown is copied.");
}

/**
 * Renames the whole document, or one part of it.
 * @param {DocumentView} view
 * @param {import("./api.js").Row} [row]
 */
export async function renameWithUndo(view, row) {
  const { title } = row ?? view.info;
  if (await view.change(rename(row ?? { ...view.info, title: view.name })))
    view.history.note(changes.renaming(view, row?.part ?? 0, title));
}

/** @param {DocumentView} view */
export function documentMenu(view) {
  const { history, name } = view;
  const info = { ...view.info, title: name };
  menu(name, [
    Boolean(history.next) && [`Redo ${history.next?.name}`, () => history.redo()],
    ["Add pages…", () => view.tray.offer("Add pages")],
    ["Split into documents…", () => askForRule(view)],
    ["Rename…", () => renameWithUndo(view)],
    ["Delete…", async () => (await remove(info)) && (location.hash = libraryLink())],
    matchMedia("(any-pointer: fine)").matches && ["Keys", showShortcuts],
  ]);
}

/**
 * Returns a page's result, with every change so far.
 * @param {DocumentView} view
 * @param {number} number
 */
async function resultOf(view, number) {
  await view.saving.settled;
  const path = { ...view.path, position: view.positionOf(number) };
  return call("GET /v1/sessions/{id}/positions/{position}", { path });
}

/** @type {WeakMap<Element, {revision: number, rotation: number}>} The latest turn, by page. */
const turns = new WeakMap();

/**
 * @param {DocumentView} view
 * @param {number} number
 * @param {number} degrees
 */
async function rotate(view, number, degrees) {
  const page = await resultOf(view, number);
  // A turn that is still being read is not in the result yet.
  const turn = turns.get(view.sheets.placeOf(number));
  const isUnderWay = turn?.revision === page.revision;
  if (page.corrected && !isUnderWay)
    if (!(await confirm("Rotate this page?", "Rotate", LOSES_CORRECTIONS))) return;
  const rotation = ((isUnderWay ? turn : page).rotation + degrees) % 360;
  await view.history.make(changes.reading(view, number, { rotation }));
  turns.set(view.sheets.placeOf(number), { revision: page.revision, rotation });
}

/**
 * @param {DocumentView} view
 * @param {number} number
 */
async function readAgain(view, number) {
  const page = await resultOf(view, number);
  const language = page.language || view.info.language;
  const chooser = readingChooser(view.server, { engine: page.engine, language });
  const warning = page.corrected && h("p", {}, LOSES_CORRECTIONS);
  if (!(await ask(`Read page ${page.position} again`, "Read again", chooser.element, warning)))
    return;
  const chosen = chooser.value();
  const how = { ...chosen, language: chosen.language ?? (language ? "auto" : undefined) };
  await view.history.make(changes.reading(view, number, how));
}

/**
 * @param {DocumentView} view
 * @param {number} number
 */
async function move(view, number) {
  const from = view.positionOf(number);
  const range = { type: "number", min: "1", max: String(view.order.length), value: String(from) };
  const to = Number(await askFor(`Move page ${from}`, "Move", "New position", range));
  if (!to || to === from) return;
  await view.history.make(changes.move(view, number, to));
  await view.sheets.show(number);
}

/**
 * @param {DocumentView} view
 * @param {number} number
 */
export function pageMenu(view, number) {
  const { order, history, tray } = view;
  const position = view.positionOf(number);
  const isRead = number <= view.info.pages_done;
  const accept = () =>
    history.make({
      ...changes.correction(view, number, "check", { accept: true }),
      said: `Page ${position} is marked as checked.`,
    });
  const join = () => history.make(changes.split(view, "join", "POST", { join: [number] }));
  const split = () => history.make(changes.split(view, "split", "POST", { before: [number] }));
  const begins = Boolean(view.parts.headingOf(number));
  menu(`Page ${position}`, [
    isRead && ["Mark as checked", accept],
    isRead && ["Add a paragraph", () => view.editor.addParagraph(number)],
    isRead && ["Rotate right", () => rotate(view, number, 90)],
    isRead && ["Rotate left", () => rotate(view, number, 270)],
    isRead && ["Turn upside down", () => rotate(view, number, 180)],
    isRead && ["Read again…", () => readAgain(view, number)],
    ["Rescan…", () => tray.offer(`Rescan page ${position}`, { replace: number })],
    ["Insert before…", () => tray.offer("Insert pages", { after: order[position - 2] ?? 0 })],
    order.length > 1 && ["Move…", () => move(view, number)],
    ["Leave out", () => history.make(changes.exclusion(view, number, true))],
    position > 1 && begins && ["Join to the document before", join],
    position > 1 && !begins && ["Start a new document here", split],
  ]);
}
