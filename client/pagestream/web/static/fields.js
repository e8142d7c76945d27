// Shows a document's fields beside its first page. Pointing at one shows its print.

import { call, codeOf } from "./api.js";
import { fieldCorrection } from "./changes.js";
import { outline, reveal } from "./scans.js";
import { askFor, button, h, sentence } from "./ui.js";

/**
 * @import { Schemas } from "./routes.js"
 * @typedef {Schemas["DocumentFields"]} Found
 * @typedef {Schemas["Field"]} Field
 */

/** @type {Record<string, string>} */
const LABELS = {
  vendor: "Vendor",
  date: "Date",
  number: "Number",
  total: "Total",
  currency: "Currency",
  tax: "Tax",
  due_date: "Due date",
};
/** @type {Record<string, string>} */
const SOURCES = { "e-invoice": "from the e-invoice", correction: "corrected", sum: "a sum" };
/** @type {Record<string, string>} */
const KINDS = {
  invoice: "Invoice",
  credit_note: "Credit note",
  receipt: "Receipt",
  letter: "Letter",
};
// Finding them reads every page, so it waits for a lull, or in a long session for its end.
const LULL_MS = 1000;
const MOST_WHILE_READING = 100;

/** @param {Schemas["Value"]} field */
function shown({ value, type }) {
  const isCents = type === "amount" && typeof value === "number" && +value.toFixed(2) === value;
  return isCents ? value.toFixed(2) : String(value ?? "");
}

