// Zooms a page's scan, points at its print, and makes room beside it for a wide table.

import { TEXTS, closest, within } from "./places.js";
import { button, h } from "./ui.js";

/** @typedef {[left: number, top: number, right: number, bottom: number]} Box From 0 to 1. */

const STEP = 1.5;
const CLOSEST = 8;
// A wheel's notch is about 100, which then zooms by half a step.
const WHEEL_PER_STEP = 200;
// The largest image that the gateway draws.
const SHARPEST_EDGE = "2400";
// A table's 12 px are still legible at this share.
const SMALLEST_TABLE = 0.8;
// Here the scan is above its text in any case, and a wide table scrolls sideways.
const NARROW = matchMedia("(max-width: 50rem)");

/** @param {Element} sheet */
const paneOf = (sheet) => within(sheet, ".pane").at(0);

/** @param {DOMRect} rect */
const middleOf = ({ x, y, width, height }) => ({ x: x + width / 2, y: y + height / 2 });

/**
 * Returns an element that covers a box, once it is added to a scan's figure.
 * @param {Box} box
 * @param {string} className
 */
export function outline([left, top, right, bottom], className) {
  const element = h("div", { className });
  const shares = { left, top, width: right - left, height: bottom - top };
  for (const [name, share] of Object.entries(shares))
    element.style.setProperty(name, `${100 * share}%`);
  return element;
}

/**
 * Returns the box of an element's block, if it has one.
 * @param {Element} element
 * @returns {Box | undefined}
 */
export function blockBox(element) {
  const number = closest(element, ".block")?.dataset.block;
  const rect = closest(element, ".sheet")?.querySelector(`rect[data-block="${number}"]`);
  if (!rect) return;
  const share = (/** @type {string} */ name) => parseFloat(rect.getAttribute(name) ?? "") / 100;
  return [share("x"), share("y"), share("x") + share("width"), share("y") + share("height")];
}

/**
 * Replaces a scan with its largest image, once that has come.
 * @param {Element} sheet
 */
export function sharpen(sheet) {
  const scan = sheet.querySelector("img");
  if (!scan || scan.dataset.isSharp) return;
  scan.dataset.isSharp = "true";
  const address = new URL(scan.src);
  address.searchParams.set("edge", SHARPEST_EDGE);
  const sharp = /** @type {HTMLImageElement} */ (scan.cloneNode());
  Object.assign(sharp, { loading: "eager", src: address.href });
  const swap = () => {
    scan.replaceWith(sharp);
    sharp.dispatchEvent(new Event("load"));
  };
  sharp.decode().then(swap, () => delete scan.dataset.isSharp);
}

/**
 * Puts a scan in a frame of its own, which scrolls and stays in sight beside or above its text.
 * @param {Element} sheet
 */
export function frame(sheet, isFramed = true) {
  const pane = paneOf(sheet);
  closest(pane ?? null, ".sheet")?.classList.toggle("framed", isFramed);
  if (isFramed) pane?.setAttribute("tabindex", "0");
  else pane?.removeAttribute("tabindex");
}

/**
 * Scrolls a framed scan so that a box is in the middle.
 * @param {Element} sheet
 * @param {Box} box
 */
export function reveal(sheet, [left, top, right, bottom]) {
  const pane = paneOf(sheet);
  pane?.scrollTo(
    ((left + right) / 2) * pane.scrollWidth - pane.clientWidth / 2,
    ((top + bottom) / 2) * pane.scrollHeight - pane.clientHeight / 2,
  );
}

/**
 * Scrolls a framed scan to a paragraph or a cell. A cell has no box, so its place is estimated.
 * @param {HTMLElement} text
 */
function follow(text) {
  const [box, sheet] = [blockBox(text), closest(text, ".sheet")];
  if (!box || !sheet) return;
  const [left, top, right, bottom] = box;
  const own = middleOf(text.getBoundingClientRect());
  const whole = (text.closest("tbody") ?? text).getBoundingClientRect();
  const x = left + ((right - left) * (own.x - whole.x)) / whole.width;
  const y = top + ((bottom - top) * (own.y - whole.y)) / whole.height;
  reveal(sheet, [x, y, x, y]);
}

