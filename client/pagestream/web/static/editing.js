// Lets a person change a paragraph or a cell where it stands.

import { randomKey } from "./api.js";
import { TEXTS, closest, spotOf, within } from "./places.js";
import { h } from "./ui.js";

/**
 * @typedef {object} Edit
 * @property {HTMLElement} text
 * @property {import("./drafts.js").Draft} draft
 * @property {Node[]} original
 * @property {Map<HTMLElement, string | null>} marks The doubtful words, as they were.
 */

/**
 * Returns what was typed, without the white space that the server would drop.
 * @param {HTMLElement} text
 */
function typedIn(text) {
  if (text.matches("td")) return text.innerText.replace(/\s+/g, " ").trim();
  return text.closest(".source") ? text.innerText.trimEnd() : text.innerText.trim();
}

/** A click or Enter begins. Enter or leaving saves, and Escape does not. */
export class Editor {
  /** @type {Edit | undefined} */
  #edit;
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
    const { pages } = view.sheets;
    const { signal } = view;
    pages.addEventListener("mousedown", (event) => this.#onPress(event), { signal });
    pages.addEventListener("keydown", (event) => this.#onKey(event), { signal });
    pages.addEventListener("input", () => this.#onInput(), { signal });
    pages.addEventListener("focusout", ({ target }) => {
      // The focus also goes as the screen is taken down, which at sign-out must save nothing.
      if (target === this.#edit?.text) queueMicrotask(() => signal.aborted || this.check());
    });
  }

  /** The number of the page that is being edited. */
  get number() {
    return this.#edit?.draft.number;
  }

  get hasTyped() {
    return this.#edit?.draft.text !== this.#edit?.draft.old;
  }

  /** Saves an edit that has lost the focus. Another window's taking the focus is no end. */
  check() {
    if (this.#edit && document.activeElement !== this.#edit.text) this.#end();
  }

  /**
   * Begins with a doubtful word selected, or else at the end of a paragraph or a cell.
   * @param {HTMLElement} element
   */
  edit(element) {
    const text = /** @type {HTMLElement} */ (closest(element, TEXTS));
    this.#begin(text);
    text.focus();
    getSelection()?.selectAllChildren(element);
    if (element === text) getSelection()?.collapseToEnd();
  }

  /**
   * Puts another reading in the place of a doubtful word.
   * @param {HTMLElement} mark
   * @param {string} word
   */
  replace(mark, word) {
    this.edit(mark);
    mark.replaceWith(word);
    this.#onInput();
    this.#end();
  }

  /** @param {number} number */
  async addParagraph(number) {
    const reading = (await this.#view.sheets.show(number)).querySelector(".reading");
    const text = h("p", { dir: "auto", tabIndex: 0 });
    const block = h("div", { className: "block text" }, text);
    block.dataset.block = String(within(reading, ".block").length + 1);
    reading?.querySelector(".none")?.remove();
    reading?.append(block);
    this.#begin(text, { isNew: true });
    text.focus();
  }

  /** @param {HTMLElement} text */
  #begin(text, { isNew = false } = {}) {
    this.#end();
    const { number, block, cell } = spotOf(text);
    const old = text.textContent ?? "";
    // Drafts are sent again in the order of their ids.
    const id = `${Date.now()}-${randomKey()}`;
    const marks = within(text, "mark");
    this.#edit = {
      text,
      draft: { id, number, place: isNew ? null : [block, cell], old, text: old },
      original: [...text.cloneNode(true).childNodes],
      marks: new Map(marks.map((mark) => [mark, mark.textContent])),
    };
    text.contentEditable = "plaintext-only";
    // A doubtful word would take the focus for itself.
    if (text.contains(document.activeElement)) text.focus();
    for (const mark of marks) mark.removeAttribute("tabindex");
  }

  #onInput() {
    if (!this.#edit) return;
    const { text, draft } = this.#edit;
    draft.text = typedIn(text);
    if (this.hasTyped) this.#view.unsaved.keep(draft);
    else this.#view.unsaved.forget(draft);
    this.#view.describe();
  }

  #end({ discard = false } = {}) {
    if (!this.#edit) return;
    const { text, draft, original, marks } = this.#edit;
    const saves = this.hasTyped && !discard;
    const hadFocus = document.activeElement === text;
    this.#edit = undefined;
    text.removeAttribute("contenteditable");
    if (saves) {
      // Until the page is fetched again, it shows the text as the server will have it.
      if (text.textContent !== draft.text) text.textContent = draft.text;
      for (const mark of within(text, "mark")) {
        if (marks.get(mark) === mark.textContent) mark.tabIndex = -1;
        else mark.replaceWith(...mark.childNodes);
      }
      text.classList.add("unsent");
      this.#view.unsaved.save(draft);
    } else {
      text.replaceChildren(...original);
      if (!draft.place) text.parentElement?.remove();
      this.#view.unsaved.forget(draft);
    }
    if (hadFocus) {
      getSelection()?.removeAllRanges();
      text.focus();
    }
    this.#view.describe();
    this.#view.sheets.resume(draft.number);
  }

  /** @param {MouseEvent} event */
  #onPress({ target, button }) {
    const text = closest(target, TEXTS);
    if (button || !text || text.isContentEditable) return;
    // The first press on a doubtful word only shows its print.
    const mark = closest(target, "mark");
    if (!mark || mark === document.activeElement) this.#begin(text);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (!closest(event.target, TEXTS) || event.isComposing) return;
    const isEnter = event.key === "Enter" && !event.shiftKey;
    if (this.#edit && (isEnter || event.key === "Escape")) this.#end({ discard: !isEnter });
    else if (isEnter) this.edit(/** @type {HTMLElement} */ (event.target));
    else return;
    event.preventDefault();
  }
}
