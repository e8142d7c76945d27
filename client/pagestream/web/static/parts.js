// Gives each document of a split stack a heading, with its name and its buttons.

import { renameWithUndo } from "./actions.js";
import { call } from "./api.js";
import { download } from "./downloads.js";
import { remove } from "./filing.js";
import { button, count, h, sentence } from "./ui.js";

/**
 * @import { Row } from "./api.js"
 * @typedef {{row: Row, doubts: string[]}} Part
 */

// Listing them reads every page, so it waits for a lull while pages are coming in.
const LULL_MS = 1000;
// The server works the names out shortly after a change.
const NAMING_MS = 300;

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** One part's heading. It is kept as the part changes, and so keeps the focus. */
class Heading {
  #name = h("h2", { dir: "auto" });
  #size = h("span");
  #doubts = h("small");
  #buttons;

  /**
   * @param {import("./document.js").DocumentView} view
   * @param {Row} row
   */
  constructor(view, row) {
    this.row = row;
    this.#buttons = [
      button("Rename", () => renameWithUndo(view, this.row)),
      button("Download", () => download(view, this.row)),
      button("Delete", async () => (await remove(this.row)) && view.partDeleted()),
    ];
    const buttons = h("div", { className: "buttons" }, ...this.#buttons);
    this.element = h(
      "div",
      { className: "divider" },
      this.#name,
      this.#size,
      buttons,
      this.#doubts,
    );
  }

  /** @param {Part} part */
  show({ row, doubts }) {
    this.row = row;
    this.#name.textContent = row.name;
    this.#size.textContent = `${row.number} of ${row.part_count} · ${count(row.page_count, "page")}`;
    this.#doubts.textContent = doubts.map((why) => `Check this split. ${sentence(why)}`).join(" ");
    for (const each of this.#buttons) each.ariaLabel = `${each.textContent} ${row.name}`;
    return this;
  }
}

export class Parts {
  /** @type {Promise<void> | undefined} Resolves when the latest list is shown. */
  listed;
  /** @type {Map<number, Heading>} By the number of each part's first page. */
  #headings = new Map();
  #turn = 0;
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
  }

  /**
   * Returns the heading before a page, if it begins a part.
   * @param {number} number
   */
  headingOf(number) {
    return this.#headings.get(number)?.element;
  }

  /** Lists them again. */
  update() {
    const turn = ++this.#turn;
    if (!this.#view.info.is_split) return this.#headings.clear();
    const isWanted = () => turn === this.#turn && !this.#view.signal.aborted;
    // The view reports an outage itself, and asks again after it.
    this.listed = this.#list(isWanted, turn > 1 && !this.#view.hasEnded).catch(() => {});
  }

  /**
   * @param {() => boolean} isWanted
   * @param {boolean} waits
   */
  async #list(isWanted, waits) {
    if (waits) await sleep(LULL_MS);
    if (!isWanted()) return;
    const { documents } = await call("GET /v1/sessions/{id}/documents", { path: this.#view.path });
    const doubts = new Map(documents.map((part) => [part.pages.first, part.doubts]));
    while (isWanted()) {
      const { rows, isCurrent } = await this.#fetchRows();
      if (!isWanted()) return;
      this.#show(rows.map((row) => ({ row, doubts: doubts.get(row.pages.first) ?? [] })));
      if (isCurrent) return;
      await sleep(this.#view.hasEnded ? NAMING_MS : LULL_MS);
    }
  }

  async #fetchRows() {
    /** @type {Row[]} */
    const rows = [];
    const query = { session: this.#view.info.session, limit: 100, cursor: "" };
    for (;;) {
      const { documents, next, is_current } = await call("GET /v1/documents", { query });
      rows.push(...documents);
      if (!next) return { rows, isCurrent: is_current };
      query.cursor = next;
    }
  }

  /** @param {Part[]} parts */
  #show(parts) {
    const old = this.#headings;
    this.#headings = new Map();
    for (const part of parts.filter(({ row }) => row.part)) {
      const heading = old.get(part.row.part) ?? new Heading(this.#view, part.row);
      this.#headings.set(part.row.part, heading.show(part));
    }
    this.#view.sheets.arrange();
  }
}
