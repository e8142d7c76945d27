// Shows the view that the address names, so that a reload comes back to it.

import { currentAddress } from "./address.js";
import { call, codeOf } from "./api.js";
import { DocumentView } from "./document.js";
import { showLibrary } from "./library.js";
import { attempt, button, h, sentence, state } from "./ui.js";

const root = /** @type {HTMLElement} */ (document.getElementById("view"));
let shown = new AbortController();
/** @type {import("./api.js").Server | undefined} */
let server;

function signIn() {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const form = h(
    "form",
    {},
    h("label", {}, "Token", token),
    h("button", { className: "primary" }, "Sign in"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(() => call("PUT /v1/login", { json: { token: token.value } }).then(route));
  };
  return state("Sign in", "This server needs a token. Whoever runs it can give you one.", form);
}

/** @param {unknown} error */
function failure(error) {
  server = undefined;
  if (codeOf(error) === "UNAUTHENTICATED") return signIn();
  if (codeOf(error) !== "SESSION_NOT_FOUND") {
    return state("Pagestream cannot be reached", sentence(error), button("Try again", route));
  }
  const back = h("a", { href: "#/" }, "Show all documents");
  return state("This document is not here", "It has been deleted, or has expired.", back);
}

async function route() {
  shown.abort();
  const { signal } = (shown = new AbortController());
  try {
    const address = currentAddress();
    const known = (server ??= await call("GET /v1/info", {}));
    if (!address.id) {
      const elements = await showLibrary(known, signal);
      if (!signal.aborted) root.replaceChildren(...elements);
      return;
    }
    const info = await call("GET /v1/sessions/{id}", { path: { id: address.id } });
    if (signal.aborted) return;
    const view = new DocumentView(known, info, signal);
    root.replaceChildren(...view.elements);
    scrollTo(0, 0);
    await view.open(address);
  } catch (error) {
    if (!signal.aborted) root.replaceChildren(failure(error));
  }
}

history.scrollRestoration = "manual";
addEventListener("hashchange", route);
route();