/**
 * @param {Element} sheet
 * @param {number} steps To zoom in by, or below 0 out.
 * @param {{x: number, y: number}} [point] Of the window, which stays where it is.
 */
export function zoom(sheet, steps, point) {
  const [pane, figure] = [paneOf(sheet), sheet.querySelector("figure")];
  if (!pane || !figure) return;
  const old = Number(figure.style.getPropertyValue("--zoom") || 1);
  const level = Math.min(Math.max(old * STEP ** steps, 1), CLOSEST);
  const before = figure.getBoundingClientRect();
  frame(sheet, level > 1 || Boolean(pane.closest(".wide")));
  figure.style.setProperty("--zoom", String(level));
  const [frameBox, after] = [pane.getBoundingClientRect(), figure.getBoundingClientRect()];
  const { x, y } = point ?? middleOf(frameBox);
  const growth = level / old;
  pane.scrollBy(after.x + (x - before.x) * growth - x, after.y + (y - before.y) * growth - y);
  // The print of the word that is being checked stays in the frame.
  const print = point ? undefined : sheet.querySelector(".print")?.getBoundingClientRect();
  if (print) pane.scrollBy(middleOf(print).x - x, middleOf(print).y - y);
  within(sheet, ".zoom .level")[0].textContent = `${Math.round(100 * level)}%`;
  if (level > 1) sharpen(sheet);
}

/** @param {HTMLElement} pane */
function allowDragging(pane) {
  pane.ondragstart = (event) => event.preventDefault();
  pane.onpointermove = ({ pointerType, buttons, movementX, movementY }) => {
    if (pointerType === "mouse" && buttons === 1) pane.scrollBy(-movementX, -movementY);
  };
}

/**
 * Gives a page's scan its buttons. Ctrl with the wheel zooms too, as does a touchpad's pinch.
 * @param {HTMLElement} sheet
 */
export function allowZooming(sheet) {
  const figure = sheet.querySelector("figure");
  if (!figure) return;
  const controls = h(
    "div",
    { className: "zoom" },
    button("−", () => zoom(sheet, -1), { ariaLabel: "Zoom out", title: "Zoom out (−)" }),
    button("100%", () => zoom(sheet, -Infinity), { className: "level", title: "Fit the width" }),
    button("+", () => zoom(sheet, 1), { ariaLabel: "Zoom in", title: "Zoom in (+)" }),
  );
  const pane = h("div", { className: "pane" });
  figure.replaceWith(controls, pane);
  pane.append(figure);
  allowDragging(pane);
  pane.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(sheet, -event.deltaY / WHEEL_PER_STEP, event);
  });
  sheet.addEventListener("focusin", ({ target }) => {
    // A doubtful word that is being corrected has shown its own print.
    if (target instanceof HTMLElement && target.matches(TEXTS) && !sheet.querySelector(".print"))
      follow(target);
  });
}

/**
 * Sees to it that no column of a page's tables is cut off. A table's print shrinks. If that is not
 * enough, the scan moves above the text, and last the table's words may break.
 * @param {HTMLElement} sheet
 */
export function fitTables(sheet) {
  if (NARROW.matches) return;
  const isCut = (/** @type {HTMLElement} */ table) => table.scrollWidth > table.clientWidth;
  const tables = within(sheet, "table");
  // Borders do not shrink with the rest.
  const shareThatFits = (/** @type {HTMLElement} */ table) =>
    (0.97 * table.clientWidth) / table.scrollWidth;
  const first = tables.find((table) => shareThatFits(table) < SMALLEST_TABLE);
  if (first && !sheet.matches(".wide")) {
    sheet.classList.add("wide");
    frame(sheet);
    const box = blockBox(first);
    if (box) reveal(sheet, [box[0], box[1], box[2], box[1]]);
  }
  for (const table of tables.filter(isCut)) {
    table.style.zoom = String(Math.max(shareThatFits(table), SMALLEST_TABLE));
    table.classList.toggle("tight", isCut(table));
  }
}
