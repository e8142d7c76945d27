// The screen of one document. It holds the session's state, and the parts that show and change it.

import { keepPlace, libraryLink } from "./address.js";
import { call, codeOf, nameOf, numbersIn } from "./api.js";
import { Doubts } from "./doubts.js";
import { Editor } from "./editing.js";
import { Fields } from "./fields.js";
import { History } from "./history.js";
import { Loupe } from "./loupe.js";
import { Matches } from "./matches.js";
import { Parts } from "./parts.js";
import { textAt } from "./places.js";
import { Saving } from "./saving.js";
import { Sheets } from "./sheets.js";
import { listenForKeys } from "./shortcuts.js";
import { Stream } from "./stream.js";
import { Toolbar } from "./toolbar.js";
import { Tray } from "./tray.js";
import { attempt, h } from "./ui.js";
import { Unsaved } from "./unsaved.js";

/** @import { Info, Server } from "./api.js" */

export class DocumentView {
  /** @type {number[]} The pages' numbers, by position. */
  order = [];
  name = "";
  #banner = h("p", { className: "banner", role: "status" });
  #stream;
  #toolbar;

  /**
   * @param {Server} server
   * @param {Info} info
   * @param {AbortSignal} signal
   */
  constructor(server, info, signal) {
    this.server = server;
    this.info = info;
    this.signal = signal;
    // What fills in the path of each of this session's routes.
    this.path = { id: info.session };
    this.saving = new Saving(signal, () => this.describe());
    this.history = new History(this);
    this.unsaved = new Unsaved(this);
    this.sheets = new Sheets(this);
    this.parts = new Parts(this);
    this.fields = new Fields(this);
    this.matches = new Matches(this);
    this.editor = new Editor(this);
    this.doubts = new Doubts(this);
    this.loupe = new Loupe(this);
    this.tray = new Tray(this);
    this.#toolbar = new Toolbar(this);
    this.#stream = new Stream(this);
    listenForKeys(this);
    addEventListener("beforeunload", (event) => this.#hasUnsaved && event.preventDefault(), {
      signal,
    });
    this.take(info);
    this.unsaved.restore();
    if (!this.hasEnded) this.#stream.follow();
  }

  get hasEnded() {
    return ["complete", "cancelled"].includes(this.info.state);
  }

  get #hasUnsaved() {
    const { saving, editor, fields, unsaved } = this;
    return saving.isBusy || editor.hasTyped || fields.hasTyped || !unsaved.isEmpty;
  }

  get elements() {
    const { thumbs, pages, leftOut } = this.sheets;
    const alerts = h("div", { className: "alerts" }, this.#banner, this.unsaved.element);
    return [
      this.#toolbar.element,
      h("nav", { className: "rail", ariaLabel: "Pages" }, thumbs),
      h("main", { className: "document" }, alerts, pages, leftOut, this.tray.element),
    ];
  }

  /**
   * Returns a page's position, or 0 if it is left out.
   * @param {number} number
   */
  positionOf(number) {
    return this.order.indexOf(number) + 1;
  }

  /**
   * Goes to the place that the address names, and from then on keeps the address up to date.
   * @param {import("./address.js").Address} address
   */
  async open({ position, search }) {
    const { sheets, signal } = this;
    this.matches.search = search;
    addEventListener("scrollend", () => keepPlace(this.positionOf(sheets.current)), { signal });
    const number = this.order[position - 1];
    if (!number) return;
    const show = async () => this.matches.showFirst(await sheets.show(number, { focus: false }));
    await show();
    // A part's heading and a bill's fields come later, and push the text down.
    let hasMovedOn = false;
    for (const kind of ["wheel", "pointerdown", "keydown"])
      addEventListener(kind, () => (hasMovedOn = true), { signal, once: true });
    await Promise.all([this.parts.listed, search && this.fields.fetched]);
    if (!hasMovedOn && !signal.aborted) await show();
  }

  /**
   * Waits for a request that changes the document, shows its effect, and returns the answer.
   * @template T
   * @param {Promise<T>} request
   */
  async change(request) {
    const answer = await request;
    this.changed();
    return answer;
  }

  /**
   * Shows the effect of a change. It is saved even if that fails, so the stream reports an outage.
   * @param {number} [number] Of the page that it was made to.
   */
  changed(number) {
    if (this.signal.aborted) return;
    if (number) this.sheets.reload(number);
    this.refresh().catch(() => this.#stream.resume());
  }

  async refresh() {
    this.take(await call("GET /v1/sessions/{id}", { path: this.path }));
    this.#stream.resume();
  }

  /** Shows what is left of the stack, or the library if nothing is. */
  async partDeleted() {
    this.history.clear();
    await this.refresh().catch((error) => {
      if (codeOf(error) !== "SESSION_NOT_FOUND") throw error;
      location.hash = libraryLink();
    });
  }

  /** Leaves this screen if the document has been deleted, or the token is no longer good. */
  async checkStillThere() {
    await call("GET /v1/sessions/{id}", { path: this.path }).catch((error) => {
      if (codeOf(error) === "SESSION_NOT_FOUND" && !this.signal.aborted)
        dispatchEvent(new Event("hashchange"));
    });
  }

  /**
   * Scrolls to what an Undo or a Redo has changed.
   * @param {import("./changes.js").Change} change
   */
  async bringIntoSight({ page, place }) {
    if (!page || !this.positionOf(page) || this.signal.aborted) return;
    if (!this.sheets.isInView(page)) await this.sheets.show(page);
    if (!place) return;
    const text = textAt(this.sheets.placeOf(page), { block: place[0], cell: place[1] });
    text?.scrollIntoView({ block: "nearest" });
    // The Undo button keeps the focus, so that it can be pressed again.
    if (!document.activeElement?.matches("button, :read-write")) text?.focus();
  }

  /** @param {Info} info */
  take(info) {
    // An answer can be overtaken by an event.
    if (this.signal.aborted || info.last_event_id < this.info.last_event_id) return;
    // A session's events have none of its details.
    if (info.inputs.length || info.title || !this.name) this.name = nameOf(info);
    for (const number of numbersIn(info.flagged)) this.sheets.flag(number, true);
    const isFirstFile = !this.info.page_count && info.page_count > 0 && !info.inputs.length;
    this.info = info;
    this.order = numbersIn(info.order);
    this.parts.update();
    this.sheets.arrange();
    this.editor.check();
    this.fields.update();
    this.tray.update();
    this.describe();
    if (isFirstFile) attempt(() => this.refresh());
  }

  /** Brings the toolbar and the banner up to date. */
  describe() {
    if (this.signal.aborted) return;
    const { state, waiting } = this.info;
    this.#toolbar.update();
    this.loupe.update();
    if (this.#stream.isLost)
      this.#banner.textContent =
        "The connection is lost, and is being tried again. No page is lost.";
    else if (waiting) this.#banner.textContent = `The pages are waiting: ${waiting}.`;
    else if (state === "cancelled")
      this.#banner.textContent =
        "Reading was cancelled. The pages that were read can be downloaded.";
    else this.#banner.textContent = "";
  }
}
