// Follows a session's events, and connects again whenever the connection is lost.

import { url } from "./api.js";

/** @import { Events } from "./routes.js" */

const RECONNECT_MS = 2000;

export class Stream {
  isLost = false;
  /** @type {EventSource | undefined} */
  #events;
  #cursor;
  // The session may have been changed, and so opened again, since its events were asked for.
  #mayGoOn = false;
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
    this.#cursor = view.info.last_event_id;
    view.signal.addEventListener("abort", () => this.#events?.close());
  }

  /** Listens for what is new. A stream that is open is kept, since live text is sent only once. */
  resume() {
    this.#mayGoOn = true;
    if (!this.#events || this.#events.readyState === EventSource.CLOSED) this.follow();
  }

  follow() {
    const view = this.#view;
    if (view.signal.aborted) return;
    this.#mayGoOn = false;
    const events = (this.#events = new EventSource(
      url("GET /v1/sessions/{id}/events", { path: view.path, query: { after: this.#cursor } }),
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
    on("text", (change) => view.sheets.write(change));
    on("page", (page) => view.sheets.changed(page));
    on("end", () => {
      events.close();
      if (this.#mayGoOn) this.follow();
    });
    on("session", (info) => {
      this.isLost = false;
      view.take(info);
      view.describe();
    });
    // A browser would give up at the first answer that is an error.
    events.onerror = () => {
      events.close();
      this.#recover(events);
    };
  }

  /**
   * A stream does not say why it failed. A plain request does, and leads to sign-in if it must.
   * @param {EventSource} failed
   */
  async #recover(failed) {
    const view = this.#view;
    const pause = new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
    // The gateway holds a request for a while if the server is down.
    await Promise.race([view.checkStillThere(), pause]);
    if (failed !== this.#events) return;
    this.isLost = true;
    view.describe();
    await pause;
    if (failed === this.#events) this.follow();
  }
}
