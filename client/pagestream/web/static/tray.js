// The part of a document's screen where its pages come in.

import { call } from "./api.js";
import { accept, choose, scan, send } from "./intake.js";
import { attempt, button, h, menu } from "./ui.js";

/** @import { Place } from "./intake.js" */

export class Tray {
  #scanMore = button("Scan more", () => this.#goOn(false));
  #finish = button("Finish", () => this.#goOn(true), { title: "No more pages will come" });
  element = h("div", { className: "tray buttons" }, this.#scanMore, this.#finish);
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
    accept((files) => attempt(() => this.#add(files, this.#end)), view.signal);
  }

  get #isScanning() {
    return this.#view.server.can_scan && this.#view.info.labels.source === "scanner";
  }

  /** @returns {Place} */
  get #end() {
    return this.#view.info.state === "open" ? {} : { after: this.#view.order.at(-1) ?? 0 };
  }

  update() {
    this.#finish.hidden = this.#view.info.state !== "open" || !this.#view.info.page_count;
    this.#scanMore.hidden = this.#finish.hidden || !this.#isScanning;
  }

  /**
   * Asks where new pages come from, and adds them.
   * @param {string} title
   * @param {Place} [place] By default, the end.
   */
  offer(title, place = this.#end) {
    const view = this.#view;
    const scanOne = () =>
      view
        .change(
          call("POST /v1/sessions/{id}/scan-one", {
            path: view.path,
            query: { after: place.after, replace: place.replace },
            json: {},
          }),
        )
        .then(place.onStored);
    menu(title, [
      ["Choose a file", async () => this.#add(await choose({ multiple: !place.replace }), place)],
      matchMedia("(pointer: coarse)").matches && [
        "Take a photo",
        async () => this.#add(await choose({ camera: true }), place),
      ],
      view.server.can_scan && ["Scan one side", scanOne],
    ]);
  }

  /**
   * @param {File[]} files
   * @param {Place} place
   */
  #add(files, place) {
    return this.#view.change(send(this.#view.server, this.#view.info.session, files, place));
  }

  /** @param {boolean} finish */
  async #goOn(finish) {
    const { info, path } = this.#view;
    if (this.#isScanning) await scan(info.session, info.labels.duplex === "true", finish);
    else await this.#view.change(call("POST /v1/sessions/{id}/finish", { path }));
  }
}
