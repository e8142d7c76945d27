// Keeps typed text in the browser until the server has it, so that it survives a reload.

/**
 * @typedef {object} Draft
 * @property {string} id
 * @property {number} number The page's.
 * @property {[number, number] | null} place Its block and cell, or null for a new paragraph.
 * @property {string} old The text that it replaces.
 * @property {string} text
 * @property {string} [key] Under which it was sent, while no answer has come.
 * @property {string} [problem] Why it was refused.
 */

const PREFIX = "pagestream.draft:";

// A browser that is set to keep no site's data throws at the very mention of its storage.
const storage = (() => {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
})();

/** Lists each draft's name in the storage, with whose it is and of which session. */
const stored = () =>
  Object.keys(storage ?? {})
    .filter((name) => name.startsWith(PREFIX))
    .map((name) => {
      const [tenant, session] = JSON.parse(name.slice(PREFIX.length));
      return { name, tenant, session };
    });

/**
 * Erases the drafts of a session that is deleted, or at sign-out all of them.
 * @param {string} [id]
 */
export function forgetDrafts(id) {
  for (const { name, session } of stored())
    if (id === undefined || id === session) localStorage.removeItem(name);
}

/** @param {string} name The tenant's. */
export const hasDrafts = (name) => stored().some(({ tenant }) => tenant === name);

/** Holds one person's drafts of one session. Each is stored apart, since tabs share the storage. */
export class Drafts {
  #tenant;
  #session;

  /**
   * @param {string} tenant
   * @param {string} session
   */
  constructor(tenant, session) {
    this.#tenant = tenant;
    this.#session = session;
  }

  /** @returns {Draft[]} In the order of their ids. */
  list() {
    return stored()
      .filter(({ tenant, session }) => tenant === this.#tenant && session === this.#session)
      .map(({ name }) => name)
      .sort()
      .map((name) => JSON.parse(localStorage[name]));
  }

  /** @param {Draft} draft */
  keep(draft) {
    localStorage.setItem(this.#nameOf(draft), JSON.stringify(draft));
  }

  /** @param {Draft} draft */
  forget(draft) {
    storage?.removeItem(this.#nameOf(draft));
  }

  /** @param {Draft} draft */
  #nameOf({ id }) {
    return PREFIX + JSON.stringify([this.#tenant, this.#session, id]);
  }
}
