// Shows the print of the doubtful word that has the focus, enlarged, beside that word.

import { TEXTS, closest } from "./places.js";
import { outline, reveal, sharpen } from "./scans.js";
import { button, h } from "./ui.js";

/** @import { Box } from "./scans.js" */

// The word is drawn this high, unless the loupe would then be wider than it may be.
const WORD_PX = 36;
const WIDEST_PX = 420;
// How much of the print around it is shown, in heights of the word.
const BESIDE = 1.5;
const ABOVE = 0.5;
const GAP_PX = 8;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLImageElement} scan
 * @param {Box} box
 * @param {number} widest
 */
function draw(canvas, scan, [left, top, right, bottom], widest) {
  const { naturalWidth, naturalHeight } = scan;
  const width = (right - left) * naturalWidth;
  const height = Math.max((bottom - top) * naturalHeight, 1);
  const [dx, dy] = [BESIDE * height, ABOVE * height];
  const scale = Math.min(WORD_PX / height, widest / (width + 2 * dx));
  const pixels = scale * devicePixelRatio;
  canvas.width = (width + 2 * dx) * pixels;
  canvas.height = (height + 2 * dy) * pixels;
  canvas.style.width = `${canvas.width / devicePixelRatio}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(pixels, pixels);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(scan, dx - left * naturalWidth, dy - top * naturalHeight);
  // A line under the word says which one it is, and covers none of its print.
  pen.fillStyle = "#e8a400";
  pen.fillRect(dx, height + 1.4 * dy, width, 3 / scale);
}

/**
 * @param {string} label
 * @param {string} key
 * @param {() => unknown} action
 */
function keyed(label, key, action) {
  const element = button(label, action, { tabIndex: -1, ariaKeyShortcuts: key });
  element.append(h("kbd", { ariaHidden: "true" }, key));
  return element;
}

export class Loupe {
  #canvas = h("canvas", { role: "img", ariaLabel: "The word as it is printed" });
  #other = button("", () => this.#useOtherReading(), { tabIndex: -1, className: "other" });
  #buttons = h("div", { className: "buttons" });
  #element = h("div", { className: "loupe" }, this.#canvas, this.#buttons);
  #onMove = new ResizeObserver(() => this.#place());
  /** @type {{mark: HTMLElement, text: HTMLElement, box?: Box, print?: HTMLElement} | undefined} */
  #shown;
  #view;

  /** @param {import("./document.js").DocumentView} view */
  constructor(view) {
    this.#view = view;
    this.#buttons.append(
      keyed("Confirm", "C", () => view.doubts.confirm()),
      keyed("Correct", "Enter", () => this.#shown && view.editor.edit(this.#shown.mark)),
      keyed("Skip", "D", () => view.doubts.nextDoubt()),
      this.#other,
    );
    // The word keeps the focus.
    this.#element.onmousedown = (event) => event.preventDefault();
    const { pages } = view.sheets;
    pages.addEventListener("focusin", () => this.update());
    // By then the focus has arrived, or a page that was fetched again has been given it back.
    pages.addEventListener("focusout", () => setTimeout(() => this.update()));
    pages.addEventListener("load", () => this.#draw(), true);
  }

  /** Follows the focus. The print stays while its word is being corrected. */
  update() {
    const focused = document.activeElement;
    const mark = closest(focused, "mark");
    const isEdited = this.#shown?.text === focused && this.#shown?.text.isContentEditable;
    this.#buttons.hidden = !mark;
    if (mark && mark !== this.#shown?.mark) this.#show(mark);
    else if (!mark && !(isEdited && this.#shown?.box)) this.#hide();
  }

  /** Takes what the second reader made of the word, if it disagreed. */
  #useOtherReading() {
    const mark = closest(document.activeElement, "mark");
    if (!mark?.dataset.other) return;
    this.#view.editor.replace(mark, mark.dataset.other);
    return this.#view.doubts.nextDoubt();
  }

  /** @param {HTMLElement} mark */
  #show(mark) {
    const slot = /** @type {HTMLElement} */ (closest(mark, ".slot"));
    const text = /** @type {HTMLElement} */ (closest(mark, TEXTS));
    const box = /** @type {Box | undefined} */ (mark.dataset.box?.split(" ").map(Number));
    this.#shown?.print?.remove();
    this.#shown = { mark, text, box, print: box && outline(box, "print") };
    this.#other.hidden = !mark.dataset.other;
    this.#other.textContent = `Use “${mark.dataset.other}”`;
    // Moving it within a page would lose a click that is under way.
    if (this.#element.parentElement !== slot) slot.append(this.#element);
    this.#onMove.disconnect();
    this.#onMove.observe(closest(mark, ".reading") ?? slot);
    if (box && this.#shown.print) {
      slot.querySelector("figure")?.append(this.#shown.print);
      reveal(slot, box);
      sharpen(slot);
    }
    this.#draw();
  }

  #hide() {
    this.#shown?.print?.remove();
    this.#shown = undefined;
    this.#onMove.disconnect();
    this.#element.remove();
  }

  #draw() {
    const slot = this.#element.parentElement;
    const scan = slot?.querySelector("img");
    const box = this.#shown?.box;
    this.#canvas.hidden = !(box && scan?.naturalWidth);
    if (slot && box && scan?.naturalWidth)
      draw(this.#canvas, scan, box, Math.min(WIDEST_PX, slot.clientWidth - 4 * GAP_PX));
    this.#place();
  }

  #place() {
    const slot = this.#element.parentElement?.getBoundingClientRect();
    if (!slot || !this.#shown?.mark.isConnected) return;
    const word = this.#shown.mark.getBoundingClientRect();
    const { offsetWidth, style } = this.#element;
    const centred = word.left + word.width / 2 - offsetWidth / 2 - slot.left;
    style.left = `${Math.max(0, Math.min(centred, slot.width - offsetWidth))}px`;
    style.top = `${word.bottom - slot.top + GAP_PX}px`;
  }
}