export class Fields {
  /** @type {Map<number, Found>} By the number of each document's first page. */
  #found = new Map();
  #asked = "";
  /** @type {Promise<void> | undefined} Resolves when the latest answer is shown. */
  fetched;
  /** Whether a value is being typed. */
  hasTyped = false;
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
  }

  /**
   * Returns each document's fields, by the number of its first page.
   * @param {AbortSignal} [signal]
   */
  async fetch(signal) {
    const details = { path: this.#view.path, query: { partial: true }, signal };
    const { documents } = await call("GET /v1/sessions/{id}/fields", details);
    return new Map(documents.map((found) => [found.files[0]?.numbers.first, found]));
  }

  /** Fetches them again, if the session has changed. */
  update() {
    const { info, hasEnded } = this.#view;
    const { last_event_id, split, split_before, split_joined } = info;
    const state = JSON.stringify([last_event_id, split, split_before, split_joined]);
    if (state === this.#asked || !info.pages_done) return;
    if (!hasEnded && !info.idle && info.pages_done > MOST_WHILE_READING) return;
    const waits = !hasEnded || (Boolean(this.#asked) && info.pages_done > MOST_WHILE_READING);
    this.#asked = state;
    this.fetched = this.#show(state, waits);
  }

  /**
   * @param {string} state
   * @param {boolean} waits
   */
  async #show(state, waits) {
    if (waits) await new Promise((resolve) => setTimeout(resolve, LULL_MS));
    if (state !== this.#asked || this.#view.signal.aborted) return;
    // The view reports an outage itself, and asks again after it.
    const found = await this.fetch().catch(() => null);
    if (state !== this.#asked) return;
    if (!found) return void (this.#asked = "");
    this.#found = found;
    for (const sheet of this.#view.sheets.pages.querySelectorAll(".sheet")) this.addTo(sheet);
  }

  /**
   * Gives a page its document's fields, if it is the first.
   * @param {Element} sheet
   */
  addTo(sheet) {
    const number = Number(sheet.getAttribute("data-number"));
    const [found, old] = [this.#found.get(number), sheet.querySelector(".fields")];
    const content = JSON.stringify([found?.fields, found?.checks]);
    if (old?.getAttribute("data-content") === content) return;
    const focused = old?.querySelector(":focus")?.getAttribute("data-field");
    old?.remove();
    // A name alone is no reason to put a form above the text.
    const hasAny = ["date", "number", "total"].some((name) => found?.fields[name].value !== null);
    if (!found?.kind || !hasAny) return;
    const panel = this.#panel(found, number);
    panel.dataset.content = content;
    sheet.querySelector(".reading")?.prepend(panel);
    /** @type {HTMLElement | null} */ (panel.querySelector(`[data-field="${focused}"]`))?.focus();
  }

  /**
   * @param {Found} found
   * @param {number} number
   */
  #panel({ kind, fields, checks, notes }, number) {
    const rows = Object.entries(LABELS).flatMap(([name, label]) => {
      const field = fields[name];
      const value = button(shown(field) || "none found", () => this.#correct(number, name, field), {
        className: field.doubtful ? "unsure" : field.value === null ? "absent" : "",
        ariaLabel: `${label}: ${shown(field) || "none found"}. Correct it`,
      });
      value.dataset.field = name;
      const note = field.doubtful ? sentence(field.doubt) : SOURCES[field.source ?? ""];
      const row = h("dd", {}, value, note && h("small", {}, note));
      return [h("dt", {}, label), this.#pointing(row, field)];
    });
    const failed = checks.filter((check) => !check.passed && !check.fields.some((f) => LABELS[f]));
    return h(
      "aside",
      { className: "fields", ariaLabel: "Fields" },
      h("b", {}, KINDS[kind] ?? "Fields"),
      h("dl", {}, ...rows),
      this.#items(fields.items),
      ...[...failed.map((check) => check.detail), ...notes].map((said) =>
        h("p", { className: "unsure" }, sentence(said)),
      ),
    );
  }

  /** @param {Field} items */
  #items({ value, parts }) {
    if (!Array.isArray(value)) return null;
    const rows = value.map((_, at) => {
      const [description, amount] = [parts[`${at}/description`], parts[`${at}/amount`]];
      const name = h("bdi", {}, description && shown(description));
      const row = h("li", { tabIndex: 0 }, name, amount && shown(amount));
      return amount ? this.#pointing(row, amount) : row;
    });
    return h("details", {}, h("summary", {}, `Items (${value.length})`), h("ol", {}, ...rows));
  }

  /**
   * Has an element show a value's print while it is pointed at or has the focus.
   * @param {HTMLElement} element
   * @param {Schemas["Value"]} value
   */
  #pointing(element, { page, box }) {
    if (!page || !box) return element;
    const mark = outline(box, "print");
    const show = () => {
      const place = this.#view.sheets.placeOf(page);
      for (const other of document.querySelectorAll(".print")) other.remove();
      place.querySelector("figure")?.append(mark);
      reveal(place, box);
    };
    element.addEventListener("mouseenter", show);
    element.addEventListener("focusin", show);
    for (const kind of ["mouseleave", "focusout"])
      element.addEventListener(kind, () => mark.remove());
    const position = this.#view.positionOf(page);
    if (!this.#found.has(page) && element.tagName === "DD") {
      const goThere = () => this.#view.sheets.show(page).then(show);
      element.append(button(`page ${position}`, goThere, { className: "elsewhere" }));
    }
    return element;
  }

  /**
   * @param {number} number
   * @param {string} name
   * @param {Field} field
   */
  async #correct(number, name, field) {
    let label = field.text ? `${LABELS[name]}, printed as ${field.text}` : LABELS[name];
    const type = field.type === "date" ? "date" : "text";
    // A value that is refused is offered again, with the reason.
    for (let value = shown(field); ;) {
      const input = { value, required: false, type, oninput: () => (this.hasTyped = true) };
      const typed = await askFor("Correct the field", "Save", label, input);
      this.hasTyped = false;
      if (typed === null) return;
      try {
        return await this.#view.history.make(fieldCorrection(this.#view, number, name, typed));
      } catch (error) {
        if (codeOf(error) !== "INVALID_REQUEST") throw error;
        label = sentence(error);
        value = typed;
      }
    }
  }
}
