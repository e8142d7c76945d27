// Builds elements, dialogs and notices. Text is always added as text.

/** @typedef {Node | string | false | null | undefined} Child */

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
 * Shows a message at the foot of the window, and returns what removes it.
 * @param {string} message
 * @param {{undo?: () => unknown, isError?: boolean, stays?: boolean, topic?: string}} how
 */
export function notify(message, { undo, isError = false, stays = isError, topic = message } = {}) {
  dismiss(topic);
  const notice = h(
    "div",
    { className: isError ? "notice error" : "notice" },
    h("span", {}, message),
  );
  const remove = () => notice.remove();
  notice.dataset.topic = topic;
  if (undo) notice.append(button("Undo", () => (remove(), undo())));
  if (isError) notice.append(button("Dismiss", remove));
  for (const older of document.querySelectorAll(".notice.passing")) older.remove();
  notice.classList.toggle("passing", !stays);
  document.getElementById("notices")?.append(notice);
  if (!stays) setTimeout(remove, undo ? 20000 : 4000);
  return remove;
}

/**
 * Removes the message about a topic, since its cause has gone.
 * @param {string} topic
 */
export const dismiss = (topic) =>
  document.querySelector(`.notice[data-topic="${CSS.escape(topic)}"]`)?.remove();

/** @param {unknown} error */
export function sentence(error) {
  const message = error instanceof Error ? error.message : String(error);
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
}

/**
 * Runs an action, and shows its error if it has one.
 * @param {() => unknown} action
 */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    notify(sentence(error), { isError: true });
  }
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Partial<HTMLButtonElement>} properties
 */
export const button = (label, action, properties = {}) =>
  h("button", { type: "button", onclick: () => attempt(action), ...properties }, label);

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
  const dialog = h("dialog", { ariaLabel: title }, h("h2", {}, title), ...children);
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
  const yes = h("button", { className: "primary", value: "yes" }, verb);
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
 * Offers a list of actions. Each is a label with a function, or with the URL of a download.
 * @param {string} title
 * @param {([string, (() => unknown) | string] | false)[]} items
 */
export function menu(title, items) {
  const choices = items.map((item) => {
    if (!item) return null;
    const [label, action] = item;
    if (typeof action !== "string") return button(label, () => (dialog.close(), action()));
    return h("a", { href: action, download: "", onclick: () => dialog.close() }, label);
  });
  const close = h(
    "div",
    { className: "buttons" },
    button("Close", () => dialog.close()),
  );
  const dialog = open(title, h("div", { className: "menu" }, ...choices), close);
}

/**
 * Fills the window with a message and what to do about it.
 * @param {string} title
 * @param {string} message
 * @param {Child[]} actions
 */
export const state = (title, message, ...actions) =>
  h("main", { className: "state" }, h("h1", {}, title), h("p", {}, message), ...actions);
