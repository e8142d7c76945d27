// The keys of a document's screen.

import { zoom } from "./scans.js";
import { attempt, h, inform } from "./ui.js";

/** @import { DocumentView } from "./document.js" */

const HELP = [
  ["D", "Go to the next doubtful word"],
  ["C", "Confirm that word, and go on"],
  ["Enter", "Correct the word or the text, and then save it"],
  ["Escape", "Stop correcting, and do not save"],
  ["F", "Go to the next flagged page"],
  ["J, K", "Go to the next page, or the one before"],
  ["+, −", "Zoom the scan in or out"],
  ["Ctrl+Z", "Undo"],
  ["Ctrl+Shift+Z", "Redo"],
];

export function showShortcuts() {
  const rows = HELP.flatMap(([key, what]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, what)]);
  inform("Keys", h("dl", { className: "keys" }, ...rows));
}

/** @param {DocumentView} view */
export function listenForKeys(view) {
  const { doubts, history, sheets } = view;
  /** @type {Record<string, () => unknown>} */
  const actions = {
    d: () => doubts.nextDoubt(),
    c: () => doubts.confirm(),
    f: () => doubts.nextFlagged(),
    j: () => doubts.turnPage(1),
    k: () => doubts.turnPage(-1),
    "+": () => zoom(sheets.placeOf(sheets.current), 1),
    "=": () => zoom(sheets.placeOf(sheets.current), 1),
    "-": () => zoom(sheets.placeOf(sheets.current), -1),
    "?": showShortcuts,
    "ctrl+z": () => history.undo(),
    "ctrl+shift+z": () => history.redo(),
    "ctrl+y": () => history.redo(),
  };
  /** @param {KeyboardEvent} event */
  function onKey(event) {
    // While text is being typed, Ctrl+Z is the browser's own.
    if (document.activeElement?.matches(":read-write") || document.querySelector("dialog")) return;
    const held = event.ctrlKey || event.metaKey ? (event.shiftKey ? "ctrl+shift+" : "ctrl+") : "";
    const action = actions[held + event.key.toLowerCase()];
    if (!action || event.altKey) return;
    event.preventDefault();
    // A key that is held down must not confirm words that nobody has looked at.
    if (!(event.repeat && action === actions.c)) attempt(action);
  }
  addEventListener("keydown", onKey, { signal: view.signal });
}
