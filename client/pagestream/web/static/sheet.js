// Makes the app's page of the viewer's HTML, and replaces a page without moving the person.

import { pageMenu } from "./actions.js";
import { TEXTS, closest, elementAt, spotOf, within } from "./places.js";
import { allowZooming, fitTables } from "./scans.js";
import { button, h } from "./ui.js";

// What can have the focus, apart from the text.
const CONTROLS = ".sheet, .bar button, .fields :is(button, summary, li)";

/**
 * Builds a page that has no result yet.
 * @param {number} position
 * @param {HTMLElement} scan
 * @param {string} text What the model has written so far.
 */
export const waitingSheet = (position, scan, text) =>
  h(
    "section",
    { className: "sheet waiting", tabIndex: -1 },
    h(
      "div",
      { className: "bar" },
      h("h2", {}, `Page ${position}`),
      h("span", { className: "detail" }, "not read yet"),
    ),
    h("div", { className: "scan" }, h("figure", {}, scan)),
    h("div", { className: "reading live", dir: "auto" }, text),
  );

/**
 * Adds what the review page does not have, and takes out what speaks of commands.
 * @param {import("./document.js").DocumentView} view
 * @param {number} number
 * @param {HTMLElement} sheet
 */
export function equip(view, number, sheet) {
  sheet.querySelector(".number")?.remove();
  sheet.querySelector(".flagged .status")?.replaceChildren("Flagged");
  const ariaLabel = `Change page ${view.positionOf(number)}`;
  sheet
    .querySelector(".bar")
    ?.append(button("Change", () => pageMenu(view, number), { ariaLabel }));
  const texts = within(sheet, TEXTS);
  for (const text of texts) text.tabIndex = 0;
  const verb = matchMedia("(pointer: coarse)").matches ? "Tap" : "Click";
  const hint = h("p", { className: "hint" }, `${verb} any text to correct it.`);
  if (texts.length) sheet.querySelector(".reading")?.prepend(hint);
  const scan = sheet.querySelector("img");
  if (scan) {
    // The page is fetched only when it is in sight.
    scan.loading = "eager";
    // Zooming changes the `src`.
    scan.dataset.source = scan.getAttribute("src") ?? "";
  }
  view.fields.addTo(sheet);
}

/**
 * Returns what gives the focus to the same element of a page, once that has been replaced.
 * @param {HTMLElement} holder
 */
function noteFocus(holder) {
  const focused = document.activeElement;
  if (!(focused instanceof HTMLElement && holder.contains(focused))) return () => {};
  const spot = spotOf(focused);
  const control = within(holder, CONTROLS).indexOf(focused);
  return () => {
    if (focused.isConnected) return;
    const same = closest(focused, TEXTS) ? elementAt(holder, spot) : undefined;
    (same ?? within(holder, CONTROLS)[Math.max(control, 0)])?.focus({ preventScroll: true });
  };
}

/**
 * Gives a page new text and boxes. Its scan stays as it was zoomed, and its tables as scrolled.
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function renew(old, fresh) {
  const scrolled = within(old, "table").map((table) => table.scrollLeft);
  old.id = fresh.id;
  old.classList.toggle("flagged", fresh.matches(".flagged"));
  within(old, "img")[0].setAttribute("alt", fresh.querySelector("img")?.alt ?? "");
  for (const part of [".bar", "svg", ".reading"])
    old.querySelector(part)?.replaceWith(...within(fresh, part));
  for (const [at, table] of within(old, "table").entries()) table.scrollLeft = scrolled[at] ?? 0;
}

/**
 * Shows a page's new HTML with the focus kept, and returns the element that then stands there.
 * @param {HTMLElement} holder
 * @param {HTMLElement} fresh
 */
export function swap(holder, fresh) {
  const restoreFocus = noteFocus(holder);
  const [old] = within(holder, ".sheet");
  const scan = old?.querySelector("img");
  const isSameScan =
    scan?.naturalWidth && scan.dataset.source === fresh.querySelector("img")?.dataset.source;
  const { top, bottom } = holder.getBoundingClientRect();
  if (isSameScan) renew(old, fresh);
  else {
    allowZooming(fresh);
    holder.replaceChildren(fresh);
    holder.querySelector("img")?.dispatchEvent(new Event("load"));
  }
  const sheet = isSameScan ? old : fresh;
  fitTables(sheet);
  // The page is rarely as high as the place that was kept for it, and must not push the next.
  if (top < 0 && !old) scrollBy(0, holder.getBoundingClientRect().bottom - bottom);
  restoreFocus();
  return sheet;
}
