// The bar at the foot of a document's screen, where its pages come in.

import { libraryLink } from "./address.js";
import { call } from "./api.js";
import { acceptFiles, chooseFiles, takePhoto } from "./files.js";
import { uploadList } from "./progress.js";
import { announceStored, queueOf, uploading } from "./queues.js";
import * as scanner from "./scanning.js";
import { attempt, button, h, menu, sentence } from "./ui.js";
import { isTheEnd } from "./upload.js";

/** @import { Place } from "./upload.js" */

export class Tray {
  #note = h("p", { role: "status" });
  #addPages = button("Add pages", () => this.offer("Add pages"));
  #nextPhoto = button("Next photo", () => this.#photograph({}), { className: "primary" });
  #scanMore = button("Scan more", () => this.#scanOn(), { className: "primary" });
  #stop = button("Stop", () => scanner.stopScan(this.#queue.id));
  #discard = button("Discard", () => this.#delete());
  #finish = button("Finish", () => this.#end(), { title: "No more pages will come" });
  #buttons = [
    this.#addPages,
    this.#nextPhoto,
    this.#scanMore,
    this.#stop,
    this.#discard,
    this.#finish,
  ];
  #steps = h("div", { className: "steps" }, this.#note, ...this.#buttons);
  // Photos are being added to a document that did not begin with one, or that is finished.
  #isPhotographing = false;
  #wasFinishPressed = false;
  #queue;
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    const { server, info, signal } = view;
    this.#view = view;
    this.#queue = queueOf(server, info.session);
    const uploads = uploadList(() => [this.#queue], signal);
    this.element = h("div", { className: "tray" }, uploads, this.#steps);
    acceptFiles(
      server,
      (batches) => this.#queue.add(batches.flatMap(({ files }) => files)),
      signal,
    );
    const refresh = () => attempt(() => view.refresh());
    /** @param {Event} event */
    const onStored = (event) => {
      const { id, input } = /** @type {CustomEvent} */ (event).detail;
      if (id !== info.session) return;
      // A document's first file is no change to it.
      if (input && (!isTheEnd(input.place) || input.receipt.pages.first > 1))
        view.history.stored(input.receipt, input.key, input.place);
      refresh();
    };
    uploading.addEventListener("stored", onStored, { signal });
    uploading.addEventListener("change", () => this.update(), { signal });
    scanner.scanning.addEventListener("change", () => (this.update(), refresh()), { signal });
    if (scanner.isScanned(server, info) && info.state === "open") {
      attempt(() => scanner.joinScan(info.session));
    }
    this.#keepNoticesAbove(signal);
  }

  /** @param {AbortSignal} signal */
  #keepNoticesAbove(signal) {
    const { style } = document.documentElement;
    const observer = new ResizeObserver(() =>
      style.setProperty("--tray", `${this.element.offsetHeight}px`),
    );
    observer.observe(this.element);
    signal.addEventListener("abort", () => (observer.disconnect(), style.removeProperty("--tray")));
  }

  /** Shows the steps that the document's state allows. */
  update() {
    const { server, info } = this.#view;
    const { willFinish, pending, uploads } = this.#queue;
    const { isRunning, pause } = scanner.scanOf(info.session);
    const isOpen = info.state === "open" && !willFinish && !isRunning;
    const isEmpty = !info.order.length && !pending.length && !pause?.images;
    const byCamera = this.#isPhotographing || (isOpen && info.labels.source === "camera");
    const byScanner = isOpen && scanner.isScanned(server, info);
    this.#nextPhoto.hidden = !byCamera;
    this.#scanMore.hidden = !byScanner;
    this.#addPages.hidden = !isOpen || byCamera || byScanner;
    this.#stop.hidden = !isRunning;
    this.#discard.hidden = !(isOpen && isEmpty);
    this.#finish.hidden = !(isOpen || byCamera) || isEmpty;
    const note = this.#describe(isOpen, isEmpty);
    if (this.#note.textContent !== note) this.#note.textContent = note;
    this.#steps.hidden = !note && this.#buttons.every(({ hidden }) => hidden);
    this.element.hidden = this.#steps.hidden && !uploads.length;
  }

  /**
   * @param {boolean} isOpen
   * @param {boolean} isEmpty
   */
  #describe(isOpen, isEmpty) {
    const { isRunning, pause, error } = scanner.scanOf(this.#queue.id);
    const { willFinish, pending } = this.#queue;
    this.#note.classList.toggle("trouble", Boolean(error || (isOpen && pause?.is_fault)));
    if (isRunning) return "Scanning…";
    if (error) return sentence(error);
    if (isOpen && pause) return sentence(`${pause.cause}; to go on, ${pause.request}`);
    if (this.#wasFinishPressed && willFinish) {
      return pending.length ? "The document is finished once this is sent." : "Finishing…";
    }
    return isOpen && isEmpty ? "No page has come yet. Drop or paste a file to add it." : "";
  }

  /**
   * Asks where new pages come from, and adds them.
   * @param {string} title
   * @param {Place} place By default, the end.
   */
  offer(title, place = {}) {
    const { server, signal } = this.#view;
    const choose = async () => this.#queue.add(await chooseFiles(signal, !place.replace), place);
    menu(title, [
      ["Choose a file", choose],
      matchMedia("(pointer: coarse)").matches && ["Take a photo", () => this.#photograph(place)],
      server.can_scan && ["Scan one side…", () => this.#scanOne(place)],
    ]);
  }

  /** @param {Place} place */
  async #photograph(place) {
    const photos = await takePhoto(this.#view.signal);
    if (photos.length && isTheEnd(place)) this.#isPhotographing = true;
    this.#queue.add(photos, place);
  }

  /** @param {Place} place */
  async #scanOne(place) {
    const settings = await scanner.askToScan({ asksSides: false });
    if (!settings) return;
    const where = isTheEnd(place) ? { after: this.#view.order.at(-1) ?? 0 } : place;
    announceStored(this.#queue.id, await scanner.scanOne(this.#queue.id, settings, where));
  }

  /** Scans as before, unless that has failed. A document keeps the sides that it began with. */
  async #scanOn() {
    const { session, labels } = this.#view.info;
    const hasFailed = scanner.scanOf(session).error;
    const settings = hasFailed
      ? await scanner.askToScan({ asksSides: false })
      : scanner.lastSettings();
    if (settings) await scanner.scanBatch(session, { ...settings, sides: labels.sides });
  }

  #end() {
    this.#isPhotographing = false;
    this.#wasFinishPressed = true;
    if (this.#view.info.state === "open") this.#queue.finish();
    this.update();
  }

  async #delete() {
    const { path } = this.#view;
    location.replace(libraryLink());
    await call("DELETE /v1/sessions/{id}", { path });
    announceStored(path.id);
  }
}
