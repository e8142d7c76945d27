// Keeps the changes that were made to a document on this screen, to undo and redo them in order.

import { codeOf, randomKey } from "./api.js";
import { upload } from "./changes.js";
import { notify, sentence } from "./ui.js";

/**
 * @import { Change } from "./changes.js"
 * @import { Schemas } from "./routes.js"
 * @typedef {{change: Change, key: string, isRefused?: boolean}} Entry
 */

/** @type {Record<string, string>} */
const WHY_NOT = {
  TEXT_CHANGED: "Someone has changed the page since.",
  CANNOT_UNDO: "It is over an hour old, or the page has been changed elsewhere since.",
};
// One message at a time says what has just happened.
const TOPIC = "history";

export class History {
  /** @type {Entry[]} A change is here from the moment it is asked for, so Undo never skips it. */
  #done = [];
  /** @type {Change[]} */
  #undone = [];
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
  }

  /** The change that Undo would take back. */
  get last() {
    return this.#done.at(-1)?.change;
  }

  /** The change that Redo would make again. */
  get next() {
    return this.#undone.at(-1);
  }

  /**
   * Makes a change. It throws only if the change is refused, or the screen is left first.
   * @param {Change} change
   * @param {string} [key] Under which it may have been sent before.
   */
  make(change, key = randomKey()) {
    this.#undone = [];
    return this.#make(change, key);
  }

  /**
   * Notes a file that the tray has sent.
   * @param {Schemas["Receipt"]} receipt
   * @param {string} key
   * @param {import("./upload.js").Place} place
   */
  stored(receipt, key, place) {
    this.note(upload(this.#view, receipt, place), key);
  }

  /**
   * Notes a change that has been made already.
   * @param {Change} change
   */
  note(change, key = "") {
    this.#undone = [];
    this.#done.push({ change, key });
    this.#view.describe();
  }

  /** Forgets every change, since some were made to pages that no longer exist. */
  clear() {
    this.#done = [];
    this.#undone = [];
  }

  async undo() {
    const entry = this.#done.pop();
    if (!entry) return;
    const { change, key } = entry;
    // Whatever was done before a rescan cannot be redone without that scan.
    this.#undone = change.make ? [...this.#undone, change] : [];
    try {
      await this.#send(change, async (signal) => entry.isRefused || change.undo(key, signal));
    } catch (error) {
      this.#undone = [];
      const why = WHY_NOT[codeOf(error)] ?? sentence(error);
      notify(`The ${change.name} cannot be undone. ${why}`, { isError: true, topic: TOPIC });
      return;
    }
    notify(`The ${change.name} is undone.`, { topic: TOPIC });
    await this.#view.bringIntoSight(change);
  }

  async redo() {
    const change = this.#undone.pop();
    if (!change) return;
    await this.#make(change, randomKey());
    await this.#view.bringIntoSight(change);
  }

  /**
   * @param {Change} change
   * @param {string} key
   */
  async #make(change, key) {
    /** @type {Entry} */
    const entry = { change, key };
    this.#done.push(entry);
    const refused = (/** @type {unknown} */ error) => {
      entry.isRefused = true;
      this.#done = this.#done.filter((other) => other !== entry);
      this.#view.describe();
      throw error;
    };
    const sent = this.#send(change, change.prepare, async (signal) => change.make?.(key, signal));
    await sent.catch(refused);
    if (change.said) notify(change.said, { topic: TOPIC });
  }

  /**
   * @param {Change} change
   * @param {(import("./saving.js").Step | undefined)[]} steps
   */
  #send({ page }, ...steps) {
    const sent = this.#view.saving.send(page, ...steps);
    const show = () => this.#view.changed(page);
    sent.then(show, show);
    return sent;
  }
}
