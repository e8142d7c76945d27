// Marks the words that were searched for, in each page's text and on its scan.

import { call } from "./api.js";
import { lengthOf, rangeIn, textAt, within } from "./places.js";
import { blockBox, frame, outline, reveal } from "./scans.js";

/** @typedef {import("./routes.js").Schemas["Match"]} Match */

export class Matches {
  search = "";
  // A highlight leaves the text's elements alone, which the doubts and the editor rely on.
  #highlight = new Highlight();
  /** @type {WeakMap<Element, {text: HTMLElement, box?: import("./scans.js").Box}>} By sheet. */
  #first = new WeakMap();
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
    CSS.highlights.set("found", this.#highlight);
  }

  /**
   * @param {number} position
   * @returns {Promise<Match[]>}
   */
  async fetch(position) {
    if (!this.search) return [];
    const answer = await call("GET /v1/sessions/{id}/positions/{position}/matches", {
      path: { ...this.#view.path, position },
      query: { q: this.search },
    });
    return answer.matches;
  }

  /**
   * @param {HTMLElement} sheet
   * @param {Match[]} matches
   */
  mark(sheet, matches) {
    for (const range of this.#highlight) if (range.collapsed) this.#highlight.delete(range);
    for (const old of within(sheet, ".found")) old.remove();
    for (const match of matches.toReversed()) {
      const text = textAt(sheet, match);
      if (!text) continue;
      this.#highlight.add(rangeIn(text, match.offset, lengthOf(match.text)));
      // A model gives a box for a block, and none for a word.
      const boxes = match.boxes.length ? match.boxes : [blockBox(text)];
      for (const box of boxes)
        if (box) sheet.querySelector("figure")?.append(outline(box, "found"));
      this.#first.set(sheet, { text, box: boxes[0] });
    }
  }

  /**
   * Brings a page's first match into view, in the text and on the scan.
   * @param {HTMLElement} place
   */
  showFirst(place) {
    const [sheet] = within(place, ".sheet");
    const first = this.#first.get(sheet);
    if (!first) return;
    if (first.box) frame(sheet);
    // A paragraph may be taller than the window, so it is the word that is scrolled to.
    const range = [...this.#highlight].findLast((each) => first.text.contains(each.startContainer));
    const word = /** @type {Range} */ (range).getBoundingClientRect();
    const room = parseFloat(getComputedStyle(first.text).scrollMarginBottom);
    scrollBy(0, Math.max(word.bottom + room - innerHeight, 0));
    const table = first.text.closest("table");
    table?.scrollBy(word.left - table.getBoundingClientRect().left - table.clientWidth / 2, 0);
    if (first.box) reveal(sheet, first.box);
  }
}
