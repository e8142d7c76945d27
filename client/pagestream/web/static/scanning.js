// Asks how to scan, and runs the scanner of the machine that the gateway is on.

import { call, randomKey } from "./api.js";
import { ask, h, sentence } from "./ui.js";

/**
 * @import { Info, Server } from "./api.js"
 * @import { Schemas } from "./routes.js"
 * @typedef {{name: string, source?: string, resolution: number, sides: string}} Settings
 */

const SAVED = "scanner";
const USUAL_DPI = 300;
const WATCH_MS = 1000;
/** @type {Record<string, string>} */
const SIDES = {
  simplex: "One side",
  duplex: "Both sides",
  "manual-duplex": "Both, turning the stack over",
};

/** Has the event "change" whenever a scan begins or ends. */
export const scanning = new EventTarget();
/** @type {Map<string, {isRunning?: boolean, pause?: Schemas["Pause"] | null, error?: unknown}>} */
const scans = new Map();
/** @type {Schemas["ScannerChoice"][] | undefined} Finding them takes seconds, so they are kept. */
let known;

/** @param {string} id */
export const scanOf = (id) => scans.get(id) ?? {};

/**
 * @param {Server} server
 * @param {Info} info
 */
export const isScanned = (server, info) => server.can_scan && info.labels.source === "scanner";

/** @returns {Partial<Settings>} */
export const lastSettings = () => JSON.parse(localStorage[SAVED] ?? "{}");

/**
 * Fills a choice, and picks the first of the `preferred` values that it has.
 * @param {HTMLSelectElement} select
 * @param {[string, string][]} options Each is a value with its label.
 * @param {(string | number | null | undefined)[]} preferred
 */
function offer(select, options, ...preferred) {
  const values = options.map(([value]) => value);
  const value = [select.value, ...preferred].map(String).find((each) => values.includes(each));
  select.replaceChildren(...options.map(([each, label]) => new Option(label, each)));
  select.value = value ?? values[0];
  /** @type {HTMLElement} */ (select.parentElement).hidden = !options.length;
}

/**
 * Asks for the device and its settings. Returns null if the question is cancelled.
 * @param {{asksSides: boolean}} how
 * @returns {Promise<Settings | null>}
 */
export async function askToScan({ asksSides }) {
  const last = lastSettings();
  const [device, source, sides, resolution] = [h("select"), h("select"), h("select"), h("select")];
  const fields = h(
    "div",
    { className: "form", hidden: true },
    h("label", {}, "Scanner", device),
    h("label", {}, "Paper from", source),
    h("label", {}, "Sides", sides),
    h("label", {}, "Resolution", resolution),
  );
  const note = h("p", { role: "status" }, "Looking for scanners…");
  const answer = ask("Scan", "Start", note, fields);
  const start = /** @type {HTMLButtonElement} */ (note.closest("form")?.querySelector(".primary"));

  function fill() {
    offer(
      device,
      (known ?? []).map(({ name, label }) => [name, label]),
      last.name,
    );
    const found = known?.find(({ name }) => name === device.value);
    [fields.hidden, note.hidden, start.disabled] = [!found, Boolean(found), !found];
    if (!found) return;
    offer(
      source,
      found.sources.flatMap(({ name }) => (name ? [[name, name]] : [])),
      last.source,
    );
    const kinds = found.sources.find(({ name }) => name === source.value)?.sides ?? [];
    offer(sides, asksSides ? kinds.map((kind) => [kind, SIDES[kind]]) : [], last.sides);
    const dpis = found.resolutions;
    offer(
      resolution,
      dpis.map((dpi) => [`${dpi}`, `${dpi} dpi`]),
      last.resolution,
      USUAL_DPI,
    );
  }
  async function look() {
    known = (await call("GET /v1/scanners", {})).scanners;
    note.textContent = "No scanner was found. Check that it is on and connected.";
    const wasEmpty = fields.hidden;
    fill();
    if (wasEmpty) start.focus();
  }
  device.onchange = source.onchange = fill;
  fill();
  start.focus();
  look().catch((error) => (note.textContent = sentence(error)));
  if (!(await answer)) return null;
  const settings = {
    name: device.value,
    source: source.value || undefined,
    resolution: Number(resolution.value) || USUAL_DPI,
    sides: sides.value || last.sides || "simplex",
  };
  localStorage[SAVED] = JSON.stringify(settings);
  return settings;
}

/** @param {Partial<Settings>} settings */
const deviceOf = ({ sides, ...device }) => ({
  ...device,
  duplex: sides === "duplex",
  manual_duplex: sides === "manual-duplex",
});

/**
 * Runs a scan for a document, unless one is running, and keeps how it ended.
 * @param {string} id
 * @param {() => Promise<Schemas["Pause"] | null | void>} work
 */
async function run(id, work) {
  if (scanOf(id).isRunning) return;
  const note = (/** @type {ReturnType<typeof scanOf>} */ scan) => {
    scans.set(id, scan);
    scanning.dispatchEvent(new Event("change"));
  };
  note({ isRunning: true });
  try {
    note({ pause: (await work()) ?? null });
  } catch (error) {
    note({ error });
  }
}

/**
 * Scans until the paper runs out, jams, or is stopped.
 * @param {string} id
 * @param {Partial<Settings>} settings
 */
export const scanBatch = (id, settings) =>
  run(id, async () => {
    const json = deviceOf(settings);
    return (await call("POST /v1/sessions/{id}/scan", { path: { id }, json })).pause;
  });

/**
 * Scans one side into a place. Returns nothing if that fails.
 * @param {string} id
 * @param {Settings} settings
 * @param {import("./upload.js").Place} place
 */
export async function scanOne(id, settings, place) {
  const key = randomKey();
  const json = deviceOf({ ...settings, sides: "simplex" });
  const details = { path: { id }, query: { ...place, undo_key: key }, json };
  /** @type {import("./queues.js").Stored | undefined} */
  let stored;
  await run(id, async () => {
    stored = { receipt: await call("POST /v1/sessions/{id}/scan-one", details), key, place };
  });
  return stored;
}

/** @param {string} id */
export const stopScan = (id) => call("DELETE /v1/sessions/{id}/scan", { path: { id } });

/**
 * Follows a scan that was begun before a reload, or in another tab.
 * @param {string} id
 */
export async function joinScan(id) {
  const isRunning = async () =>
    (await call("GET /v1/sessions/{id}/scan", { path: { id } })).is_running;
  if (scanOf(id).isRunning || !(await isRunning())) return;
  await run(id, async () => {
    while (await isRunning()) await new Promise((resolve) => setTimeout(resolve, WATCH_MS));
  });
}

/**
 * Ends a scanned document, with any sheets that still wait for their backs.
 * @param {Info} info
 */
export async function finishScan({ session: id, labels }) {
  const json = deviceOf({ sides: labels.sides });
  await call("POST /v1/sessions/{id}/scan", { path: { id }, query: { finish: true }, json });
  scans.delete(id);
}
