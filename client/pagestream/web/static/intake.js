// The part of the library's screen where new documents begin.

import { linkTo } from "./address.js";
import { randomKey } from "./api.js";
import { acceptFiles, chooseFiles, takePhoto } from "./files.js";
import { uploadList } from "./progress.js";
import { allQueues, newQueue, openSession } from "./queues.js";
import { readingChooser } from "./reading.js";
import { askToScan, scanBatch } from "./scanning.js";
import { button, h } from "./ui.js";

/**
 * @import { Server } from "./api.js"
 * @import { Batch } from "./files.js"
 */

const SAVED = "reading";

/** Names a document by the minute that it began, as in "Scan 2026-03-14 09.05". */
const dated = (/** @type {string} */ kind) =>
  `${kind} ${new Date().toLocaleString("sv").slice(0, 16).replace(":", ".")}`;

/**
 * Divides files into documents. Each PDF is one, and so are the images of one folder together.
 * @param {Batch} batch
 * @returns {{files: File[], title?: string}[]}
 */
function documentsIn({ folder, files }) {
  const pdfs = files.filter(({ name, type }) => type === "application/pdf" || /\.pdf$/i.test(name));
  const images = files.filter((file) => !pdfs.includes(file));
  const title = images.length > 1 ? folder : "";
  return [
    ...pdfs.map((pdf) => ({ files: [pdf] })),
    ...(images.length ? [{ files: images, title }] : []),
  ];
}

/**
 * @param {Server} server
 * @param {AbortSignal} signal
 */
export function intake(server, signal) {
  const remember = (/** @type {object} */ chosen) => (localStorage[SAVED] = JSON.stringify(chosen));
  const reading = readingChooser(server, JSON.parse(localStorage[SAVED] ?? "{}"), remember);
  /** @param {string} id */
  const show = (id) => void (signal.aborted || (location.hash = linkTo({ id })));

  /**
   * @param {{files: File[], title?: string}} document
   * @param {Record<string, string>} labels
   */
  function begin({ files, title }, labels) {
    // The files that were refused have been seen by now.
    for (const queue of allQueues()) {
      const refused = queue.uploads.filter(({ state }) => state === "refused");
      if (refused.length) queue.cancel(refused);
    }
    const queue = newQueue(server, { ...reading.value(), title, labels });
    queue.add(files);
    return queue;
  }

  /** @param {Batch[]} batches */
  function take(batches) {
    // A file that a reload cut off goes to the document that waits for it.
    const unclaimed = (/** @type {File[]} */ files) =>
      allQueues().reduce((left, queue) => queue.restore(left), files);
    const documents = batches.flatMap(({ folder, files }) =>
      documentsIn({ folder, files: unclaimed(files) }),
    );
    for (const document of documents) {
      const queue = begin(document, { name: document.files[0].name });
      queue.finish();
      if (documents.length === 1) queue.onOpened = () => show(queue.id);
    }
  }

  async function photograph() {
    const files = await takePhoto(signal);
    if (!files.length) return;
    const queue = begin({ files, title: dated("Photos") }, { source: "camera" });
    queue.onOpened = () => show(queue.id);
  }

  async function scan() {
    // Until the document is shown, another press would begin a second one.
    scanButton.disabled = true;
    try {
      const settings = await askToScan({ asksSides: true });
      if (!settings) return;
      const id = randomKey();
      const labels = { source: "scanner", sides: settings.sides };
      await openSession(id, { ...reading.value(), title: dated("Scan"), labels });
      scanBatch(id, settings);
      show(id);
    } finally {
      scanButton.disabled = false;
    }
  }

  acceptFiles(server, take, signal);
  const choose = async () => take([{ folder: "", files: await chooseFiles(signal) }]);
  const scanButton = button("Scan", scan);
  const card = h(
    "section",
    { className: "intake" },
    h("h2", {}, "Read a document"),
    h("p", { className: "mouse" }, "Drop or paste PDFs, images or folders here."),
    h(
      "div",
      { className: "buttons" },
      button("Take a photo", photograph, { className: "touch" }),
      button("Choose files", choose, { className: "primary" }),
      server.can_scan && scanButton,
    ),
    reading.element,
  );
  return [card, uploadList(allQueues, signal)];
}
