// One file on its way to a document.

import { ApiError, call, codeOf, numbersIn, post, randomKey } from "./api.js";
import { isOutage } from "./messages.js";
import { askFor } from "./ui.js";

/**
 * @import { Server } from "./api.js"
 */

/**
 * Says where pages go. With neither `after` nor `replace`, they go at the end.
 * @typedef {object} Place
 * @property {number} [after] The number of the page that they follow, or 0 for the front.
 * @property {number} [replace] The number of the page that is replaced.
 */

const RETRY_MS = 2000;
// After so long without progress, the person is offered to try again.
const STALL_MS = 10000;
// The file itself is at fault, or has nowhere to go, so trying again would not help.
const REFUSALS = [
  "UNSUPPORTED_FORMAT",
  "CORRUPT_INPUT",
  "EMPTY_INPUT",
  "INPUT_TOO_LARGE",
  "WRONG_PAGES",
  "NO_SECRET",
  "SESSION_NOT_FOUND",
  "SESSION_CLOSED",
];

/** @param {Place} place */
export const isTheEnd = ({ after, replace }) => after === undefined && replace === undefined;

export class Upload {
  /**
   * A failed or a missing one holds up those behind it, so that the pages stay in order.
   * @type {"waiting" | "sending" | "failed" | "missing" | "refused"}
   */
  state = "waiting";
  // It makes the file safe to send again, and names it for an Undo.
  key = randomKey();
  bytesSent = 0;
  isStalled = false;
  /** @type {unknown} Why it has failed, was refused, or is being tried again. */
  error;
  /** @type {number | undefined} How many files the document had when this was first sent. */
  inputsBefore;
  #file;
  #password = "";
  #sending = new AbortController();
  #stallTimer = 0;

  /**
   * @param {File | {name: string, size: number}} file A reload leaves only its description.
   * @param {Place} place
   */
  constructor(file, place) {
    this.name = file.name;
    this.size = file.size;
    this.place = place;
    if (file instanceof File) this.#file = file;
    else this.state = "missing";
  }

  /** Returns what a later visit needs to name the file, and to put it in its place. */
  toJSON() {
    const { name, size, place, key, inputsBefore } = this;
    return { name, size, place, key, inputsBefore };
  }

  /** @param {ReturnType<Upload["toJSON"]>} saved */
  static fromJSON({ place, key, inputsBefore, ...file }) {
    return Object.assign(new Upload(file, place), { key, inputsBefore });
  }

  /**
   * Has it wait for its turn again, perhaps as another file.
   * @param {File} [file]
   */
  reset(file = this.#file) {
    this.abort();
    if (!file) return;
    if (file.name !== this.name || file.size !== this.size) this.key = randomKey();
    Object.assign(this, { name: file.name, size: file.size, state: "waiting", error: undefined });
    this.#file = file;
  }

  abort() {
    this.#sending.abort();
  }

  /**
   * Sends the file, through any outage. Returns nothing if it fails, is refused or is aborted.
   * @param {Server} server
   * @param {(signal: AbortSignal) => Promise<string>} open Gives the id of its session.
   * @param {() => void} onChange
   */
  async send(server, open, onChange) {
    const { signal } = (this.#sending = new AbortController());
    const progress = (/** @type {number} */ bytes) => {
      Object.assign(this, { bytesSent: bytes, isStalled: false });
      if (bytes) this.error = undefined;
      clearTimeout(this.#stallTimer);
      this.#stallTimer = setTimeout(() => ((this.isStalled = true), onChange()), STALL_MS);
      onChange();
    };
    this.state = "sending";
    while (this.state === "sending" && !signal.aborted) {
      try {
        progress(0);
        const file = await this.#checked(server);
        return await this.#post(await open(signal), file, signal, progress);
      } catch (error) {
        if (!signal.aborted) await this.#recover(error, signal, onChange);
      } finally {
        clearTimeout(this.#stallTimer);
      }
    }
  }

  /** @param {Server} server */
  async #checked({ max_input_bytes: limit }) {
    if (this.size > limit) {
      throw new ApiError(
        `it is larger than the limit of ${limit / 2 ** 20} MiB`,
        "INPUT_TOO_LARGE",
      );
    }
    // An upload of a file that has gone fails just as one without a connection does.
    const start = await this.#file
      ?.slice(0, 1)
      .arrayBuffer()
      .catch(() => null);
    if (!start || !this.#file) throw new ApiError("it cannot be opened", "UNREADABLE_FILE");
    return this.#file;
  }

  /**
   * @param {string} id
   * @param {File} file
   * @param {AbortSignal} signal
   * @param {(bytes: number) => void} progress
   */
  async #post(id, file, signal, progress) {
    const info = await call("GET /v1/sessions/{id}", { path: { id }, signal });
    this.inputsBefore ??= info.next_sequence - 1;
    if (isTheEnd(this.place) && info.state !== "open") {
      this.place = { after: numbersIn(info.order).at(-1) ?? 0 };
    }
    progress(0);
    const { name, key } = this;
    const query = { name, key, ...this.place, undo_key: isTheEnd(this.place) ? undefined : key };
    const header = { "Pagestream-Password": encodeURIComponent(this.#password) };
    const details = { path: { id }, query, header, signal };
    return post("POST /v1/sessions/{id}/inputs", details, file, progress);
  }

  /**
   * Prepares the next try, or ends the sending.
   * @param {unknown} error
   * @param {AbortSignal} signal
   * @param {() => void} onChange
   */
  async #recover(error, signal, onChange) {
    const code = codeOf(error);
    // The document was finished in another tab, so the next try inserts the pages instead.
    if (code === "SESSION_CLOSED" && isTheEnd(this.place)) return;
    if (code === "PASSWORD_REQUIRED") {
      const label = this.#password ? "That was not its password. Try again" : "Password";
      const password = await askFor(`${this.name} is locked`, "Open", label, { type: "password" });
      this.#password = password ?? "";
      if (password || signal.aborted) return;
    }
    this.error = error;
    if (isOutage(error)) {
      onChange();
      await new Promise((resolve) => {
        setTimeout(resolve, RETRY_MS);
        signal.addEventListener("abort", resolve);
      });
    } else if (code === "UNREADABLE_FILE") this.state = "missing";
    else this.state = REFUSALS.includes(code) ? "refused" : "failed";
  }
}
