// Saves exports and ledgers.

import { codeOf, request, url } from "./api.js";
import { confirm, h, menu, notify, sentence } from "./ui.js";

/**
 * @import { Info, Part, Server } from "./api.js"
 * @import { Schemas } from "./routes.js"
 */

/**
 * Saves a PDF, and asks first if it cannot keep a signature, a password or an attachment.
 * A plain link could not show that question.
 * @param {(allowLoss: boolean) => string} link
 */
async function savePdf(link) {
  notify("The PDF is being written.");
  const response = await request(link(false)).catch(async (error) => {
    if (codeOf(error) !== "WOULD_LOSE") throw error;
    const why = sentence(new Error(error.message.replace(/; [^;]*$/, "")));
    return (await confirm("Download it anyway?", "Download", why)) ? request(link(true)) : null;
  });
  if (response) await save(response);
}

/** @param {Response} response */
async function save(response) {
  const [, name] = response.headers.get("Content-Disposition")?.split("UTF-8''") ?? [];
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: decodeURIComponent(name ?? "") }).click();
  URL.revokeObjectURL(href);
}

/**
 * Offers one ledger of these sessions' documents, as far as they are read.
 * @param {string[]} sessions
 */
export function downloadLedger(sessions) {
  /** @param {Schemas["Ledger"]["format"]} format */
  async function get(format) {
    notify("The ledger is being written.");
    /** @type {Schemas["Ledger"]} */
    const asked = { sessions, format, partial: true };
    const sent = { body: JSON.stringify(asked), headers: { "Content-Type": "application/json" } };
    await save(await request(url("POST /v1/ledger", {}), { method: "POST", ...sent }));
  }
  menu("Download the ledger", [
    ["Workbook", () => get("xlsx")],
    ["CSV", () => get("csv")],
    ["JSON", () => get("json")],
  ]);
}

/**
 * @param {{server: Server, info: Info}} view
 * @param {Part} [part]
 */
export function download({ server, info }, part) {
  const [path, pages] = [{ id: info.session }, part?.pages];
  const partial = info.state !== "complete";
  /**
   * @param {Schemas["FormatChoice"]["name"]} format
   * @param {boolean} [allow_loss]
   */
  const link = (format, allow_loss) =>
    url("GET /v1/sessions/{id}/export", { path, query: { format, partial, allow_loss, ...pages } });
  const title = partial ? "Download the pages that are read so far" : "Download";
  menu(
    title,
    server.formats.map(({ name, label }) => [
      label,
      name.startsWith("pdf") ? () => savePdf((allowLoss) => link(name, allowLoss)) : link(name),
    ]),
  );
}
