// Keeps a place and a thumbnail for each page, and fetches only those that are in sight.

import { pageMenu } from "./actions.js";
import { call, numbersIn, url } from "./api.js";
import { download } from "./downloads.js";
import { FIELDS } from "./editing.js";
import { button, count, h, sentence } from "./ui.js";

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
    const layout = JSON.stringify([view.info.order, view.info.excluded, view.parts]);
    if (layout === this.#layout) return;
    this.#layout = layout;
    const parts = new Map(view.parts.map((part) => [part.pages.first, part]));
    const slots = view.order.map((number, at) => {
      const slot = this.#slot(number);
      slot.isStale ||= slot.position !== at + 1;
      slot.position = at + 1;
      slot.thumb.ariaLabel = `Go to page ${(slot.thumb.dataset.position = String(at + 1))}`;
      slot.thumb.classList.toggle("begins", at > 0 && parts.has(at + 1));
      return slot;
    });
    for (const divider of this.pages.querySelectorAll(".divider")) divider.remove();
    place(
      this.pages,
      slots.map((slot) => slot.place),
    );
    place(
      this.thumbs,
      slots.map((slot) => slot.thumb),
    );
    for (const [first, part] of parts) slots[first - 1]?.place.before(this.#divider(part));
    if (slots.length) slots[0].thumb.tabIndex = 0;
    this.leftOut.replaceChildren(...numbersIn(view.info.excluded).map((n) => this.#excluded(n)));
    for (const element of this.#inSight) this.resume(Number(element.getAttribute("data-slot")));
  }

  /** @param {import("./api.js").Part} part */
  #divider(part) {
    const { number, title, pages, doubts } = part;
    const size = count(pages.last - pages.first + 1, "page");
    const get = button("Download", () => download(this.#view, part), {
      ariaLabel: `Download document ${number}`,
    });
    return h(
      "div",
      { className: "divider" },
      h("b", {}, `Document ${number}`),
      h("bdi", {}, title),
      size,
      get,
      ...doubts.map((doubt) => h("small", {}, `Check this split: ${doubt}.`)),
    );
  }

  /** @param {number} number */
  #excluded(number) {
    const undo = () => this.#view.exclude(number, { undo: true });
    const picture = this.#image(this.#slot(number), 240, "");
    return h("div", {}, picture, "Left out", button("Bring back", undo));
  }

  /**
   * @param {Slot} slot
   * @param {number} edge
   * @param {string} alt
   */
  #image({ number, image }, edge, alt) {
    const path = { ...this.#view.path, number };
    const address = url("GET /v1/sessions/{id}/pages/{number}/image", { path, query: { edge } });
    // The gateway ignores `of`, which tells the browser when the image has changed.
    const src = `${address}&of=${encodeURIComponent(image)}`;
    const element = h("img", { loading: "lazy", src, alt });
    element.onerror = () => (element.hidden = true);
    return element;
  }

  /** @param {Slot} slot */
  #waiting(slot) {
    const title = `Page ${slot.position}`;
    return h(
      "section",
      { className: "sheet waiting", tabIndex: -1 },
      h(
        "div",
        { className: "bar" },
        h("h2", {}, title),
        h("span", { className: "number" }, "not read yet"),
      ),
      h(
        "div",
        { className: "scan" },
        h("figure", {}, this.#image(slot, 1000, `The scan of ${title}`)),
      ),
      h("div", { className: "reading live", dir: "auto" }, slot.text),
    );
  }

  /** @param {Slot} slot */
  async #load(slot) {
    const { path, info } = this.#view;
    const query = { scan: !(info.drop_inputs && this.#view.hasEnded) };
    const html = await call("GET /v1/sessions/{id}/positions/{position}/view", {
      path: { ...path, position: slot.position },
      query,
    });
    // The gateway has escaped the page's text.
    const read = h("template", { innerHTML: html }).content.querySelector("section");
    if (read && read.dataset.number !== String(slot.number)) return this.#view.refresh();
    if (slot.place.querySelector("[contenteditable]")) return void (slot.isStale = true);
    const sheet = read ?? this.#waiting(slot);
    const ariaLabel = `Change page ${slot.position}`;
    sheet
      .querySelector(".bar")
      ?.append(button("Change", () => pageMenu(this.#view, slot.number), { ariaLabel }));
    for (const field of sheet.querySelectorAll(FIELDS)) field.setAttribute("tabindex", "0");
    this.#view.fields.addTo(sheet);
    swap(slot.place, sheet);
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
    if (slot.loading || !slot.isStale || slot.place.querySelector("[contenteditable]"))
      return slot.loading;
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
    const slot = this.#slot(number);
    Object.assign(slot, { isStale: true, text: "", image: `${input.sequence},${rotation}` });
    this.flag(number, !["ok", "blank"].includes(status));
    this.resume(number);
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
   * Scrolls to a page and gives it the focus. Returns its element.
   * @param {number} number
   */
  async show(number) {
    const slot = this.#slot(number);
    slot.thumb.scrollIntoView({ block: "nearest", inline: "nearest" });
    slot.place.scrollIntoView();
    await this.#bringUpToDate(slot);
    slot.place.scrollIntoView();
    slot.place.querySelector("section")?.focus({ preventScroll: true });
    return slot.place;
  }

  /** The position of the page that has the focus, or else the one before the first in sight. */
  get position() {
    const seen = [...this.#slots.values()].filter((slot) => this.#inSight.has(slot.place));
    const focused = [...this.#slots.values()].find((slot) =>
      slot.place.contains(document.activeElement),
    );
    return (
      focused?.position ??
      Math.min(...seen.map((slot) => slot.position), this.#view.order.length + 1) - 1
    );
  }
}

/**
 * Makes these the children. One that is already in its place is not touched, and keeps the focus.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 */
function place(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children])
    if (!wanted.has(/** @type {HTMLElement} */ (child))) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Shows a page's new HTML, with its scan and the focus kept.
 * @param {HTMLElement} holder
 * @param {HTMLElement} sheet
 */
function swap(holder, sheet) {
  const stops = () => [...holder.querySelectorAll("section, button, [tabindex='0']")];
  const focused = stops().findLastIndex((stop) => stop.contains(document.activeElement));
  const [old, scan] = [holder.querySelector("img"), sheet.querySelector("img")];
  if (old?.naturalWidth && old.getAttribute("src") === scan?.getAttribute("src")) {
    old.alt = scan.alt;
    scan.replaceWith(old);
  }
  const { top, bottom } = holder.getBoundingClientRect();
  const isScrolledUpTo = top < 0 && !holder.querySelector(".sheet");
  holder.replaceChildren(sheet);
  // The page is rarely as high as the place that was kept for it, and must not push the next.
  if (isScrolledUpTo) scrollBy(0, holder.getBoundingClientRect().bottom - bottom);
  holder.querySelector("img")?.dispatchEvent(new Event("load"));
  /** @type {HTMLElement | undefined} */ (stops()[focused])?.focus({ preventScroll: true });
}
