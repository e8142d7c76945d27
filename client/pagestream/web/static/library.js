// The first screen: where pages come in, and the list of documents, which keeps itself up to date.

import { accountButton } from "./account.js";
import { linkTo } from "./address.js";
import { call } from "./api.js";
import { downloadChosen, downloadDocument, downloadLedger } from "./downloads.js";
import { remove } from "./filing.js";
import { intake } from "./intake.js";
import { uploading } from "./queues.js";
import { LibraryRow } from "./rows.js";
import { button, h, sentence, setChildren } from "./ui.js";

/** @import { Row, Server } from "./api.js" */

const ROWS_AT_A_TIME = 30;
const MOST_IN_AN_ANSWER = 100;
const TYPING_MS = 200;
// Between looks at the list while something is being read, and while nothing is.
const BUSY_MS = 1500;
const IDLE_MS = 5000;
// A request that hangs is given up, since the list would stand still with it.
const PATIENCE_MS = 20000;

/** Where the list was left, so that the way back leads to the same rows. */
let place = { search: "", length: ROWS_AT_A_TIME, top: 0 };

/** @param {Row} row */
const documentKey = ({ session, part }) => `${part}/${session}`;

/**
 * Fetches the first rows of the list, or of a search's results.
 * @param {string} q
 * @param {number} length
 * @param {AbortSignal} signal
 */
async function fetchRows(q, length, signal) {
  /** @type {Row[]} */
  const rows = [];
  let cursor = "";
  let isCurrent = true;
  do {
    const query = { q, cursor, limit: Math.min(length - rows.length, MOST_IN_AN_ANSWER) };
    const answer = await call("GET /v1/documents", { query, signal });
    rows.push(...answer.documents);
    cursor = answer.next;
    isCurrent &&= answer.is_current;
  } while (cursor && rows.length < length);
  return { rows, isCurrent, hasMore: Boolean(cursor) };
}

