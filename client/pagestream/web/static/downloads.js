// Saves exports and ledgers. They are fetched first, since a plain link could not show a failure.

import { call, codeOf, connected, request } from "./api.js";
import { targetOf } from "./filing.js";
import { needsSignIn } from "./messages.js";
import { confirm, count, h, menu, notify, sentence } from "./ui.js";

/**
 * @import { Info, Row, Server } from "./api.js"
 * @import { Schemas } from "./routes.js"
 * @typedef {{format: Schemas["FormatChoice"]["name"], original_images?: boolean}} Choice
 * @typedef {Choice & {partial: boolean, allow_loss: boolean}} Options
 */

// A browser may still be reading the file after the click.
const KEEP_MS = 60000;

/** @param {Response} response */
async function save(response) {
  const [, name] = response.headers.get("Content-Disposition")?.split("UTF-8''") ?? [];
  const href = URL.createObjectURL(await connected(response.blob()));
  h("a", { href, download: decodeURIComponent(name ?? "") }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
}

/**
 * Saves a file. It asks first if a PDF cannot keep a signature, a password or an attachment.
 * @param {(allowLoss: boolean) => Promise<Response>} fetchFile
 */
async function fetchAndSave(fetchFile, allowLoss = false) {
  const topic = "download";
  const done = notify("The download is being prepared…", { stays: true, topic });
  try {
    await fetchFile(allowLoss).then(save).finally(done);
  } catch (error) {
    if (codeOf(error) === "WOULD_LOSE") {
      const isWanted = await confirm("Download it anyway?", "Download", sentence(error));
      if (isWanted) await fetchAndSave(fetchFile, true);
    } else if (!needsSignIn(error)) {
      const why = codeOf(error) === "UNREACHABLE" ? "The connection broke off." : sentence(error);
      notify(`The download has failed, and nothing was saved. ${why}`, { isError: true, topic });
    }
  }
}

/**
 * @param {Server} server
 * @param {{title: string, partial: boolean, hasCrops: boolean}} what
 * @param {(options: Options) => Promise<Response>} fetchFile
 * @param {Parameters<typeof menu>[1]} first Other choices, before the formats.
 */
function offerFormats({ formats }, { title, partial, hasCrops }, fetchFile, first = []) {
  /** @type {[string, Choice][]} */
  const choices = formats.map(({ name, label }) => [label, { format: name }]);
  if (hasCrops) {
    choices.splice(1, 0, [
      "Searchable PDF, with the photos uncropped",
      { format: "pdf", original_images: true },
    ]);
  }
  const get = (/** @type {Choice} */ choice) => () =>
    fetchAndSave((allow_loss) => fetchFile({ ...choice, partial, allow_loss }));
  /** @type {Parameters<typeof menu>[1]} */
  const items = choices.map(([label, choice]) => [label, get(choice)]);
  menu(partial ? `${title}: the pages that are read so far` : title, [...first, ...items]);
}

/**
 * Returns whether the PDF of these pages would show a photo cropped.
 * @param {string} id
 * @param {import("./api.js").Run} [pages]
 */
async function hasCrops(id, pages) {
  const asking = call("GET /v1/sessions/{id}/crops", { path: { id }, query: pages });
  // The download itself will say what is wrong.
  return (await asking.catch(() => null))?.is_possible ?? false;
}

/** @param {Row | Info} source */
const isUnfinished = ({ state }) => state !== "done" && state !== "complete";

/**
 * Offers a document in each format.
 * @param {Server} server
 * @param {Row | Info} source
 */
export async function downloadDocument(server, source) {
  const { session: id, part, pages } = targetOf(source);
  const what = {
    title: "Download",
    partial: isUnfinished(source),
    hasCrops: await hasCrops(id, pages),
  };
  const isStack = "is_split" in source && source.is_split;
  offerFormats(
    server,
    what,
    (query) =>
      request("GET /v1/sessions/{id}/documents/{part}/export", { path: { id, part }, query }),
    [isStack && ["Each document apart, in one ZIP…", () => downloadStack(server, source)]],
  );
}

/**
 * Offers all the documents of a stack, as one ZIP.
 * @param {Server} server
 * @param {Row | Info} source The stack, or one of its documents.
 */
export async function downloadStack(server, { session: id }) {
  const [info, crops] = await Promise.all([
    call("GET /v1/sessions/{id}", { path: { id } }),
    hasCrops(id),
  ]);
  const what = { title: "Download a ZIP", partial: isUnfinished(info), hasCrops: crops };
  offerFormats(server, what, (query) =>
    request("GET /v1/sessions/{id}/zip", { path: { id }, query }),
  );
}

/**
 * Offers the document on the screen, or one of its parts.
 * @param {{server: Server, info: Info}} view
 * @param {Row} [part]
 */
export const download = ({ server, info }, part) => downloadDocument(server, part ?? info);

/** @param {Row[]} rows */
const keysOf = (rows) => rows.map(({ session, part }) => ({ session, part }));

/**
 * Offers these documents as one ZIP.
 * @param {Server} server
 * @param {Row[]} rows
 */
export function downloadChosen(server, rows) {
  const title = `Download ${count(rows.length, "document")} as a ZIP`;
  const what = { title, partial: rows.some(isUnfinished), hasCrops: false };
  offerFormats(server, what, (options) =>
    request("POST /v1/zip", { json: { documents: keysOf(rows), ...options } }),
  );
}

/**
 * Offers one ledger of these documents, as far as they are read.
 * @param {Row[]} rows
 */
export function downloadLedger(rows) {
  const get = (/** @type {Schemas["Ledger"]["format"]} */ format) => () => {
    const json = { documents: keysOf(rows), format, partial: true };
    return fetchAndSave(() => request("POST /v1/ledger", { json }));
  };
  menu("Download the ledger", [
    ["Workbook", get("xlsx")],
    ["CSV", get("csv")],
    ["JSON", get("json")],
  ]);
}
