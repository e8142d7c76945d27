// Sends a document's changes one at a time, and sends each again until it is answered.

import { isOutage } from "./messages.js";

// A request that hangs for this long is given up, and sent again.
const PATIENCE_MS = 15000;
const PAUSE_MS = 1500;
// After this long, "Saving…" would be a promise that may not be kept.
const LATE_MS = 2000;

/** @typedef {(signal: AbortSignal) => Promise<unknown>} Step A request that is safe to repeat. */

export class Saving {
  /** Whether the change that is being sent has had no answer for a while. */
  isLate = false;
  /** Whether the latest change was stored. */
  hasSaved = false;
  /** @type {(number | undefined)[]} The page of each change that is not answered yet. */
  #waiting = [];
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();
  #signal;
  #onChange;

  /**
   * @param {AbortSignal} signal Once it is aborted, nothing is sent a second time.
   * @param {() => void} onChange
   */
  constructor(signal, onChange) {
    this.#signal = signal;
    this.#onChange = onChange;
  }

  get isBusy() {
    return this.#waiting.length > 0;
  }

  /** Resolves when every change so far has been stored or refused. */
  get settled() {
    return this.#last;
  }

  /** @param {number} number */
  isChanging(number) {
    return this.#waiting.includes(number);
  }

  /**
   * Takes the steps of one change, after those of all earlier ones.
   * @param {number | undefined} page
   * @param {(Step | undefined)[]} steps
   */
  send(page, ...steps) {
    this.#waiting.push(page);
    const sent = this.#last.then(() => this.#take(steps));
    this.#last = sent.catch(() => {});
    this.#onChange();
    return sent;
  }

  /** @param {(Step | undefined)[]} steps */
  async #take(steps) {
    const late = setTimeout(() => {
      this.isLate = true;
      this.#onChange();
    }, LATE_MS);
    this.hasSaved = false;
    try {
      for (const step of steps) if (step) await this.#untilAnswered(step);
      this.hasSaved = true;
    } finally {
      clearTimeout(late);
      this.isLate = false;
      this.#waiting.shift();
      this.#onChange();
    }
  }

  /** @param {Step} step */
  async #untilAnswered(step) {
    for (;;) {
      try {
        return await step(AbortSignal.timeout(PATIENCE_MS));
      } catch (error) {
        // In an outage, nobody knows yet whether the change was stored.
        if (!isOutage(error)) throw error;
        await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
        if (this.#signal.aborted) throw error;
      }
    }
  }
}
