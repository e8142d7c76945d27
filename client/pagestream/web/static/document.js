// The view of one document, which follows its session's events.

import { copy, documentMenu } from "./actions.js";
import { keepPlace, libraryLink } from "./address.js";
import { call, nameOf, numbersIn, url } from "./api.js";
import { download } from "./downloads.js";
import { allowEditing } from "./editing.js";
import { Fields } from "./fields.js";
import { Sheets } from "./sheets.js";
import { Tray } from "./tray.js";
import { attempt, button, count, h, notify } from "./ui.js";

/**
 * @import { Info, Part, Server } from "./api.js"
 * @import { Events, Schemas } from "./routes.js"
 */

const RECONNECT_MS = 2000;

/** @param {number} seconds */
const about = (seconds) =>
  seconds < 90
    ? count(Math.ceil(seconds / 5) * 5, "second")
    : count(Math.round(seconds / 60), "minute");

export class DocumentView {
  /** @type {number[]} The pages' numbers, by position. */
  order = [];
  /** @type {Part[]} */
  parts = [];
  name = "";
  #title = h("h1", { dir: "auto" });
  #progress = h("progress", { ariaLabel: "Pages read" });
  #status = h("span", { className: "progress", role: "status" });
  #banner = h("p", { className: "banner", role: "status" });
  #flagged = button("", () => this.nextFlagged(), {
    title: "Next flagged page (F)",
    className: "alarm",
  });
  /** @type {EventSource | undefined} */
  #events;
  /** @type {{done: number, at: number} | undefined} When pages were first seen to be read. */
  #start;
  #cursor;
  #isLost = false;
  // The session may have been changed, and so opened again, since its events were asked for.
  #mayGoOn = false;
  #turn = 0;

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
    this.sheets = new Sheets(this);
    this.fields = new Fields(this);
    this.tray = new Tray(this);
    this.#cursor = info.last_event_id;
    signal.addEventListener("abort", () => this.#events?.close());
    addEventListener("keydown", (event) => this.#onKey(event), { signal });
    allowEditing(this, this.sheets.pages);
    this.#take(info);
    if (!this.hasEnded) this.#follow();
  }

  get hasEnded() {
    return ["complete", "cancelled"].includes(this.info.state);
  }

  get elements() {
    const { thumbs, pages, leftOut } = this.sheets;
    const tools = h(
      "div",
      { className: "tools" },
      this.#flagged,
      button("Next doubt", () => this.nextDoubt(), {
        title: "Next doubtful word (D)",
        className: "doubt",
      }),
      button("Copy", () => copy(this), { ariaLabel: "Copy the Markdown" }),
      button("Download", () => download(this), { className: "primary" }),
      button("More", () => documentMenu(this)),
    );
    const home = h(
      "a",
      { href: libraryLink(), title: "All documents" },
      h("img", { src: "/icon.svg", alt: "All documents" }),
    );
    return [
      h("header", {}, home, this.#title, this.#progress, this.#status, tools),
      h("nav", { className: "rail", ariaLabel: "Pages" }, thumbs),
      h("main", { className: "document" }, this.#banner, pages, leftOut, this.tray.element),
    ];
  }

  /**
   * Goes to the place that the address names, and from then on keeps the address up to date.
   * @param {import("./address.js").Address} address
   */
  async open({ position }) {
    const note = () => {
      const sheet = document.elementFromPoint(innerWidth / 2, innerHeight / 3)?.closest(".sheet");
      if (sheet?.id) keepPlace(Number(sheet.id.replace("page-", "")));
    };
    addEventListener("scrollend", note, { signal: this.signal });
    const number = this.order[position - 1];
    if (number) await this.sheets.show(number);
  }

  /**
   * Waits for a request that changes the document, shows its effect, and returns the answer.
   * @template T
   * @param {Promise<T>} request
   */
  async change(request) {
    const answer = await request;
    await this.refresh();
    return answer;
  }

  /** @param {Schemas["Split"]} json */
  split(json) {
    return this.change(call("POST /v1/sessions/{id}/split", { path: this.path, json }));
  }

  /**
   * @param {number} number
   * @param {Schemas["Correction"]} json
   */
  correct(number, json) {
    const path = { ...this.path, number };
    return this.change(call("POST /v1/sessions/{id}/pages/{number}/correct", { path, json }));
  }

  /**
   * @param {number} number
   * @param {{undo?: boolean}} query
   */
  exclude(number, query = {}) {
    const path = { ...this.path, number };
    return this.change(call("POST /v1/sessions/{id}/pages/{number}/exclude", { path, query }));
  }

  async refresh() {
    this.#take(await call("GET /v1/sessions/{id}", { path: this.path }));
    // A stream that is open is kept, since live text is not sent to the next one again.
    this.#mayGoOn = true;
    if (!this.#events || this.#events.readyState === EventSource.CLOSED) this.#follow();
  }

  /** @param {Info} info */
  #take(info) {
    // A session's events have none of its details.
    if (info.inputs.length || info.title || !this.name) this.name = nameOf(info);
    for (const number of numbersIn(info.flagged)) this.sheets.flag(number, true);
    const isFirstFile = !this.info.page_count && info.page_count > 0 && !info.inputs.length;
    [this.info, this.order] = [info, numbersIn(info.order)];
    if (!info.is_split) this.parts = [];
    this.sheets.arrange();
    this.#describe();
    if (isFirstFile) attempt(() => this.refresh());
    if (info.is_split) this.#listParts();
    this.fields.update();
  }

  async #listParts() {
    const turn = ++this.#turn;
    // It reads every page, so it waits for a lull while they are coming in.
    if (!this.hasEnded) await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS / 2));
    if (turn !== this.#turn || this.signal.aborted) return;
    await attempt(async () => {
      const { documents } = await call("GET /v1/sessions/{id}/documents", { path: this.path });
      if (turn === this.#turn && this.info.is_split) this.parts = documents;
      this.sheets.arrange();
      this.fields.update();
    });
  }

  #describe() {
    const { page_count: all, pages_flagged: flagged, state, waiting } = this.info;
    const done = this.info.pages_done - this.info.pages_to_reread;
    if (this.hasEnded) this.#start = undefined;
    else if (done) this.#start ??= { done, at: performance.now() };
    let said =
      done < all ? `${done} of ${count(all, "page")} read` : count(this.order.length, "page");
    if (this.#start && done > this.#start.done && done < all) {
      const pace = (performance.now() - this.#start.at) / 1000 / (done - this.#start.done);
      said += `, about ${about(pace * (all - done))} left`;
    }
    document.title = `${(this.#title.textContent = this.name)} · Pagestream`;
    this.#status.textContent = said;
    Object.assign(this.#progress, {
      max: all || 1,
      value: done,
      hidden: this.hasEnded || done >= all,
    });
    Object.assign(this.#flagged, { textContent: `${flagged} flagged`, hidden: !flagged });
    this.tray.update();
    this.#banner.textContent = this.#isLost
      ? "The connection is lost, and is being tried again. No page is lost."
      : (waiting && `The pages are waiting: ${waiting}.`) ||
        (state === "cancelled" &&
          "Reading was cancelled. The pages that were read can be downloaded.") ||
        (all ? "" : "No page has come yet. Drop or paste a file to add it.");
  }

  #follow() {
    if (this.signal.aborted) return;
    this.#mayGoOn = false;
    const events = (this.#events = new EventSource(
      url("GET /v1/sessions/{id}/events", { path: this.path, query: { after: this.#cursor } }),
    ));
    /**
     * @template {keyof Events} Kind
     * @param {Kind} kind
     * @param {(data: Events[Kind]) => void} handle
     */
    const on = (kind, handle) =>
      events.addEventListener(kind, (event) => {
        this.#cursor = Number(event.lastEventId) || this.#cursor;
        handle(JSON.parse(event.data));
      });
    on("text", (change) => this.sheets.write(change));
    on("page", (page) => this.sheets.changed(page));
    on("end", () => {
      events.close();
      if (this.#mayGoOn) this.#follow();
    });
    on("session", (info) => {
      this.#isLost = false;
      this.#take(info);
    });
    on(
      "failure",
      ({ code }) => code === "SESSION_NOT_FOUND" && dispatchEvent(new Event("hashchange")),
    );
    // A browser would give up at the first answer that is an error.
    events.onerror = () => {
      events.close();
      this.#isLost = true;
      this.#describe();
      setTimeout(() => events === this.#events && this.#follow(), RECONNECT_MS);
    };
  }

  async nextFlagged() {
    const info = await call("GET /v1/sessions/{id}", { path: this.path });
    const flagged = new Set(numbersIn(info.flagged));
    const at = this.sheets.position;
    const next = [...this.order.slice(at), ...this.order.slice(0, at)].find((n) => flagged.has(n));
    if (next) await this.sheets.show(next);
    else notify("No page is flagged.");
  }

  async nextDoubt() {
    const here = document.activeElement;
    const follows = (/** @type {Node} */ mark) =>
      Boolean((here?.compareDocumentPosition(mark) ?? 0) & Node.DOCUMENT_POSITION_FOLLOWING);
    let mark = [...(here?.closest(".sheet")?.querySelectorAll("mark") ?? [])].find(follows);
    if (!mark) {
      const { position } = await call("GET /v1/sessions/{id}/doubt", {
        path: this.path,
        query: { after: this.sheets.position },
      });
      if (!position) return notify("No word is in doubt.");
      mark = (await this.sheets.show(this.order[position - 1])).querySelector("mark") ?? undefined;
    }
    mark?.setAttribute("tabindex", "-1");
    mark?.scrollIntoView({ block: "center" });
    mark?.focus({ preventScroll: true });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const isBusy =
      document.activeElement?.matches(":read-write") || document.querySelector("dialog");
    if (isBusy || event.ctrlKey || event.metaKey || event.altKey) return;
    const step = (/** @type {number} */ by) => {
      const number = this.order[this.sheets.position - 1 + by];
      return number && this.sheets.show(number);
    };
    /** @type {Record<string, () => unknown>} */
    const keys = {
      f: () => this.nextFlagged(),
      d: () => this.nextDoubt(),
      j: () => step(1),
      k: () => step(-1),
    };
    const action = keys[event.key.toLowerCase()];
    if (action) attempt(action);
  }
}
