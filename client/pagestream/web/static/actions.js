// What a person can do to a document, or to one of its pages.

import { call, codeOf } from "./api.js";
import { remove, rename } from "./filing.js";
import { askFor, confirm, menu, notify } from "./ui.js";

/**
 * @import { Schemas } from "./routes.js"
 * @import { DocumentView } from "./document.js"
 */

const RULES = {
  "": "No rule",
  blank: "At blank sheets",
  "blank:simplex": "At blank sheets, scanned on one side",
  "blank:duplex": "At blank sheets, scanned on both sides",
  barcode: "At barcodes",
  file: "At each file",
};

/** @param {DocumentView} view */
export async function copy({ info, path }) {
  if (!isSecureContext) throw new Error("a browser copies only over HTTPS; download the Markdown");
  const partial = info.state !== "complete";
  const text = call("GET /v1/sessions/{id}/export", { path, query: { partial } });
  // Safari takes only what is promised during the click.
  const blob = text.then((markdown) => new Blob([markdown], { type: "text/plain" }));
  await Promise.all([text, navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })])]);
  notify(partial ? "The pages that are read so far are copied." : "The Markdown is copied.");
}

/** @param {DocumentView} view */
export function documentMenu(view) {
  const split = (/** @type {string} */ rule) => () => view.split({ rule });
  const rules = () =>
    menu(
      "Split into documents",
      Object.entries(RULES).map(([rule, label]) => [label, split(rule)]),
    );
  menu(view.name, [
    ["Add pages…", () => view.tray.offer("Add pages")],
    ["Split into documents…", rules],
    ["Rename…", () => rename({ ...view.info, title: view.name }).then(() => view.refresh())],
    [
      "Delete…",
      async () => (await remove({ ...view.info, title: view.name })) && (location.hash = "#/"),
    ],
  ]);
}

/**
 * @param {DocumentView} view
 * @param {number} number
 * @param {Schemas["Retry"]} how
 */
async function retry(view, number, how) {
  const path = { ...view.path, number };
  const request = (/** @type {Schemas["Retry"]} */ json) =>
    view.change(call("POST /v1/sessions/{id}/pages/{number}/retry", { path, json }));
  try {
    await request(how);
  } catch (error) {
    if (codeOf(error) !== "PAGE_CORRECTED") throw error;
    const why = "The corrections that were made to its text will be lost.";
    if (!(await confirm("Read this page again?", "Read again", why))) return;
    await request({ ...how, discard_corrections: true });
  }
  notify("The page is being read again.");
}

/**
 * @param {DocumentView} view
 * @param {number} number
 */
export function pageMenu(view, number) {
  const { order } = view;
  const at = order.indexOf(number);
  const path = { ...view.path, number };

  const turn = (/** @type {number} */ degrees) => async () => {
    const { rotation } = await call("GET /v1/sessions/{id}/positions/{position}", {
      path: { ...view.path, position: at + 1 },
    });
    await retry(view, number, { rotation: (rotation + degrees) % 360 });
  };
  async function move() {
    const range = { type: "number", min: "1", max: String(order.length), value: String(at + 1) };
    const to = await askFor(`Move page ${at + 1}`, "Move", "New position", range);
    if (to === null || Number(to) === at + 1) return;
    const behind = (/** @type {number} */ after = 0) =>
      view.change(call("POST /v1/sessions/{id}/pages/{number}/move", { path, query: { after } }));
    await behind(order.toSpliced(at, 1)[Number(to) - 2]);
    notify(`Page ${at + 1} is now page ${to}.`, { undo: () => behind(order[at - 1]) });
  }
  async function leaveOut() {
    await view.exclude(number);
    const undo = () => view.exclude(number, { undo: true });
    notify(`Page ${at + 1} is left out.`, { undo });
  }
  async function rescan() {
    const why = "The new scan takes the place of this one and of its text.";
    if (await confirm(`Rescan page ${at + 1}?`, "Continue", why))
      view.tray.offer("Rescan", { replace: number });
  }
  async function addText() {
    const text = await askFor("Add a paragraph", "Add", "Text");
    if (text) await view.correct(number, { new: text });
  }
  async function accept() {
    const why = "Its flag and the marks on its doubtful words are removed.";
    if (await confirm("Is this page right as it stands?", "Mark as checked", why))
      await view.correct(number, { accept: true });
  }
  const engines = () =>
    menu(
      "Read again with",
      view.server.engines.map((engine) => [engine, () => retry(view, number, { engine })]),
    );
  const begins = view.parts.some(({ pages }) => pages.first === at + 1);
  const split = () => view.split(begins ? { join: [number] } : { before: [number] });

  menu(`Page ${at + 1}`, [
    ["Rotate right", turn(90)],
    ["Rotate left", turn(270)],
    ["Turn upside down", turn(180)],
    order.length > 1 && ["Move…", move],
    ["Leave out", leaveOut],
    ["Rescan…", rescan],
    ["Insert before…", () => view.tray.offer("Insert pages", { after: order[at - 1] ?? 0 })],
    ["Read again…", engines],
    at > 0 && [begins ? "Join to the document before" : "Start a new document here", split],
    ["Add a paragraph…", addText],
    ["Mark as checked…", accept],
  ]);
}
