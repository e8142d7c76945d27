// Lists uploads, each with its progress and what can be done about it.

import { chooseFiles } from "./files.js";
import { uploading } from "./queues.js";
import { button, count, h, sentence, setChildren } from "./ui.js";

/**
 * @import { Queue } from "./queues.js"
 * @import { Upload } from "./upload.js"
 */

/** @param {number} bytes */
const sizeOf = (bytes) =>
  bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;

/** @param {Upload} upload */
function describe({ state, error, isStalled, bytesSent, size }) {
  if (state === "waiting") return "Waiting";
  if (state === "missing") return error ? sentence(error) : "Missing after a reload";
  if (state !== "sending") return `Not added. ${sentence(error)}`;
  if (error) return "No connection. Trying again…";
  if (bytesSent && bytesSent === size) return "Sent, and being stored…";
  const percent = Math.floor((100 * bytesSent) / (size || 1));
  return isStalled ? `Stuck at ${percent}%` : `${percent}% of ${sizeOf(size)}`;
}

/**
 * @param {Queue} queue
 * @param {Upload} upload
 * @param {AbortSignal} signal
 */
function uploadRow(queue, upload, signal) {
  const [name, status, bar] = [h("bdi"), h("small"), h("progress")];
  const retry = button("Try again", async () => {
    if (upload.state !== "missing") return queue.retry(upload);
    const [file] = await chooseFiles(signal, false);
    if (file) queue.retry(upload, file);
  });
  const cancel = button("Cancel", () => queue.cancel([upload]));
  const element = h("li", {}, h("div", {}, name, status, bar), retry, cancel);
  /**
   * @param {HTMLButtonElement} control
   * @param {string} verb
   */
  const label = (control, verb) => {
    if (control.textContent !== verb) control.textContent = verb;
    control.ariaLabel = `${verb}: ${upload.name}`;
  };
  function update() {
    const { state, error, isStalled } = upload;
    const isUnderWay = state === "waiting" || state === "sending";
    element.className = isUnderWay ? state : "trouble";
    name.textContent = name.title = upload.name;
    status.textContent = describe(upload);
    bar.hidden = state !== "sending";
    bar.value = upload.bytesSent / (upload.size || 1);
    bar.ariaLabel = `Sending ${upload.name}`;
    retry.hidden =
      state === "sending" ? !(error || isStalled) : !["failed", "missing"].includes(state);
    label(retry, state === "missing" ? "Choose" : "Try again");
    label(cancel, isUnderWay ? "Cancel" : state === "refused" ? "Dismiss" : "Skip");
  }
  return { element, update };
}

/**
 * Builds a list of these queues' uploads, which keeps itself up to date and is hidden when empty.
 * @param {() => Queue[]} queues
 * @param {AbortSignal} signal
 */
export function uploadList(queues, signal) {
  /** @type {WeakMap<Upload, ReturnType<typeof uploadRow>>} */
  const rows = new WeakMap();
  const summary = h("b", { role: "status" });
  const chooseAll = button("Choose them", async () => {
    let files = await chooseFiles(signal);
    for (const queue of queues()) files = queue.restore(files);
    if (files.length) throw new Error(`${files[0].name} is not one of the missing files`);
  });
  const cancelAll = button("Cancel all", () => queues().forEach((q) => q.cancel(q.uploads)));
  const heading = h("div", { className: "summary" }, summary, chooseAll, cancelAll);
  const list = h("ul");
  const element = h("section", { className: "uploads", ariaLabel: "Uploads" }, heading, list);

  function update() {
    const shown = queues().flatMap((queue) =>
      queue.uploads.map((upload) => {
        const row = rows.get(upload) ?? uploadRow(queue, upload, signal);
        rows.set(upload, row);
        row.update();
        return row.element;
      }),
    );
    setChildren(list, shown);
    const pending = queues().flatMap((queue) => queue.pending);
    const missing = pending.filter(({ state }) => state === "missing").length;
    const said = missing
      ? `${count(missing, "file")} missing`
      : `${count(pending.length, "file")} to send`;
    if (summary.textContent !== said) summary.textContent = said;
    element.hidden = !shown.length;
    heading.hidden = pending.length < 2;
    chooseAll.hidden = missing < 2;
  }
  uploading.addEventListener("change", update, { signal });
  update();
  return element;
}
