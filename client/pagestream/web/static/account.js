// Signs in and out, and tells the browser's other tabs.

import { call, codeOf } from "./api.js";
import { hasDrafts } from "./drafts.js";
import { unsentFiles } from "./queues.js";
import { button, confirm, count, h, menu, sentence, state } from "./ui.js";

const CHANNEL = "account";

/**
 * Tells every tab. A channel does not hear itself, so this tab hears it through another.
 * @param {"in" | "out"} news
 */
function broadcast(news) {
  const channel = new BroadcastChannel(CHANNEL);
  channel.postMessage(news);
  channel.close();
}

/** @param {(news: "in" | "out") => unknown} handle Is called when any tab signs in or out. */
export function onSignInOrOut(handle) {
  new BroadcastChannel(CHANNEL).onmessage = ({ data }) => handle(data);
}

/** @param {boolean} wasSignedIn */
export function signInScreen(wasSignedIn) {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const problem = h("p", { className: "trouble", role: "alert" });
  const submit = h("button", { className: "primary" }, "Sign in");
  const form = h("form", {}, h("label", {}, "Token", token), submit);
  token.oninput = () => (problem.textContent = "");
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await call("PUT /v1/login", { json: { token: token.value } });
      broadcast("in");
    } catch (error) {
      const isWrong = codeOf(error) === "UNAUTHENTICATED";
      problem.textContent = isWrong ? "That token is not known here." : sentence(error);
      token.select();
    }
  };
  requestAnimationFrame(() => token.focus());
  const why = wasSignedIn
    ? "You are no longer signed in, or your token has been replaced."
    : "You need a token.";
  return state("Sign in", `${why} Whoever runs Pagestream can give you one.`, form, problem);
}

/** @param {string} tenant */
async function signOut(tenant) {
  const losses = [];
  if (unsentFiles()) losses.push(`This leaves ${count(unsentFiles(), "file")} unsent.`);
  if (hasDrafts(tenant)) losses.push("Some text that you typed is not saved, and will be erased.");
  if (losses.length && !(await confirm("Sign out now?", "Sign out", losses.join(" ")))) return;
  await call("DELETE /v1/login", {});
  broadcast("out");
}

/**
 * Builds the button that says who is signed in, if anyone is.
 * @param {import("./api.js").Server} server
 */
export function accountButton({ signed_in, tenant }) {
  if (!signed_in || !tenant) return null;
  const title = `Signed in as ${tenant}`;
  const open = () => menu(title, [["Sign out", () => signOut(tenant)]]);
  return button(tenant, open, { className: "account", ariaLabel: title, title });
}
