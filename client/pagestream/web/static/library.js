// The first view: where pages come in, and the list of documents.

import { call, nameOf } from "./api.js";
import { downloadLedger } from "./downloads.js";
import { remove, rename } from "./filing.js";
import { accept, choose, read, scanNew } from "./intake.js";
import { attempt, button, count, h, sentence } from "./ui.js";

/** @import { Info, Server } from "./api.js" */

const LIMIT = 30;
const TYPING_MS = 200;
/** @type {Record<string, string>} */
const STATES = { open: "Open", finishing: "Reading", cancelled: "Cancelled" };

/**
 * @param {string} id
 * @param {number} [position]
 */
const linkTo = (id, position) =>
  `#/documents/${encodeURIComponent(id)}${position ? `/${position}` : ""}`;

/**
 * A choice that is remembered.
 * @param {string} name
 * @param {string[]} values
 */
function select(name, values) {
  const options = values.map(
    (value) => new Option(value, value, false, value === localStorage[name]),
  );
  const field = h("select", {}, new Option("Default", ""), ...options);
  field.onchange = () => (localStorage[name] = field.value);
  return field;
}

/**
 * @param {Server} server
 * @param {AbortSignal} signal
 */
function intake(server, signal) {
  const [engine, language] = [
    select("engine", server.engines),
    select("language", server.languages),
  ];
  const duplex = h("input", { type: "checkbox" });
  const choices = () => ({
    engine: engine.value || undefined,
    language: language.value || undefined,
    duplex: duplex.checked,
  });
  const take = (/** @type {File[]} */ files) => read(server, files, choices());
  accept((files) => attempt(() => take(files)), signal);
  return h(
    "section",
    { className: "intake" },
    h("h2", {}, "Read a document"),
    h("p", {}, "Drop or paste PDFs and images here. The text appears as each page is read."),
    h(
      "div",
      { className: "buttons" },
      button("Choose files", async () => take(await choose()), { className: "primary" }),
      button("Take a photo", async () => take(await choose({ camera: true })), {
        className: "touch",
      }),
      server.can_scan && button("Scan", () => scanNew(choices())),
    ),
    h(
      "div",
      { className: "choices" },
      h("label", {}, "Engine", engine),
      server.languages.length > 0 && h("label", {}, "Language", language),
      server.can_scan && h("label", {}, duplex, "Scan both sides"),
    ),
  );
}

/**
 * @param {Info} info
 * @param {() => unknown} changed
 */
function documentRow(info, changed) {
  const name = nameOf(info);
  const choice = h("input", { type: "checkbox", value: info.session, ariaLabel: `Choose ${name}` });
  const when = new Date(info.created).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  return h(
    "li",
    {},
    choice,
    h(
      "a",
      { href: linkTo(info.session) },
      h("b", { dir: "auto" }, name),
      h("span", {}, `${when} · ${count(info.page_count, "page")}`),
    ),
    STATES[info.state] && h("span", { className: "badge" }, STATES[info.state]),
    info.pages_flagged > 0 &&
      h("span", { className: "badge alarm" }, `${info.pages_flagged} flagged`),
    button("Rename", () => rename(info).then(changed), { ariaLabel: `Rename ${name}` }),
    button("Delete", () => remove(info).then(changed), { ariaLabel: `Delete ${name}` }),
  );
}

/** @param {import("./routes.js").Schemas["Hit"]} hit */
function hitRow({ session, position, title, snippet }) {
  const name = h("b", {}, h("bdi", {}, title || session), `, page ${position}`);
  return h(
    "li",
    {},
    h("a", { href: linkTo(session, position) }, name, h("span", { dir: "auto" }, snippet)),
  );
}

/**
 * @param {Server} server
 * @param {AbortSignal} signal
 */
export async function showLibrary(server, signal) {
  const search = h("input", {
    type: "search",
    placeholder: "Search all pages",
    ariaLabel: "Search",
  });
  const [list, note] = [
    h("ul", { className: "list" }),
    h("p", { className: "note", role: "status" }),
  ];
  const more = button("Show more", () => fill(list.children.length), { hidden: true });
  const choices = () => [...list.querySelectorAll("input")];
  const chosen = () => choices().flatMap((choice) => (choice.checked ? [choice.value] : []));
  const ledger = button("Download the ledger", () => downloadLedger(chosen()));
  const chooseAll = button("Choose all", () => {
    for (const choice of choices()) choice.checked = true;
    offer();
  });
  const tools = h("div", { className: "buttons chosen" }, chooseAll, ledger);
  function offer() {
    [tools.hidden, ledger.disabled] = [!choices().length, !chosen().length];
  }
  list.onchange = offer;
  let [latest, timer] = [0, 0];

  async function fill(offset = 0) {
    const [turn, q, query] = [++latest, search.value.trim(), { offset, limit: LIMIT }];
    /** @type {HTMLElement[]} */
    let rows = [];
    let empty = q
      ? "No page has all of these words. Try fewer."
      : "Nothing is here yet. Add a file above.";
    if (offset) empty = "";
    try {
      if (q) rows = (await call("GET /v1/search", { query: { q, ...query } })).hits.map(hitRow);
      else {
        const { sessions } = await call("GET /v1/sessions", { query });
        rows = sessions.map((info) => documentRow(info, () => fill()));
      }
    } catch (error) {
      empty = sentence(error);
    }
    if (turn !== latest) return;
    list.replaceChildren(...(offset ? list.children : []), ...rows);
    note.textContent = rows.length ? "" : empty;
    more.hidden = rows.length < LIMIT;
    offer();
  }

  search.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(fill, TYPING_MS);
  };
  await fill();
  document.title = "Pagestream";
  const signOut = () => call("DELETE /v1/login", {}).then(() => location.reload());
  return [
    h(
      "header",
      {},
      h("img", { src: "/icon.svg", alt: "" }),
      h("h1", {}, "Pagestream"),
      server.signed_in && button("Sign out", signOut),
    ),
    h(
      "main",
      { className: "library" },
      intake(server, signal),
      h("div", { className: "heading" }, h("h2", {}, "Documents"), search),
      tools,
      list,
      note,
      more,
    ),
  ];
}
