// Asks how to scan, and runs the scanner of the machine that the gateway is on.

import { call, randomKey } from "./api.js";
import { ask, button, h, sentence } from "./ui.js";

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
/** @type {Promise<Schemas["Scanners"]> | undefined} It takes seconds, so its result is kept. */
let search;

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
 * @param {string[]} values
 * @param {(value: string) => string | undefined} labelOf
 * @param {(string | number | undefined)[]} preferred
 */
function offer(select, values, labelOf, ...preferred) {
  const value = [select.value, ...preferred].map(String).find((each) => values.includes(each));
  select.replaceChildren(...values.map((each) => new Option(labelOf(each), each)));
  select.value = value ?? values[0];
  /** @type {HTMLElement} */ (select.parentElement).hidden = !values.length;
}

/**
 * Builds the choices of a device and its settings. Each offers what those before it allow.
 * @param {Schemas["ScannerChoice"][]} scanners
 * @param {boolean} asksSides
 */
function settingsForm(scanners, asksSides) {
  const last = lastSettings();
  const [device, source, sides, resolution] = [h("select"), h("select"), h("select"), h("select")];
  const element = h(
    "div",
    { className: "form" },
    h("label", {}, "Scanner", device),
    h("label", {}, "Paper from", source),
    h("label", {}, "Sides", sides),
    h("label", {}, "Resolution", resolution),
  );
  const labels = new Map(scanners.map(({ name, label }) => [name, label]));
  function fill() {
    offer(device, [...labels.keys()], (name) => labels.get(name), last.name);
    const { sources, resolutions } = scanners[device.selectedIndex];
    const named = sources.flatMap(({ name }) => name || []);
    offer(source, named, String, last.source);
    const kinds = sources.find(({ name }) => name === source.value)?.sides ?? [];
    offer(sides, asksSides ? kinds : [], (kind) => SIDES[kind], last.sides);
    offer(resolution, resolutions.map(String), (dpi) => `${dpi} dpi`, last.resolution, USUAL_DPI);
  }
  element.onchange = fill;
  fill();
  /** @returns {Settings} */
  const value = () => ({
    name: device.value,
    source: source.value || undefined,
    resolution: Number(resolution.value) || USUAL_DPI,
    sides: sides.value || "simplex",
  });
  return { element, value };
}

/**
 * Asks for the device and its settings. Returns null if the question is cancelled.
 * @param {{asksSides: boolean}} how
 */
export async function askToScan({ asksSides }) {
  /** @type {ReturnType<typeof settingsForm> | undefined} */
  let form;
  const content = h("div");
  const again = button("Look for scanners again", () => ((search = undefined), look()), {
    className: "link",
  });
  const answer = ask("Scan", "Start", content, again);
  const start = /** @type {HTMLButtonElement} */ (
    content.closest("form")?.querySelector(".primary")
  );
  const say = (/** @type {string} */ text) =>
    content.replaceChildren(h("p", { role: "status" }, text));

  // The search opens each device, so no scan may start until it has ended.
  async function look() {
    say("Looking for scanners…");
    start.disabled = again.hidden = true;
    try {
      const { scanners } = await (search ??= call("GET /v1/scanners", {}));
      if (!scanners.length)
        throw new Error("no scanner was found; check that it is on and connected");
      form = settingsForm(scanners, asksSides);
      content.replaceChildren(form.element);
      start.disabled = false;
      start.focus();
    } catch (error) {
      search = undefined;
      say(sentence(error));
    }
    again.hidden = false;
  }
  look();
  return (await answer) && form ? form.value() : null;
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
 * Scans until the paper runs out, jams, or is stopped. The settings are kept for the next time.
 * @param {string} id
 * @param {Partial<Settings>} settings
 */
export const scanBatch = (id, settings) =>
  run(id, async () => {
    localStorage[SAVED] = JSON.stringify(settings);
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
