// Keeps one ordered queue of uploads for each document. They outlive the screen that began them.

import { currentAddress, libraryLink } from "./address.js";
import { call, randomKey } from "./api.js";
import { needsSignIn } from "./messages.js";
import { finishScan, isScanned } from "./scanning.js";
import { attempt } from "./ui.js";
import { Upload } from "./upload.js";

/**
 * @import { Server } from "./api.js"
 * @import { Place } from "./upload.js"
 * @typedef {{receipt: import("./routes.js").Schemas["Receipt"], key: string, place: Place}} Stored
 * @typedef {import("./reading.js").Reading & {labels: Record<string, string>, title?: string}} Plan
 */

// A browser has six connections to a host, and the screen needs some of them.
const LANES = 2;
const SAVED = "uploads";

/** Has the event "change" for any queue, and "stored" once one has changed its document. */
export const uploading = new EventTarget();
/** @type {Map<string, Queue>} By the session's id. */
const queues = new Map();
/** @type {(() => void)[]} */
const waitingForLane = [];
let freeLanes = LANES;

const announce = () => void uploading.dispatchEvent(new Event("change"));

/**
 * Tells the screen that a session has changed.
 * @param {string} id
 * @param {Stored} [input] What it has been given.
 */
export function announceStored(id, input) {
  uploading.dispatchEvent(new CustomEvent("stored", { detail: { id, input } }));
}

/** @param {() => Promise<void>} work */
async function inLane(work) {
  if (freeLanes) freeLanes--;
  else await new Promise((resolve) => waitingForLane.push(() => resolve(null)));
  try {
    await work();
  } finally {
    const next = waitingForLane.shift();
    if (next) next();
    else freeLanes++;
  }
}

/**
 * Opens a session as planned. It is safe to repeat.
 * @param {string} id
 * @param {Plan} plan
 * @param {AbortSignal} [signal]
 */
export async function openSession(id, { title, ...options }, signal) {
  await call("POST /v1/sessions", { json: { id, confidence: true, ...options }, signal });
  if (title) await call("PATCH /v1/sessions/{id}", { path: { id }, json: { title }, signal });
}

export class Queue {
  /** @type {Upload[]} */
  uploads = [];
  // The document is finished once nothing is left to send, whatever is added until then.
  willFinish = false;
  /** @type {Plan | undefined} For a session that is yet to be opened. */
  plan;
  // The session was opened for these files, and is not kept if none of them is taken.
  isOnTrial = false;
  /** @type {(() => void) | undefined} */
  onOpened;
  #isRunning = false;
  #server;

  /**
   * @param {Server} server
   * @param {string} id
   */
  constructor(server, id) {
    this.#server = server;
    this.id = id;
    queues.set(id, this);
  }

  /** The uploads that are still to be sent. */
  get pending() {
    return this.uploads.filter(({ state }) => state !== "refused");
  }

  /**
   * Adds files at the end of the queue. One that is missing takes its old turn instead.
   * @param {File[]} files
   * @param {Place} place
   */
  add(files, place = {}) {
    if (files.length) this.uploads = this.pending;
    for (const file of this.restore(files)) this.uploads.push(new Upload(file, place));
    this.#run();
  }

  /**
   * Gives the missing uploads their files, by name. Returns the other files.
   * @param {File[]} files
   */
  restore(files) {
    const others = files.filter((file) => {
      const missing = this.uploads.find((u) => u.state === "missing" && u.name === file.name);
      missing?.reset(file);
      return !missing;
    });
    if (others.length < files.length) this.#run();
    return others;
  }

  /**
   * @param {Upload} upload
   * @param {File} [file] To send in its place.
   */
  retry(upload, file) {
    upload.reset(file);
    this.#run();
  }

  /** @param {Upload[]} uploads */
  cancel(uploads) {
    for (const upload of uploads) upload.abort();
    this.uploads = this.uploads.filter((upload) => !uploads.includes(upload));
    this.#run();
  }

  finish() {
    this.willFinish = true;
    this.#run();
  }

  /** Sends nothing more. */
  abandon() {
    this.willFinish = this.isOnTrial = false;
    this.cancel(this.uploads);
  }

  toJSON() {
    const { id, pending, willFinish, plan, isOnTrial } = this;
    return { id, pending: pending.map((upload) => upload.toJSON()), willFinish, plan, isOnTrial };
  }

  /**
   * Takes up what a reload cut off.
   * @param {ReturnType<Queue["toJSON"]>} saved
   */
  async resume({ id, pending, ...rest }) {
    Object.assign(this, rest, { uploads: pending.map(Upload.fromJSON) });
    const [first] = this.uploads;
    if (first?.inputsBefore !== undefined) {
      // It may have arrived, and only its answer have been lost.
      const info = await call("GET /v1/sessions/{id}", { path: { id } }).catch(() => null);
      const later = info?.inputs.slice(first.inputsBefore) ?? [];
      if (later.some(({ name }) => name === first.name)) return this.cancel([first]);
    }
    this.#run();
  }

