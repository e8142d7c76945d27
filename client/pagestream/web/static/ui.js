// Builds elements, dialogs and notices. Text is always added as text.

import { access, codeOf } from "./api.js";
import { needsSignIn, sentence } from "./messages.js";

export { sentence };

/** @typedef {Node | string | false | null | undefined} Child */

const NOTICE_MS = 4000;
const UNDO_MS = 20000;
// More would hide too much of a phone's screen.
const MOST_NOTICES = 2;

const notices = /** @type {HTMLElement} */ (document.getElementById("notices"));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * Makes these the children. One that is already in its place is not touched, and keeps the focus.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Shows a message at the foot of the window, and returns what removes it. It replaces any other of
 * its topic. One that does not stay goes by itself, or with the next message.
 * @param {string} message
 * @param {{undo?: () => unknown, isError?: boolean, stays?: boolean, topic?: string}} how
 */
export function notify(message, { undo, isError = false, stays = isError, topic = message } = {}) {
  const notice = h("div", { className: "notice" }, h("span", {}, message));
  const remove = () => notice.remove();
  notice.dataset.topic = topic;
  notice.classList.toggle("error", isError);
  notice.classList.toggle("passing", !stays);
  if (undo) notice.append(button("Undo", () => (remove(), undo())));
  if (isError) notice.append(button("Dismiss", remove));
  dismiss(topic);
  for (const older of notices.querySelectorAll(".passing")) older.remove();
  notices.append(notice);
  while (notices.children.length > MOST_NOTICES) notices.firstElementChild?.remove();
  if (!stays) setTimeout(remove, undo ? UNDO_MS : NOTICE_MS);
  return remove;
}

/**
 * Removes the message about a topic, since its cause has gone.
 * @param {string} topic
 */
export const dismiss = (topic) => noticeOf(topic)?.remove();

/** @param {string} topic */
const noticeOf = (topic) => notices.querySelector(`[data-topic="${CSS.escape(topic)}"]`);

/** Removes the messages and the dialogs, which belong to the screen that is being left. */
export function clearScreen() {
  notices.replaceChildren();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * Runs an action, and shows its error if it has one. That goes when the next button is pressed.
 * @param {() => unknown} action
 */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    // The screen that asks to sign in says it better.
    if (needsSignIn(error)) return;
    const topic = codeOf(error) === "UNREACHABLE" ? "connection" : "failure";
    notify(sentence(error), { isError: true, topic });
  }
}

access.addEventListener("answered", () => {
  const topic = "connection";
  // What failed for want of a connection has still not been done.
  if (noticeOf(topic)?.matches(".error")) notify("The connection is back. Try again.", { topic });
});

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Partial<HTMLButtonElement>} properties
 */
export function button(label, action, properties = {}) {
  const onclick = () => {
    dismiss("failure");
    attempt(action);
  };
  return h("button", { type: "button", onclick, ...properties }, label);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) =>
  `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

/**
 * @param {string} title
 * @param {Child[]} children
 */
function open(title, ...children) {
  const dialog = h("dialog", { ariaLabel: title }, h("h2", { dir: "auto" }, title), ...children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks a question, and returns whether it was answered with `verb`.
 * @param {string} title
 * @param {string} verb
 * @param {Child[]} fields
 * @returns {Promise<boolean>}
 */
export function ask(title, verb, ...fields) {
  const cancel = button("Cancel", () => dialog.close());
  const yes = h(
    "button",
    { className: verb === "Delete" ? "danger" : "primary", value: "yes" },
    verb,
  );
  const buttons = h("div", { className: "buttons" }, cancel, yes);
  const dialog = open(title, h("form", { method: "dialog" }, ...fields, buttons));
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}

/**
 * @param {string} title
 * @param {string} verb
 * @param {string} why
 */
export const confirm = (title, verb, why) => ask(title, verb, h("p", {}, why));

/**
 * Asks for some text. Returns null if the question is cancelled.
 * @param {string} title
 * @param {string} verb
 * @param {string} label
 * @param {Partial<HTMLInputElement>} properties
 */
export async function askFor(title, verb, label, properties = {}) {
  const input = h("input", { required: true, ...properties });
  const answer = ask(title, verb, h("label", {}, label, input));
  input.select();
  return (await answer) ? input.value : null;
}

/**
 * Shows something until it is closed, and returns its dialog.
 * @param {string} title
 * @param {Child[]} children
 */
export function inform(title, ...children) {
  const close = button("Close", () => dialog.close());
  const dialog = open(title, ...children, h("div", { className: "buttons" }, close));
  return dialog;
}

/**
 * Offers a list of actions.
 * @param {string} title
 * @param {([string, () => unknown] | false)[]} items
 */
export function menu(title, items) {
  const choices = items.map((item) => item && button(item[0], () => (dialog.close(), item[1]())));
  const dialog = inform(title, h("div", { className: "menu" }, ...choices));
}

/**
 * Fills the window with a message and what to do about it.
 * @param {string} title
 * @param {string} message
 * @param {Child[]} actions
 */
export const state = (title, message, ...actions) =>
  h("main", { className: "state" }, h("h1", {}, title), h("p", {}, message), ...actions);
