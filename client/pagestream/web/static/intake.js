// Takes pages from files, a camera or a scanner.

import { ApiError, call, codeOf } from "./api.js";
import { ask, askFor, h, notify, sentence } from "./ui.js";

/**
 * @typedef {object} Place
 * @property {number} [after]
 * @property {number} [replace]
 * @property {(receipt: import("./routes.js").Schemas["Receipt"]) => unknown} [onStored]
 */

/**
 * @typedef {{engine?: string, language?: string, duplex?: boolean}} Choices
 */

const TRIES = 30;
const PAUSE_MS = 2000;
let sending = 0;
addEventListener("beforeunload", (event) => sending && event.preventDefault());

const randomKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(8)), (n) =>
    n.toString(16).padStart(2, "0"),
  ).join("");

/**
 * Lets the person choose files, or take a photo.
 * @param {{camera?: boolean, multiple?: boolean}} how
 * @returns {Promise<File[]>}
 */
export function choose({ camera = false, multiple = !camera } = {}) {
  const input = h("input", { type: "file", multiple, accept: camera ? "image/*" : "" });
  if (camera) input.setAttribute("capture", "environment");
  input.click();
  return new Promise((resolve) => {
    input.onchange = input.oncancel = () => resolve([...(input.files ?? [])]);
  });
}

/**
 * Its key makes it safe to send again, after an outage or with a password.
 * @param {string} id
 * @param {File} file
 * @param {Place} place
 */
async function sendOne(id, file, place) {
  const query = { name: file.name, key: randomKey(), ...place };
  for (let tries = 1, password = ""; ; tries++) {
    try {
      const header = { "Pagestream-Password": encodeURIComponent(password) };
      return await call("POST /v1/sessions/{id}/inputs", {
        path: { id },
        query,
        header,
        body: file,
      });
    } catch (error) {
      if (codeOf(error) === "PASSWORD_REQUIRED") {
        const label = password ? "That was not its password. Try again" : "Password";
        password =
          (await askFor(`${file.name} is locked`, "Open", label, { type: "password" })) ?? "";
        if (!password) throw error;
      } else if (codeOf(error) === "UNREACHABLE" && tries < TRIES) {
        await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      } else throw error;
    }
  }
}

/**
 * Sends files in the order of their names, and returns how many were taken.
 * @param {import("./api.js").Server} server
 * @param {string} id
 * @param {File[]} files
 * @param {Place} place
 */
export async function send(server, id, files, { onStored, ...place } = {}) {
  let taken = 0;
  sending++;
  for (const file of files.toSorted((a, b) =>
    a.name.localeCompare(b.name, [], { numeric: true }),
  )) {
    const done = notify(`Sending ${file.name}…`, { stays: true });
    try {
      if (file.size > server.max_input_bytes) {
        const limit = `${server.max_input_bytes / 2 ** 20} MiB`;
        throw new ApiError(`it is larger than ${limit}; split it`, "INPUT_TOO_LARGE");
      }
      const receipt = await sendOne(id, file, place);
      onStored?.(receipt);
      if (place.after !== undefined) place = { after: receipt.pages.last };
      taken++;
    } catch (error) {
      notify(`${file.name} was not added. ${sentence(error)}`, { isError: true });
    }
    done();
  }
  sending--;
  return taken;
}

/**
 * Opens a session and shows it. It is deleted again if `feed` brings no page.
 * @param {Choices} choices
 * @param {Record<string, string>} labels
 * @param {(id: string) => Promise<void>} feed
 */
async function begin({ engine, language }, labels, feed) {
  const id = randomKey();
  const done = notify("Starting…", { stays: true });
  const json = { id, engine, language, labels, confidence: true };
  await call("POST /v1/sessions", { json }).finally(done);
  location.hash = `#/documents/${id}`;
  try {
    await feed(id);
  } finally {
    if (!(await call("GET /v1/sessions/{id}", { path: { id } })).page_count) {
      location.hash = "#/";
      await call("DELETE /v1/sessions/{id}", { path: { id } });
      dispatchEvent(new Event("hashchange"));
    }
  }
}

/**
 * Reads files as a new document. Several PDFs are kept apart, by a split.
 * @param {import("./api.js").Server} server
 * @param {File[]} files
 * @param {Choices} choices
 */
export async function read(server, files, choices) {
  if (!files.length) return;
  await begin(choices, {}, async (id) => {
    if (files.length > 1 && files.every((file) => file.type === "application/pdf")) {
      await call("POST /v1/sessions/{id}/split", { path: { id }, json: { rule: "file" } });
    }
    if (await send(server, id, files))
      await call("POST /v1/sessions/{id}/finish", { path: { id } });
  });
}

/**
 * Scans batches until the person finishes. With `finish`, it only ends the document.
 * @param {string} id
 * @param {boolean} duplex
 */
export async function scan(id, duplex, finish = false) {
  for (let isFirst = true; ; isFirst = false) {
    const done = notify(finish ? "Finishing…" : "Scanning…", { stays: true });
    const { pause } = await call("POST /v1/sessions/{id}/scan", {
      path: { id },
      query: { finish },
      json: { duplex },
    }).finally(done);
    if (!pause) return;
    if (isFirst && !pause.images) throw new Error(`${pause.cause}; ${pause.request}`);
    const last = h("input", { type: "radio", name: "next", checked: !pause.is_fault });
    const more = h("input", { type: "radio", name: "next", checked: pause.is_fault });
    const choices = [
      h("label", {}, more, `Scan more: ${pause.request}`),
      h("label", {}, last, pause.is_complete ? "Finish the document" : "Finish it as it is"),
    ];
    if (!(await ask(sentence(pause.cause), "Continue", ...choices))) return;
    finish = last.checked;
  }
}

/** @param {Choices} choices */
export function scanNew(choices) {
  const duplex = Boolean(choices.duplex);
  return begin(choices, { source: "scanner", duplex: String(duplex) }, (id) => scan(id, duplex));
}

/**
 * Takes the files that are dropped on the window or pasted into it.
 * @param {(files: File[]) => unknown} take
 * @param {AbortSignal} signal
 */
export function accept(take, signal) {
  const { classList } = document.body;
  /** @param {DragEvent | ClipboardEvent} event */
  const receive = (event) => {
    const data = event instanceof DragEvent ? event.dataTransfer : event.clipboardData;
    classList.remove("dropping");
    // Text that is copied from a word processor comes with a picture of itself.
    const isTyping = event.type === "paste" && document.activeElement?.matches(":read-write");
    if (!data?.files.length || isTyping) return;
    event.preventDefault();
    take([...data.files]);
  };
  /** @param {DragEvent} event */
  const hover = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    classList.add("dropping");
  };
  addEventListener("dragover", hover, { signal });
  addEventListener("dragleave", () => classList.remove("dropping"), { signal });
  addEventListener("drop", receive, { signal });
  document.addEventListener("paste", receive, { signal });
}
