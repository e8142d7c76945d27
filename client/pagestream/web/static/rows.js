// Shows a document, or a page that a search found, as a row of the library.

import { linkTo } from "./address.js";
import { downloadDocument, downloadStack } from "./downloads.js";
import { remove, rename, targetOf } from "./filing.js";
import { isSending } from "./queues.js";
import { button, count, h, menu } from "./ui.js";

/** @import { Row, Server } from "./api.js" */

// A word in a script without spaces can begin at any letter.
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}`;
const WORD = new RegExp(String.raw`[${UNSPACED}]+|[[\p{L}\p{N}\p{M}]--[${UNSPACED}]]+`, "gv");
const IS_UNSPACED = new RegExp(`[${UNSPACED}]`, "v");

/** @param {string} text */
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/**
 * Returns a text with a mark on each word that begins with one of the search's.
 * @param {string} text
 * @param {string} search
 */
function marked(text, search) {
  const wanted = search.match(WORD) ?? [];
  const pieces = [];
  let done = 0;
  for (const { 0: word, index } of text.matchAll(WORD)) {
    const found = IS_UNSPACED.test(word)
      ? wanted.find((part) => word.includes(part))
      : wanted.some((start) => folded(word).startsWith(folded(start))) && word;
    if (!found) continue;
    const start = index + word.indexOf(found);
    pieces.push(text.slice(done, start), h("mark", {}, found));
    done = start + found.length;
  }
  return [...pieces, text.slice(done)];
}

/** @param {Row} row */
function badges({ session, state, pages_done, page_count, pages_flagged }) {
  /** @type {Record<string, string>} */
  const states = {
    reading: page_count > 1 ? `Reading, ${pages_done} of ${page_count}` : "Reading",
    waiting: "Waiting for the engine",
    open: isSending(session) ? "Sending" : "Not finished",
    cancelled: "Cancelled",
  };
  return [
    states[state] &&
      h("span", { className: state === "reading" ? "badge busy" : "badge" }, states[state]),
    pages_flagged > 0 && h("span", { className: "badge alarm" }, `${pages_flagged} flagged`),
  ];
}

/**
 * Gives the time for a document of today's, and the day for an older one.
 * @param {Date} date
 */
function when(date) {
  const isToday = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString([], isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
  return h("time", { dateTime: date.toISOString(), title: date.toLocaleString() }, text);
}

/** @param {Row} row */
function facts({ hit, page_count, created, part_count, number, stack }) {
  const size = hit ? `Page ${hit.page_in_document} of ${page_count}` : count(page_count, "page");
  const origin =
    part_count > 1 && h("span", {}, `${number} of ${part_count} in `, h("bdi", {}, stack));
  return [h("span", {}, size), when(new Date(created)), origin];
}

export class LibraryRow {
  choice = h("input", { type: "checkbox" });
  #picture = h("span", { className: "picture" });
  #text = h("span", { className: "caption" });
  #link = h("a", {}, this.#picture, this.#text);
  #download = button("Download", () => downloadDocument(this.#server, this.row), {
    className: "download",
  });
  #more = button("⋯", () => this.#offer(), { className: "more", title: "More" });
  element = h("li", {}, h("label", {}, this.choice), this.#link, this.#download, this.#more);
  #shown = "";
  #server;
  #onChange;

  /**
   * @param {Server} server
   * @param {Row} row
   * @param {() => void} onChange Is called once the person has changed the document.
   */
  constructor(server, row, onChange) {
    this.#server = server;
    this.#onChange = onChange;
    this.row = row;
  }

  /**
   * Shows the row as it is now. The elements that can have the focus are kept.
   * @param {Row} row
   * @param {string} search
   */
  update(row, search) {
    const content = JSON.stringify([row, search, isSending(row.session)]);
    if (content === this.#shown) return;
    [this.#shown, this.row] = [content, row];
    const { name } = targetOf(row);
    const position = row.hit?.position ?? (row.part ? row.pages.first : 0);
    this.#link.href = linkTo({ id: row.session, position, search });
    this.#showPicture(row.thumbnail);
    this.#text.replaceChildren(
      h("b", { title: name }, h("bdi", {}, ...marked(name, search))),
      row.hit
        ? h("span", { className: "snippet", dir: "auto" }, ...marked(row.hit.snippet, search))
        : "",
      h("span", { className: "facts" }, ...facts(row), ...badges(row)),
    );
    this.choice.ariaLabel = `Choose ${name}`;
    this.#download.hidden = !row.page_count;
    this.#download.ariaLabel = `Download ${name}`;
    this.#more.ariaLabel = `More for ${name}`;
  }

  /** @param {string} src */
  #showPicture(src) {
    if (src === this.#picture.querySelector("img")?.getAttribute("src")) return;
    const image = src && h("img", { loading: "lazy", src, alt: "" });
    if (image) image.onerror = () => image.remove();
    this.#picture.replaceChildren(image);
  }

  #offer() {
    const [server, row] = [this.#server, this.row];
    const all = `Download all ${row.part_count} of this stack…`;
    menu(targetOf(row).name, [
      row.page_count > 0 && ["Download…", () => downloadDocument(server, row)],
      row.part_count > 1 && [all, () => downloadStack(server, row)],
      ["Rename…", () => rename(row).finally(this.#onChange)],
      ["Delete…", () => remove(row).finally(this.#onChange)],
    ]);
  }
}
