// Lets a person change a paragraph or a cell where it stands.

import { codeOf } from "./api.js";
import { attempt, confirm, notify, sentence } from "./ui.js";

export const FIELDS = ".block > :not(table), .block td";

/** @param {EventTarget | null} target */
const fieldOf = (target) =>
  target instanceof Element ? /** @type {HTMLElement | null} */ (target.closest(FIELDS)) : null;

/**
 * @param {import("./document.js").DocumentView} view
 * @param {HTMLElement} field
 */
function edit(view, field) {
  const block = /** @type {HTMLElement} */ (field.closest(".block"));
  const number = Number(block.closest(".sheet")?.getAttribute("data-number"));
  /** @type {[number, number]} */
  const place = [
    Number(block.dataset.block) - 1,
    [...block.querySelectorAll(FIELDS)].indexOf(field),
  ];
  const [old, nodes] = [field.textContent ?? "", [...field.cloneNode(true).childNodes]];
  const editing = new AbortController();
  /**
   * Returns the text as the server has tidied it.
   * @param {string} from
   * @param {string} to
   * @returns {Promise<string>}
   */
  const correct = async (from, to) => {
    const page = await view.correct(number, { old: from, new: to, place });
    const { text, rows } = page.blocks[place[0]];
    return rows.length ? rows.flat()[place[1]].text : text;
  };

  /** @param {string} text */
  async function save(text) {
    if (!text.trim() && !(await confirm("Delete this text?", "Delete", old)))
      return field.replaceChildren(...nodes);
    try {
      const stored = await correct(old, text);
      notify("The correction is saved.", { undo: () => correct(stored, old) });
    } catch (error) {
      if (codeOf(error) === "TEXT_CHANGED") await view.refresh();
      field.replaceChildren(...nodes);
      // What was typed stays in view, so that it can be copied.
      notify(`${sentence(error)} This was not saved: ${text}`, { isError: true });
    }
  }

  function end() {
    editing.abort();
    const [hadFocus, text] = [
      document.activeElement === field,
      field.innerText.replace(/\n+$/, ""),
    ];
    field.removeAttribute("contenteditable");
    if (hadFocus) field.focus();
    if (field.textContent !== old) attempt(() => save(text));
    view.sheets.resume(number);
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.key === "Escape") field.replaceChildren(...nodes);
    else if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    end();
  }

  field.contentEditable = "plaintext-only";
  field.addEventListener("keydown", onKey, { signal: editing.signal });
  // Another window's taking the focus is no end.
  field.addEventListener("blur", () => document.activeElement !== field && end(), {
    signal: editing.signal,
  });
}

/**
 * A click or Enter begins. Enter or leaving saves, and Escape does not.
 * @param {import("./document.js").DocumentView} view
 * @param {HTMLElement} pages
 */
export function allowEditing(view, pages) {
  pages.addEventListener("mousedown", ({ target }) => {
    const field = fieldOf(target);
    if (!field || field.isContentEditable) return;
    edit(view, field);
    // A doubtful word would take the focus for itself.
    for (const mark of field.querySelectorAll("mark")) mark.removeAttribute("tabindex");
  });
  pages.addEventListener("keydown", (event) => {
    const field = fieldOf(event.target);
    if (event.key !== "Enter" || !field || field.isContentEditable) return;
    event.preventDefault();
    edit(view, field);
    field.focus();
    getSelection()?.selectAllChildren(/** @type {Node} */ (event.target));
    if (event.target === field) getSelection()?.collapseToEnd();
  });
}
