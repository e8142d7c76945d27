// The bar of a document's screen: its name, how far it is read and saved, and its buttons.

import { accountButton } from "./account.js";
import { copy, documentMenu } from "./actions.js";
import { libraryLink } from "./address.js";
import { download } from "./downloads.js";
import { button, confirm, count, h } from "./ui.js";

/** @param {number} seconds */
const about = (seconds) =>
  seconds < 90
    ? count(Math.ceil(seconds / 5) * 5, "second")
    : count(Math.round(seconds / 60), "minute");

export class Toolbar {
  #title = h("h1", { dir: "auto" });
  #progress = h("progress", { ariaLabel: "Pages read" });
  #status = h("span", { className: "progress", role: "status" });
  #saved = h("span", { className: "saved", role: "status" });
  #undone = h("span");
  #undo = button("Undo", () => this.#view.history.undo(), { className: "undo" });
  #flagged = button("", () => this.#view.doubts.nextFlagged(), {
    title: "Next flagged page (F)",
    className: "alarm",
  });
  /** @type {{done: number, at: number} | undefined} When pages were first seen to be read. */
  #start;
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
    this.#undo.append(" ", this.#undone);
    const home = h(
      "a",
      { href: libraryLink(), title: "All documents", onclick: (event) => this.#leave(event) },
      h("img", { src: "/icon.svg", alt: "All documents" }),
    );
    const state = h("div", {}, this.#progress, this.#status, this.#saved);
    const tools = h(
      "div",
      { className: "tools" },
      this.#flagged,
      button("Next doubt", () => view.doubts.nextDoubt(), {
        title: "Next doubtful word (D)",
        className: "doubt",
      }),
      button("Copy", () => copy(view), { ariaLabel: "Copy the Markdown" }),
      button("Download", () => download(view), { className: "primary" }),
    );
    this.element = h(
      "header",
      { className: "toolbar" },
      home,
      h("div", { className: "about" }, this.#title, state),
      this.#undo,
      tools,
      button("More", () => documentMenu(view)),
      accountButton(view.server),
    );
  }

  update() {
    const { name, info } = this.#view;
    this.#title.textContent = this.#title.title = name;
    document.title = `${name} · Pagestream`;
    const flagged = info.pages_flagged;
    Object.assign(this.#flagged, { textContent: `${flagged} flagged`, hidden: !flagged });
    this.#showProgress();
    this.#showSaving();
    this.#showUndo();
  }

  #showProgress() {
    const { info, order, hasEnded } = this.#view;
    const all = order.length;
    const unread = order.filter((number) => number > info.pages_done).length;
    const done = Math.max(all - unread - info.pages_to_reread, 0);
    if (hasEnded) this.#start = undefined;
    else if (done) this.#start ??= { done, at: performance.now() };
    say(this.#status, done < all ? `${done} of ${count(all, "page")} read` : count(all, "page"));
    if (this.#start && done > this.#start.done && done < all) {
      const pace = (performance.now() - this.#start.at) / 1000 / (done - this.#start.done);
      this.#status.append(h("span", {}, `, about ${about(pace * (all - done))} left`));
    }
    Object.assign(this.#progress, { max: all || 1, value: done, hidden: hasEnded || done >= all });
  }

  #showSaving() {
    const { saving, editor, unsaved } = this.#view;
    const isAtRisk = saving.isLate || !unsaved.isEmpty;
    this.#saved.classList.toggle("at-risk", isAtRisk);
    if (isAtRisk || editor.hasTyped) say(this.#saved, "Not saved yet");
    else if (saving.isBusy) say(this.#saved, "Saving…");
    else say(this.#saved, saving.hasSaved ? "Saved" : "");
  }

  #showUndo() {
    const { last } = this.#view.history;
    const position = last?.page && this.#view.positionOf(last.page);
    this.#undone.textContent = last?.name ?? "";
    this.#undo.disabled = !last;
    this.#undo.title = last
      ? `Undo the ${last.name}${position ? ` on page ${position}` : ""} (Ctrl+Z)`
      : "There is nothing to undo";
  }

  /** @param {MouseEvent} event */
  async #leave(event) {
    if (!this.#view.saving.isLate) return;
    event.preventDefault();
    const why = "Text that you typed is kept in this browser, and any other change may be lost.";
    if (await confirm("Leave before your changes are saved?", "Leave", why))
      location.hash = libraryLink();
  }
}

/**
 * A screen reader reads a status out each time that it is set.
 * @param {HTMLElement} status
 * @param {string} text
 */
function say(status, text) {
  if (status.textContent !== text) status.textContent = text;
}
