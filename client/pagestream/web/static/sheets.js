// Keeps a place and a thumbnail for each page, and fetches only those that are in sight.

import { call, numbersIn, url } from "./api.js";
import { exclusion } from "./changes.js";
import { closest, within } from "./places.js";
import { fitTables } from "./scans.js";
import { equip, swap, waitingSheet } from "./sheet.js";
import { button, h, sentence, setChildren } from "./ui.js";

/** @import { Schemas } from "./routes.js" */

/**
 * @typedef {object} Slot
 * @property {number} number
 * @property {number} position
 * @property {HTMLElement} place
 * @property {HTMLElement} thumb
 * @property {string} text What the model has written so far.
 * @property {string} image Changes when the page's image does.
 * @property {boolean} isStale
 * @property {Promise<void>} [loading]
 */

// Pages that are only scrolled past are not fetched.
const SETTLE_MS = 40;
const RETRY_MS = 3000;
// A page of which less than this shows below the toolbar has been scrolled past.
const SLIVER_PX = 120;

export class Sheets {
  pages = h("div", { className: "pages" });
  thumbs = h("div", { className: "thumbs" });
  leftOut = h("div", { className: "left-out" });
  /** @type {Map<number, Slot>} */
  #slots = new Map();
  /** @type {Set<Element>} */
  #inSight = new Set();
  #layout = "";
  #view;
  #observer;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
    this.#observer = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) {
        this.#inSight[isIntersecting ? "add" : "delete"](target);
        const number = Number(target.getAttribute("data-slot"));
        if (isIntersecting) setTimeout(() => this.resume(number), SETTLE_MS);
      }
    });
    const refit = () => within(this.pages, ".sheet:has(table)").forEach(fitTables);
    addEventListener("resize", refit, { signal: view.signal });
    view.signal.addEventListener("abort", () => {
      this.#observer.disconnect();
      this.#inSight.clear();
    });
  }

  /** @param {number} number */
  #slot(number) {
    let slot = this.#slots.get(number);
    if (slot) return slot;
    const place = h("div", { className: "slot" });
    const thumb = button("", () => this.show(number), { className: "thumb", tabIndex: -1 });
    for (const element of [place, thumb]) {
      element.dataset.slot = String(number);
      this.#observer.observe(element);
    }
    slot = { number, position: 0, place, thumb, text: "", image: "", isStale: true };
    this.#slots.set(number, slot);
    return slot;
  }

  /** Puts the pages in the session's order, with a heading before each of its documents. */
  arrange() {
    const view = this.#view;
    const headings = view.order.map((number) => view.parts.headingOf(number));
    const layout = JSON.stringify([view.info.order, view.info.excluded, headings.map(Boolean)]);
    if (layout === this.#layout) return;
    this.#layout = layout;
    const slots = view.order.map((number, at) => {
      const slot = this.#slot(number);
      slot.isStale ||= slot.position !== at + 1;
      slot.position = at + 1;
      slot.thumb.ariaLabel = `Go to page ${(slot.thumb.dataset.position = String(at + 1))}`;
      slot.thumb.classList.toggle("begins", at > 0 && Boolean(headings[at]));
      return slot;
    });
    const [anchor] = within(this.pages, ".slot").filter((place) => this.#inSight.has(place));
    const top = anchor?.getBoundingClientRect().top;
    setChildren(
      this.pages,
      slots.flatMap(({ place }, at) => (headings[at] ? [headings[at], place] : [place])),
    );
    // Pages and headings that come and go above must not move what the person is looking at.
    if (anchor?.isConnected && top < 0) scrollBy(0, anchor.getBoundingClientRect().top - top);
    setChildren(
      this.thumbs,
      slots.map(({ thumb }) => thumb),
    );
    if (slots.length) slots[0].thumb.tabIndex = 0;
    this.leftOut.replaceChildren(...numbersIn(view.info.excluded).map((n) => this.#excluded(n)));
    for (const element of this.#inSight) this.resume(Number(element.getAttribute("data-slot")));
  }

  /** @param {number} number */
  #excluded(number) {
    const bringBack = () => this.#view.history.make(exclusion(this.#view, number, false));
    const picture = this.#image(this.#slot(number), 240, "", "lazy");
    return h("div", {}, picture, "Left out", button("Bring back", bringBack));
  }

  /**
   * @param {Slot} slot
   * @param {number} edge
   * @param {string} alt
   * @param {"eager" | "lazy"} loading
   */
  #image({ number, image }, edge, alt, loading = "eager") {
    const path = { ...this.#view.path, number };
    const address = url("GET /v1/sessions/{id}/pages/{number}/image", { path, query: { edge } });
    // The gateway ignores `of`, which tells the browser when the image has changed.
    const src = `${address}&of=${encodeURIComponent(image)}`;
    const element = h("img", { loading, src, alt });
    element.onerror = () => (element.hidden = true);
    return element;
  }

  /**
   * Returns whether a page shows something that the server does not have yet, and so must stay.
   * @param {Slot} slot
   */
  #isHeld({ number, place }) {
    const { editor, saving } = this.#view;
    const isAhead = editor.number === number || saving.isChanging(number);
    return isAhead && Boolean(place.querySelector(".sheet"));
  }

  /** @param {Slot} slot */
  async #load(slot) {
    const view = this.#view;
    const { number, position } = slot;
    const html = await call("GET /v1/sessions/{id}/positions/{position}/view", {
      path: { ...view.path, position },
      query: { scan: !(view.info.drop_inputs && view.hasEnded) },
    });
    // The gateway has escaped the page's text.
    const read = h("template", { innerHTML: html }).content.querySelector("section");
    if (read && read.dataset.number !== String(number)) {
      slot.isStale = true;
      return view.refresh();
    }
    const matches = read ? await view.matches.fetch(position) : [];
    // The answer may be older than a change that was made while it was on its way.
    slot.isStale ||= this.#isHeld(slot);
    if (slot.isStale && slot.place.querySelector(".sheet")) return;
    const fresh = read ?? waitingSheet(position, this.#image(slot, 1000, "The scan"), slot.text);
    equip(view, number, fresh);
    view.matches.mark(swap(slot.place, fresh), matches);
  }

  /**
   * Fetches a page again, as soon as it is in sight and nothing holds it.
   * @param {number} number
   */
  reload(number) {
    this.#slot(number).isStale = true;
    this.resume(number);
  }

  /**
   * Fetches what is in sight of a page and out of date.
   * @param {number} number
   */
  resume(number) {
    const slot = this.#slot(number);
    if (this.#inSight.has(slot.thumb) && slot.thumb.dataset.image !== slot.image) {
      slot.thumb.dataset.image = slot.image;
      slot.thumb.replaceChildren(this.#image(slot, 240, ""));
    }
    if (this.#inSight.has(slot.place)) this.#bringUpToDate(slot);
  }

  /** @param {Slot} slot */
  #bringUpToDate(slot) {
    if (slot.loading || !slot.isStale || this.#isHeld(slot)) return slot.loading;
    slot.isStale = false;
    const again = (/** @type {number} */ wait) => {
      slot.loading = undefined;
      setTimeout(() => this.resume(slot.number), wait);
    };
    return (slot.loading = this.#load(slot).then(
      () => again(0),
      (error) => {
        if (!slot.place.querySelector(".sheet"))
          slot.place.replaceChildren(h("p", { className: "none" }, sentence(error)));
        slot.isStale = true;
        again(RETRY_MS);
      },
    ));
  }

  /** @param {Schemas["Page"]} page */
  changed({ number, status, rotation, input }) {
    Object.assign(this.#slot(number), { text: "", image: `${input.sequence},${rotation}` });
    this.flag(number, !["ok", "blank"].includes(status));
    this.reload(number);
  }

  /**
   * @param {number} number
   * @param {boolean} isFlagged
   */
  flag(number, isFlagged) {
    this.#slot(number).thumb.classList.toggle("alarm", isFlagged);
  }

  /** @param {Schemas["TextChange"]} change */
  write({ page, offset, text }) {
    const slot = this.#slot(page);
    slot.text = Array.from(slot.text).slice(0, offset).join("") + text;
    slot.place.querySelector(".live")?.replaceChildren(slot.text);
  }

  /**
   * Scrolls to a page, or to the heading of the document that it begins. Returns its element.
   * @param {number} number
   */
  async show(number, { focus = true } = {}) {
    const slot = this.#slot(number);
    const scroll = () => {
      const before = slot.place.previousElementSibling;
      (before?.matches(".divider") ? before : slot.place).scrollIntoView();
    };
    slot.thumb.scrollIntoView({ block: "nearest", inline: "nearest" });
    scroll();
    await slot.loading;
    await this.#bringUpToDate(slot);
    scroll();
    if (focus) slot.place.querySelector("section")?.focus({ preventScroll: true });
    return slot.place;
  }

  /** @param {number} number */
  placeOf(number) {
    return this.#slot(number).place;
  }

  /** @param {number} number */
  isInView(number) {
    const { top, bottom } = this.placeOf(number).getBoundingClientRect();
    return bottom > SLIVER_PX && top < innerHeight;
  }

  /** The position of the first page in view. */
  get firstInView() {
    return Math.max(this.#view.order.findIndex((number) => this.isInView(number)) + 1, 1);
  }

  /** The number of the page in view that has the focus, or else of the first in view. */
  get current() {
    const focused = Number(closest(document.activeElement, ".slot")?.dataset.slot);
    return focused && this.isInView(focused) ? focused : this.#view.order[this.firstInView - 1];
  }
}
