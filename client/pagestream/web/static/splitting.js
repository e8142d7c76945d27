// Asks by which rule a stack is split into documents.

import { split } from "./changes.js";
import { ask, count, h } from "./ui.js";

const RULES = {
  "": "Do not split",
  blank: "At blank sheets",
  barcode: "At barcodes",
  file: "At each file",
  every: "After a number of pages",
};
const SIDES = { "": "Work it out", simplex: "One-sided", duplex: "Two-sided" };

/** @param {import("./document.js").DocumentView} view */
export async function askForRule(view) {
  const { info } = view;
  const [kind, argument = ""] = info.split.split(/:(.*)/);
  const given = (/** @type {string} */ rule) => (rule === kind ? argument : "");
  const options = Object.entries(SIDES).map(([value, label]) => new Option(label, value));
  const sides = h("select", {}, ...options);
  sides.value = given("blank");
  /** @type {Record<string, [string, HTMLInputElement | HTMLSelectElement]>} */
  const details = {
    blank: ["Scanned", sides],
    barcode: ["Only if they begin with", h("input", { value: given("barcode"), maxLength: 100 })],
    every: ["Pages", h("input", { type: "number", min: "1", value: given("every") || "1" })],
  };
  const choices = Object.entries(RULES).map(([value, label]) => {
    const radio = h("input", { type: "radio", name: "rule", value, checked: value === kind });
    radio.required = true;
    const detail = details[value] && h("label", { className: "detail" }, ...details[value]);
    return h("div", { className: "rule" }, h("label", {}, radio, label), detail);
  });
  const mends = info.split_before.length + info.split_joined.length;
  const warning = `This replaces ${count(mends, "change")} made by hand, until you press Undo.`;
  const form = h("div", {}, ...choices, mends > 0 && h("p", {}, warning));
  if (!(await ask("Split into documents", "Apply", form))) return;
  const chosen = /** @type {HTMLInputElement} */ (form.querySelector("[name=rule]:checked")).value;
  const detail = details[chosen]?.[1].value;
  const rule = detail ? `${chosen}:${detail}` : chosen;
  if (rule === info.split && !mends) return;
  const said = rule ? "The pages are split by the new rule." : "The pages are one document.";
  await view.history.make({ ...split(view, "change of rule", "PUT", { rule }), said });
}
