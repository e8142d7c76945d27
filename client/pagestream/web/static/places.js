// Translates between a page's elements and the server's places: a block, a cell and an offset.

/**
 * @typedef {object} Spot Somewhere in a page's text.
 * @property {number} number The page's.
 * @property {number} block From 0, or -1 for the page as a whole.
 * @property {number} cell From 0, and 0 in a paragraph.
 * @property {number} offset Of a doubtful word in its paragraph or cell, or else -1.
 */

/** Selects what can be edited: a paragraph, a heading or a cell. */
export const TEXTS = ".block > :not(table), .block td";

/**
 * @param {EventTarget | null} target
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export const closest = (target, selector) =>
  target instanceof Element ? target.closest(selector) : null;

/**
 * @param {ParentNode | null | undefined} parent
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
export const within = (parent, selector) =>
  parent ? Array.from(parent.querySelectorAll(selector)) : [];

/**
 * Counts code points, as the server's offsets do.
 * @param {string | null} text
 */
export const lengthOf = (text) => Array.from(text ?? "").length;

/**
 * @param {HTMLElement} text
 * @param {HTMLElement} mark
 */
function offsetIn(text, mark) {
  const before = new Range();
  before.setStart(text, 0);
  before.setEndBefore(mark);
  return lengthOf(before.toString());
}

/**
 * @param {HTMLElement} element In a page.
 * @returns {Spot}
 */
export function spotOf(element) {
  const number = Number(closest(element, ".slot")?.dataset.slot);
  const block = closest(element, ".block");
  const text = closest(element, TEXTS);
  if (!block || !text) return { number, block: -1, cell: 0, offset: -1 };
  return {
    number,
    block: Number(block.dataset.block) - 1,
    cell: within(block, TEXTS).indexOf(text),
    offset: element.matches("mark") ? offsetIn(text, element) : -1,
  };
}

/**
 * Returns whether a spot comes later on its page than another.
 * @param {Spot} spot
 * @param {Spot} other
 */
export const follows = (spot, other) =>
  (spot.block - other.block || spot.cell - other.cell || spot.offset - other.offset) > 0;

/**
 * @param {Element} sheet
 * @param {{block: number, cell: number}} place
 * @returns {HTMLElement | undefined}
 */
export const textAt = (sheet, { block, cell }) =>
  within(sheet.querySelector(`.block[data-block="${block + 1}"]`), TEXTS)[cell];

/**
 * Returns the doubtful word at a spot, or else its paragraph or cell.
 * @param {Element} sheet
 * @param {Spot} spot
 */
export function elementAt(sheet, spot) {
  const text = textAt(sheet, spot);
  return within(text, "mark").find((mark) => spotOf(mark).offset === spot.offset) ?? text;
}

/**
 * Returns a word's offset in its whole block, where a tab or a new line follows each cell.
 * @param {HTMLElement} mark
 */
export function offsetInBlock(mark) {
  let { offset } = spotOf(mark);
  for (const row of within(closest(mark, ".block"), "tr")) {
    for (const cell of row.children) {
      if (cell.contains(mark)) return offset;
      offset += lengthOf(cell.textContent) + 1;
    }
    if (!row.children.length) offset += 1;
  }
  return offset;
}

/**
 * Returns the range of some characters of a paragraph or a cell, which marks may divide.
 * @param {HTMLElement} text
 * @param {number} offset
 * @param {number} length
 */
export function rangeIn(text, offset, length) {
  const characters = Array.from(text.textContent ?? "");
  const units = (/** @type {number} */ count) => characters.slice(0, count).join("").length;
  const [start, end] = [units(offset), units(offset + length)];
  const range = new Range();
  const nodes = document.createTreeWalker(text, NodeFilter.SHOW_TEXT);
  for (let passed = 0; nodes.nextNode();) {
    const node = /** @type {Text} */ (nodes.currentNode);
    if (passed <= start && start < passed + node.length) range.setStart(node, start - passed);
    if (passed < end && end <= passed + node.length) range.setEnd(node, end - passed);
    passed += node.length;
  }
  return range;
}
