// Lets a person choose the engine and the languages, by their names.

import { ask, button, h } from "./ui.js";

/** @typedef {{engine?: string, language?: string}} Reading As the routes take them. */

/** @type {Record<string, string>} */
const ENGINES = {
  pipeline: "Standard",
  local: "Vision model",
  sglang: "Vision model on the GPU",
  remote: "Vision model on another server",
};
/** @type {Record<string, string>} What Tesseract adds to a language's code, as a script's code. */
const SCRIPTS = { sim: "Hans", tra: "Hant", cyrl: "Cyrl", latn: "Latn" };
const NAMES = new Intl.DisplayNames("en", { type: "language", languageDisplay: "standard" });

/** @param {string} engine */
export const engineName = (engine) => ENGINES[engine] ?? engine;

/** @param {string} code As in "deu", "chi_sim" or "jpn_vert". */
function languageName(code) {
  const [language, ...variants] = code.split("_");
  if (!/^[a-z]{2,3}$/.test(language)) return code;
  const script = SCRIPTS[variants[0]];
  const name = NAMES.of(script ? `${language}-${script}` : language) ?? code;
  const others = variants.slice(script ? 1 : 0).map((v) => (v === "vert" ? "vertical" : v));
  return [name, ...others].join(", ");
}

/** @param {string} [language] Codes that are joined by "+". */
export const languageNames = (language) =>
  language && language !== "auto"
    ? new Intl.ListFormat("en").format(language.split("+").map(languageName))
    : "Detected on each page";

/**
 * Returns the chosen codes, or null if the question is cancelled.
 * @param {string[]} offered
 * @param {string[]} chosen
 */
async function askForLanguages(offered, chosen) {
  const boxes = offered
    .toSorted((a, b) => languageName(a).localeCompare(languageName(b)))
    .map((value) => h("input", { type: "checkbox", value, checked: chosen.includes(value) }));
  const labels = boxes.map((box) => h("label", {}, box, languageName(box.value)));
  const hint = h("p", {}, "If you choose none, the language of each page is detected.");
  if (!(await ask("Languages", "Done", hint, h("div", { className: "options" }, ...labels))))
    return null;
  return boxes.filter((box) => box.checked).map((box) => box.value);
}

/**
 * Builds the controls for the engine and the languages, each only if there is a choice.
 * @param {import("./api.js").Server} server
 * @param {Reading} initial
 * @param {(reading: Reading) => void} [onChange]
 */
export function readingChooser({ engines, languages }, initial, onChange) {
  let codes = (initial.language ?? "").split("+").filter((code) => languages.includes(code));
  const options = engines.map((name) => new Option(engineName(name), name));
  const engine = h("select", { onchange: () => onChange?.(value()) }, ...options);
  if (initial.engine && engines.includes(initial.engine)) engine.value = initial.engine;
  /** @returns {Reading} */
  const value = () => ({
    engine: engines.length > 1 ? engine.value : undefined,
    language: codes.join("+") || undefined,
  });
  const language = button(languageNames(codes.join("+")), async () => {
    codes = (await askForLanguages(languages, codes)) ?? codes;
    language.textContent = languageNames(codes.join("+"));
    onChange?.(value());
  });
  const element = h(
    "div",
    { className: "choices" },
    engines.length > 1 && h("label", {}, "Engine", engine),
    languages.length > 1 && h("label", {}, "Languages", language),
  );
  return { element, value };
}