  async #run() {
    this.#changed();
    if (this.#isRunning) return;
    this.#isRunning = true;
    for (;;) {
      // It lets the caller add to the queue first.
      await null;
      const [next] = this.pending;
      if (next?.state === "waiting") await inLane(() => this.#send(next));
      else if (!next && this.isOnTrial) await attempt(() => this.#endTrial());
      else if (!next && this.willFinish) await attempt(() => this.#finish());
      else break;
      this.#changed();
    }
    this.#isRunning = false;
  }

  #changed() {
    const unsent = allQueues().filter((queue) => queue.pending.length || queue.willFinish);
    sessionStorage[SAVED] = JSON.stringify({ account: this.#server.account, queues: unsent });
    announce();
  }

  /** @param {AbortSignal} signal */
  async #open(signal) {
    if (!this.plan) return this.id;
    await openSession(this.id, this.plan, signal);
    this.plan = undefined;
    this.onOpened?.();
    announceStored(this.id);
    return this.id;
  }

  /** @param {Upload} upload */
  async #send(upload) {
    // It may have been cancelled while it waited for a lane.
    if (!this.uploads.includes(upload)) return;
    const onChange = () => (upload.bytesSent ? announce() : this.#changed());
    const receipt = await upload.send(this.#server, (signal) => this.#open(signal), onChange);
    if (!receipt) return;
    this.isOnTrial = false;
    this.uploads = this.uploads.filter((other) => other !== upload);
    const { key, place } = upload;
    for (const other of this.uploads) {
      const isBehind = place.after !== undefined && other.place.after === place.after;
      if (isBehind) other.place = { after: receipt.pages.last };
    }
    announceStored(this.id, { receipt, key, place });
  }

  /** Deletes the session if it is still empty. A file that was cancelled late may have arrived. */
  async #endTrial() {
    const path = { id: this.id };
    this.isOnTrial = false;
    const info = await call("GET /v1/sessions/{id}", { path }).catch(() => null);
    if (this.pending.length) this.isOnTrial = true;
    if (this.pending.length || info?.page_count) return;
    this.willFinish = false;
    if (currentAddress().id === this.id) location.replace(libraryLink());
    if (info) await call("DELETE /v1/sessions/{id}", { path });
    announceStored(this.id);
  }

  async #finish() {
    const path = { id: this.id };
    try {
      const info = await call("GET /v1/sessions/{id}", { path });
      if (this.pending.length || !this.willFinish) return;
      if (isScanned(this.#server, info)) await finishScan(info);
      else await call("POST /v1/sessions/{id}/finish", { path });
    } catch (error) {
      this.willFinish = false;
      throw error;
    }
    this.willFinish = false;
    announceStored(this.id);
  }
}

export const allQueues = () => [...queues.values()];

/**
 * @param {Server} server
 * @param {string} id
 */
export const queueOf = (server, id) => queues.get(id) ?? new Queue(server, id);

/**
 * Makes the queue of a new document. Its session is opened when its first file's turn comes.
 * @param {Server} server
 * @param {Plan} plan
 */
export const newQueue = (server, plan) =>
  Object.assign(new Queue(server, randomKey()), { plan, isOnTrial: true });

/** @param {string} id */
export const isSending = (id) =>
  ["waiting", "sending"].includes(queues.get(id)?.pending[0]?.state ?? "");

/** @param {string} id Of a session that has been deleted. */
export const abandonQueue = (id) => queues.get(id)?.abandon();

/** Stops every upload, and keeps no trace of them for the next person. */
export function forgetQueues() {
  for (const queue of queues.values()) queue.abandon();
  queues.clear();
  sessionStorage.removeItem(SAVED);
}

/**
 * Takes up the queues that this person had in this tab, before a reload or before signing in again.
 * @param {Server} server
 */
export async function resumeQueues(server) {
  /** @type {{account?: string, queues: ReturnType<Queue["toJSON"]>[]}} */
  const saved = JSON.parse(sessionStorage[SAVED] ?? "{}");
  if (saved.account !== server.account) return forgetQueues();
  for (const queue of queues.values()) {
    for (const upload of queue.uploads) if (needsSignIn(upload.error)) queue.retry(upload);
  }
  const lost = saved.queues.filter(({ id }) => !queues.has(id));
  await Promise.all(lost.map((queue) => new Queue(server, queue.id).resume(queue)));
}

/** Returns how many files would be lost with this tab. */
export const unsentFiles = () =>
  allQueues()
    .flatMap((queue) => queue.pending)
    .filter(({ state }) => state !== "missing").length;

addEventListener("beforeunload", (event) => unsentFiles() && event.preventDefault());
