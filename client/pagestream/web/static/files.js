// Gets files from the person: chosen, photographed, dropped or pasted.

import { attempt, count, h, notify } from "./ui.js";

/**
 * @import { Server } from "./api.js"
 * @typedef {{folder: string, files: File[]}} Batch The folder is empty for loose files.
 */

const byName = (/** @type {{name: string}} */ a, /** @type {{name: string}} */ b) =>
  a.name.localeCompare(b.name, [], { numeric: true });

/**
 * Returns no file if the screen has gone meanwhile, since another person's may be there now.
 * @param {HTMLInputElement} input
 * @param {AbortSignal} signal
 */
async function pick(input, signal) {
  // Safari forgets an input that is not in the document, and with it the photo.
  document.body.append(Object.assign(input, { type: "file", hidden: true }));
  await new Promise((resolve) => {
    input.onchange = input.oncancel = resolve;
    input.click();
  });
  input.remove();
  return signal.aborted ? [] : [...(input.files ?? [])].sort(byName);
}

/**
 * Lets the person choose files, and returns them in the order of their names.
 * @param {AbortSignal} signal
 */
export const chooseFiles = (signal, multiple = true) => pick(h("input", { multiple }), signal);

/**
 * Lets the person take a photo. It is named by its time, since a phone calls each one image.jpg.
 * @param {AbortSignal} signal
 */
export async function takePhoto(signal) {
  const input = h("input", { accept: "image/*" });
  input.setAttribute("capture", "environment");
  const photos = await pick(input, signal);
  const time = new Date().toLocaleTimeString("en-GB").replaceAll(":", ".");
  return photos.map((photo) =>
    /^image\.\w+$/.test(photo.name) ? new File([photo], photo.name.replace("image", time)) : photo,
  );
}

/**
 * Lists a folder's files, and then those of each folder in it. Hidden ones are left out.
 * @param {FileSystemDirectoryEntry} folder
 * @returns {Promise<Batch[]>}
 */
async function walk(folder) {
  const reader = folder.createReader();
  /** @type {FileSystemEntry[]} */
  const entries = [];
  for (;;) {
    /** @type {FileSystemEntry[]} A reader gives them a hundred at a time. */
    const more = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!more.length) break;
    entries.push(...more.filter(({ name }) => !name.startsWith(".")));
  }
  return batchesOf(folder.name, entries);
}

/**
 * @param {string} folder
 * @param {FileSystemEntry[]} entries
 */
async function batchesOf(folder, entries) {
  /** @type {Batch[]} */
  const batches = [{ folder, files: [] }];
  for (const entry of entries.toSorted(byName)) {
    if (entry.isDirectory) {
      batches.push(...(await walk(/** @type {FileSystemDirectoryEntry} */ (entry))));
    } else {
      const file = /** @type {FileSystemFileEntry} */ (entry);
      batches[0].files.push(await new Promise((resolve, reject) => file.file(resolve, reject)));
    }
  }
  return batches;
}

/**
 * Returns what was dropped or pasted. Of a folder, it takes only the PDFs and the images.
 * @param {DataTransfer} data It can be read only until the event ends.
 * @param {Server} server
 */
async function unpack(data, { page_suffixes }) {
  const entries = [...data.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) {
    return { batches: [{ folder: "", files: [...data.files].sort(byName) }], others: [] };
  }
  const isPage = (/** @type {File} */ { name }) =>
    page_suffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
  const all = await batchesOf("", entries);
  const batches = all.map(({ folder, files }) => ({ folder, files: files.filter(isPage) }));
  const others = all.flatMap(({ files }) => files.filter((file) => !isPage(file)));
  return { batches: batches.filter(({ files }) => files.length), others };
}

/**
 * Takes the files and folders that are dropped on the window or pasted into it.
 * @param {Server} server
 * @param {(batches: Batch[]) => unknown} take
 * @param {AbortSignal} signal
 */
export function acceptFiles(server, take, signal) {
  const { classList } = document.body;
  /** @param {DragEvent | ClipboardEvent} event */
  async function receive(event) {
    const data = event instanceof DragEvent ? event.dataTransfer : event.clipboardData;
    classList.remove("dropping");
    // Text that is copied from a word processor comes with a picture of itself.
    const isTyping = event.type === "paste" && document.activeElement?.matches(":read-write");
    if (!data?.files.length || isTyping) return;
    event.preventDefault();
    const { batches, others } = await unpack(data, server);
    if (signal.aborted) return;
    if (!batches.length) throw new Error("that folder holds no PDF and no image");
    await take(batches);
    if (!others.length) return;
    const named = others.length > 1 ? `${count(others.length, "file")}, such as` : "the file";
    notify(`Only PDFs and images were taken. This leaves out ${named} ${others[0].name}.`);
  }
  /** @param {DragEvent} event */
  function hover(event) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    classList.add("dropping");
  }
  addEventListener("dragover", hover, { signal });
  addEventListener("dragleave", () => classList.remove("dropping"), { signal });
  addEventListener("drop", (event) => attempt(() => receive(event)), { signal });
  document.addEventListener("paste", (event) => attempt(() => receive(event)), { signal });
}
