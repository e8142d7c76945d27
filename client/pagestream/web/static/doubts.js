// Steps through doubtful words and flagged pages, each time from where the person last was.

import { call, numbersIn } from "./api.js";
import { correction } from "./changes.js";
import { TEXTS, closest, follows, offsetInBlock, spotOf, within } from "./places.js";
import { attempt, notify } from "./ui.js";

/** @import { Spot } from "./places.js" */

export class Doubts {
  /** @type {Spot | undefined} What last had the focus, which a button or a save takes away. */
  #spot;
  /** @type {Promise<unknown>} Keys that are pressed in a hurry each take their own step. */
  #steps = Promise.resolve();
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
    view.sheets.pages.addEventListener("focusin", ({ target }) => {
      if (target instanceof HTMLElement && target.matches(`mark, ${TEXTS}, .sheet`))
        this.#note(spotOf(target));
    });
  }

  /** @param {Spot} spot */
  #note(spot) {
    const old = this.#spot;
    const isSameText = spot.block === old?.block && spot.cell === old.cell;
    // The focus goes to a word's paragraph as it is edited, and to its page as the scan is dragged.
    const isAround = spot.number === old?.number && (spot.block < 0 || isSameText);
    if (spot.offset >= 0 || !isAround) this.#spot = spot;
  }

  /** Returns the position to go on from, and the spot there unless it was scrolled away from. */
  #start() {
    const { sheets } = this.#view;
    const spot = this.#spot && sheets.isInView(this.#spot.number) ? this.#spot : undefined;
    return { spot, position: spot ? this.#view.positionOf(spot.number) : sheets.firstInView };
  }

  /** @param {() => Promise<unknown>} step */
  #inTurn(step) {
    return (this.#steps = this.#steps.then(() => attempt(step)));
  }

  /** @param {number} by 1 for the next page, or -1 for the one before. */
  turnPage(by) {
    return this.#inTurn(async () => {
      const number = this.#view.order[this.#start().position - 1 + by];
      if (number) await this.#view.sheets.show(number);
    });
  }

  nextFlagged() {
    return this.#inTurn(async () => {
      const { path, order, sheets } = this.#view;
      const flagged = new Set(numbersIn((await call("GET /v1/sessions/{id}", { path })).flagged));
      const { spot, position } = this.#start();
      const passed = spot ? position : position - 1;
      const next = [...order.slice(passed), ...order.slice(0, passed)].find((n) => flagged.has(n));
      if (next) await sheets.show(next);
      else notify("No page is flagged.");
    });
  }

  nextDoubt() {
    return this.#inTurn(() => this.#goToNextDoubt());
  }

  /** Says that the word with the focus is right, and goes on without waiting for the server. */
  confirm() {
    return this.#inTurn(async () => {
      const mark = closest(document.activeElement, "mark");
      if (!mark) return;
      const { number, block, cell } = spotOf(mark);
      const confirm = { block, offset: offsetInBlock(mark), text: mark.textContent ?? "" };
      const change = correction(this.#view, number, "confirmation", { confirm });
      attempt(() => this.#view.history.make({ ...change, place: [block, cell] }));
      closest(mark, TEXTS)?.focus({ preventScroll: true });
      mark.replaceWith(...mark.childNodes);
      await this.#goToNextDoubt();
    });
  }

  async #goToNextDoubt() {
    const mark = await this.#findNextDoubt();
    if (!mark) return void notify("No word is in doubt.");
    mark.scrollIntoView({ block: "nearest", inline: "center" });
    mark.focus({ preventScroll: true });
  }

  async #findNextDoubt() {
    const { path, sheets } = this.#view;
    const { spot, position } = this.#start();
    let after = position - 1;
    if (spot) {
      const marks = within(sheets.placeOf(spot.number), "mark");
      const later = marks.find((mark) => follows(spotOf(mark), spot));
      if (later) return later;
      after = position;
    }
    // The server still counts a word whose confirmation is on its way, so a page may have none.
    for (const tried = new Set(); ; tried.add(after)) {
      const found = await call("GET /v1/sessions/{id}/doubt", { path, query: { after } });
      if (!found.position || tried.has(found.position)) return;
      after = found.position;
      const [first] = within(await sheets.show(this.#view.order[after - 1]), "mark");
      if (first) return first;
    }
  }
}
