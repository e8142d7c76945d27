// Saves typed text, and lists above the pages whatever is not saved, until it is or is discarded.

import { call, codeOf, numbersIn, randomKey } from "./api.js";
import { correction } from "./changes.js";
import { Drafts } from "./drafts.js";
import { button, h, notify, sentence } from "./ui.js";

/** @import { Draft } from "./drafts.js" */

export class Unsaved {
  element = h("section", { className: "unsaved", ariaLabel: "Text that is not saved" });
  #view;
  #drafts;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
    this.#drafts = new Drafts(view.server.tenant, view.info.session);
    view.signal.addEventListener("abort", async () => {
      await view.saving.settled;
      setTimeout(() => this.#remind());
    });
  }

  get isEmpty() {
    return !this.element.childElementCount;
  }

  /** Takes up what was left when this document was last open. */
  restore() {
    const deleted = numbersIn(this.#view.info.deleted);
    for (const draft of this.#drafts.list()) {
      if (deleted.includes(draft.number)) this.forget(draft);
      else if (draft.key) this.save(draft);
      else this.#list(draft);
    }
  }

  /** @param {Draft} draft */
  keep(draft) {
    try {
      this.#drafts.keep(draft);
    } catch {
      notify("This browser cannot keep a draft, so do not reload before your text is saved.");
    }
  }

  /** @param {Draft} draft */
  forget(draft) {
    this.#drafts.forget(draft);
  }

  /** @param {Draft} draft */
  async save(draft) {
    const { number, place, old, text, key = randomKey() } = draft;
    this.keep({ ...draft, key });
    const name = place ? "correction" : "new paragraph";
    const change = correction(this.#view, number, name, { place, old, new: text });
    try {
      await this.#view.history.make(change, key);
      this.forget(draft);
    } catch (error) {
      const refused = { ...draft, key: undefined, ...(await this.#explain(draft, error)) };
      // The draft stays as it was sent, unless signing out has erased it.
      if (this.#view.signal.aborted) return;
      this.keep(refused);
      this.#list(refused);
    }
  }

  /**
   * Says why a draft was refused, and aims it at the text that now stands in its place.
   * @param {Draft} draft
   * @param {unknown} error
   * @returns {Promise<Partial<Draft>>}
   */
  async #explain({ number, place, old }, error) {
    const page =
      place && codeOf(error) === "TEXT_CHANGED"
        ? await call("GET /v1/sessions/{id}/positions/{position}", {
            path: { ...this.#view.path, position: this.#view.positionOf(number) },
          }).catch(() => null)
        : null;
    if (!place || !page) return { problem: sentence(error) };
    const block = page.blocks[place[0]];
    const now = (block?.rows.length ? block.rows.flat() : [block])[place[1]]?.text;
    if (now === undefined)
      return {
        place: null,
        old: "",
        problem: "Its place is gone, so it would be a new paragraph.",
      };
    if (now === old) return { problem: "The page was being read again." };
    return { old: now, problem: `The text was changed meanwhile, and now says “${now}”.` };
  }

  /** @param {Draft} draft */
  #list(draft) {
    const position = this.#view.positionOf(draft.number);
    const page = position ? `page ${position}` : "a page that is left out";
    const close = () => {
      card.remove();
      this.#view.describe();
    };
    const card = h(
      "div",
      { role: "alert" },
      h("b", {}, `Your text on ${page} is not saved.`),
      h("blockquote", { dir: "auto", tabIndex: 0 }, draft.text || "(no text)"),
      h("small", {}, draft.problem ?? (draft.old && `It would replace “${draft.old}”.`)),
      h(
        "div",
        { className: "buttons" },
        button("Save my text", () => (close(), this.save(draft)), { className: "primary" }),
        button("Discard it", () => (close(), this.forget(draft))),
      ),
    );
    this.element.append(card);
    this.#view.describe();
  }

  #remind() {
    if (!this.#drafts.list().length) return;
    const message = "Some text that you typed is not saved. Open its document again to save it.";
    notify(message, { isError: true });
  }
}