export class Library {
  #search = h("input", {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search",
  });
  #list = h("ul", { className: "list" });
  #note = h("p", { className: "note", role: "status" });
  #outage = h("p", { className: "trouble", role: "status" });
  #more = button("Show more", () => this.#showMore(), { className: "show-more", hidden: true });
  #chooseAll = h("input", { type: "checkbox" });
  #chosenCount = h("span");
  #forChosen = h(
    "div",
    { className: "buttons" },
    button("Download", () => this.#download()),
    button("Ledger", () => downloadLedger(this.#chosen), { ariaLabel: "Download the ledger" }),
    button("Delete", () => remove(...this.#chosen).finally(() => this.#refreshIn(0))),
  );
  #tools = h(
    "div",
    { className: "chosen", hidden: true },
    h("label", {}, this.#chooseAll, this.#chosenCount),
    this.#forChosen,
  );
  /** @type {Map<string, LibraryRow>} */
  #rows = new Map();
  #length = ROWS_AT_A_TIME;
  #asking = new AbortController();
  #timer = 0;
  #server;
  #signal;

  /**
   * @param {Server} server
   * @param {AbortSignal} signal
   */
  constructor(server, signal) {
    this.#server = server;
    this.#signal = signal;
    const icon = h("img", { src: "/icon.svg", alt: "" });
    const heading = h("div", { className: "heading" }, h("h2", {}, "Documents"), this.#search);
    const list = [heading, this.#outage, this.#tools, this.#list, this.#note, this.#more];
    this.elements = [
      h("header", {}, icon, h("h1", {}, "Pagestream"), accountButton(server)),
      h("main", { className: "library" }, ...intake(server, signal), ...list),
    ];
    this.#search.oninput = () => this.#onTyping();
    this.#list.onchange = () => this.#showChoice();
    this.#chooseAll.onchange = () => {
      for (const { choice } of this.#rows.values()) choice.checked = this.#chooseAll.checked;
      this.#showChoice();
    };
    uploading.addEventListener("stored", () => this.#refreshIn(TYPING_MS), { signal });
    document.addEventListener("visibilitychange", () => this.#refreshIn(0), { signal });
    signal.addEventListener("abort", () => this.#leave());
  }

  /** @param {import("./address.js").Address} address */
  async open({ search }) {
    const { length, top } = search === place.search ? place : { length: ROWS_AT_A_TIME, top: 0 };
    document.title = "Pagestream";
    this.#search.value = search;
    this.#length = length;
    await this.#refresh();
    if (top && !this.#signal.aborted) scrollTo(0, top);
  }

  get #words() {
    return this.#search.value.trim();
  }

  /** The chosen documents, each once, although a search may have found several of its pages. */
  get #chosen() {
    const rows = [...this.#rows.values()].filter(({ choice }) => choice.checked);
    return [...new Map(rows.map(({ row }) => [documentKey(row), row])).values()];
  }

  #leave() {
    place = { search: this.#words, length: this.#length, top: scrollY };
    this.#stopAsking();
  }

  #onTyping() {
    history.replaceState(null, "", linkTo({ search: this.#words }));
    this.#length = ROWS_AT_A_TIME;
    this.#stopAsking();
    this.#refreshIn(TYPING_MS);
  }

  #showMore() {
    this.#length += ROWS_AT_A_TIME;
    return this.#refresh();
  }

  #stopAsking() {
    clearTimeout(this.#timer);
    this.#asking.abort();
  }

  /** @param {number} milliseconds A tab that is hidden by then waits until it is shown. */
  #refreshIn(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => document.hidden || this.#refresh(), milliseconds);
  }

  async #refresh() {
    if (this.#signal.aborted) return;
    this.#stopAsking();
    const { signal } = (this.#asking = new AbortController());
    try {
      const limited = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
      const { rows, isCurrent, hasMore } = await fetchRows(this.#words, this.#length, limited);
      signal.throwIfAborted();
      this.#show(rows);
      this.#more.hidden = !hasMore;
      this.#outage.textContent = "";
      const isBusy = !isCurrent || rows.some(({ state }) => state === "reading");
      this.#refreshIn(isBusy ? BUSY_MS : IDLE_MS);
    } catch (error) {
      if (signal.aborted) return;
      this.#outage.textContent = `${sentence(error)} The list may be out of date.`;
      this.#refreshIn(BUSY_MS);
    }
  }

  /** @param {Row[]} rows */
  #show(rows) {
    const before = this.#rows;
    this.#rows = new Map();
    for (const row of rows) {
      const key = `${row.hit?.page ?? 0}/${documentKey(row)}`;
      const shown = before.get(key) ?? new LibraryRow(this.#server, row, () => this.#refreshIn(0));
      shown.update(row, this.#words);
      this.#rows.set(key, shown);
    }
    setChildren(
      this.#list,
      [...this.#rows.values()].map(({ element }) => element),
    );
    const empty = this.#words
      ? "No name and no page has all of these words. Try fewer."
      : "Nothing is here yet. Add a file above.";
    const note = rows.length ? "" : empty;
    if (this.#note.textContent !== note) this.#note.textContent = note;
    this.#showChoice();
  }

  #showChoice() {
    const { length } = this.#chosen;
    const isAll = [...this.#rows.values()].every(({ choice }) => choice.checked);
    this.#tools.hidden = !this.#rows.size;
    this.#tools.classList.toggle("some", length > 0);
    this.#forChosen.hidden = !length;
    this.#chooseAll.checked = length > 0 && isAll;
    this.#chooseAll.indeterminate = length > 0 && !isAll;
    this.#chosenCount.textContent = length ? `${length} chosen` : "Choose all";
  }

  #download() {
    const rows = this.#chosen;
    return rows.length > 1
      ? downloadChosen(this.#server, rows)
      : downloadDocument(this.#server, rows[0]);
  }
}
