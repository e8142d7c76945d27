// Shows the screen that the address names, so that a reload comes back to it.

import { onSignInOrOut, signInScreen } from "./account.js";
import { currentAddress, libraryLink } from "./address.js";
import { access, actAs, call, codeOf } from "./api.js";
import { DocumentView } from "./document.js";
import { forgetDrafts } from "./drafts.js";
import { Library } from "./library.js";
import { isOutage, needsSignIn } from "./messages.js";
import { forgetQueues, resumeQueues, unsentFiles } from "./queues.js";
import { button, clearScreen, h, notify, sentence, state } from "./ui.js";

const RETRY_MS = 3000;

const root = /** @type {HTMLElement} */ (document.getElementById("view"));
let shown = new AbortController();
/** @type {import("./api.js").Server | undefined} */
let server;
/** @type {string | undefined} Whose documents this tab has shown. */
let account;

/** Leaves nothing of one person's for the next. */
function forgetAccount() {
  account = undefined;
  forgetQueues();
  forgetDrafts();
  history.replaceState(null, "", "#/");
}

/** Asks the gateway what it offers, and who is signed in. */
async function connect() {
  const found = await call("GET /v1/info", {});
  if (account !== undefined && account !== found.account) {
    const lost = unsentFiles() ? " What was being sent has not been added." : "";
    forgetAccount();
    notify(`Someone else has signed in.${lost}`, { isError: true, topic: "failure" });
  }
  actAs((account = found.account));
  await resumeQueues(found);
  return found;
}

/**
 * @param {unknown} error
 * @param {AbortSignal} signal
 */
function failureScreen(error, signal) {
  document.title = "Pagestream";
  if (needsSignIn(error)) return signInScreen(account !== undefined);
  if (codeOf(error) === "SESSION_NOT_FOUND") {
    const back = h("a", { href: libraryLink() }, "Show all documents");
    return state("This document is not here", "It has been deleted, or has expired.", back);
  }
  const again = button("Try again", route);
  if (!isOutage(error)) return state("This cannot be shown", sentence(error), again);
  setTimeout(() => signal.aborted || route(), RETRY_MS);
  return state("Pagestream cannot be reached", "This screen goes on as soon as it is back.", again);
}

async function route() {
  shown.abort();
  clearScreen();
  const { signal } = (shown = new AbortController());
  try {
    const known = (server ??= await connect());
    const address = currentAddress();
    const path = { id: address.id };
    const info = address.id ? await call("GET /v1/sessions/{id}", { path, signal }) : null;
    signal.throwIfAborted();
    const view = info ? new DocumentView(known, info, signal) : new Library(known, signal);
    root.replaceChildren(...view.elements);
    scrollTo(0, 0);
    await view.open(address);
  } catch (error) {
    if (signal.aborted) return;
    shown.abort();
    shown = new AbortController();
    root.replaceChildren(failureScreen(error, shown.signal));
  }
}

/** Takes the screen down at once, and finds out anew who is signed in. */
function reconnect() {
  server = undefined;
  root.replaceChildren();
  route();
}

history.scrollRestoration = "manual";
addEventListener("hashchange", route);
access.addEventListener("refused", () => server && reconnect());
onSignInOrOut((news) => {
  if (news === "out") forgetAccount();
  reconnect();
});
// Where no screen takes a dropped file, the browser would leave the app to show it.
for (const kind of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(
    kind,
    (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault(),
  );
}
route();
