// Words errors for a person at the screen. The server's own messages are written for programmers.

import { ApiError, codeOf } from "./api.js";

const CHANGED =
  "The document has been changed meanwhile. Look at it again, and then try once more.";
const FAILED = "That did not work. Try again, and if it fails again tell whoever runs Pagestream.";
const BACK_SOON = "Pagestream cannot be reached at the moment.";

/** @type {Record<string, string>} By the error's code. */
const MESSAGES = {
  UNREACHABLE: BACK_SOON,
  DRAINING: BACK_SOON,
  STORE_UNAVAILABLE: BACK_SOON,
  CLOSED: BACK_SOON,
  INTERNAL: FAILED,
  OVERLOADED: "Pagestream is busy with other documents. Try again in a moment.",
  STORAGE_FULL: "Pagestream has no room left. Delete documents that you no longer need.",
  QUOTA_EXCEEDED: "Your account is full. Finish or delete some documents, and try again.",
  UNAUTHENTICATED: "You are no longer signed in.",
  ACCOUNT_CHANGED: "You are no longer signed in.",
  SESSION_NOT_FOUND: "The document has been deleted, or has expired.",
  SESSION_CLOSED: "The reading of this document was cancelled, so it cannot be changed.",
  MODEL_MISMATCH: "The engine that read this document is no longer here.",
  ENGINE_STARTING: "The engine is still starting. Try again in a minute.",
  ENGINE_FAILED: "That engine could not be started. Choose another one.",
  TEXT_MODEL_FAILED: FAILED,
  NOT_READ: "This page has not been read yet.",
  TEXT_CHANGED: "Someone else has changed this page meanwhile.",
  PAGE_CORRECTED: "This page has corrections, which would be lost.",
  CANNOT_UNDO: "That change can no longer be undone.",
  DOCUMENT_CHANGED: CHANGED,
  FINISH_MISMATCH: CHANGED,
  INPUT_CONFLICT: CHANGED,
  INPUTS_DROPPED: "The scans of this document were not kept, and this needs them.",
  SCAN_MISSING: "The scan of a page is missing. Rescan that page.",
  PASSWORD_REQUIRED: "It is locked with a password.",
  NO_SECRET: "Locked PDFs cannot be read here. Save a copy without the password, and add that.",
  EMPTY_INPUT: "It is empty.",
  CORRUPT_INPUT: "It is damaged or cut off. Scan or save it again.",
  WRONG_PAGES: "It has several pages, and only one can take the place of a page.",
  UNREADABLE_FILE: "The browser cannot open it. It may have been moved or changed.",
  SCANNER_BUSY: "The scanner is already scanning.",
};

/** @type {[RegExp, string][]} For the causes that share a code with others. */
const CAUSES = [
  [/HEIC needs/, "HEIC photos cannot be read here. Save it as a JPEG, and add that."],
  [/it is not a PNG/, "It is not a PDF, or an image of a kind that can be read."],
  [/PDF portfolio/, "It is a PDF portfolio. Save the files that are in it, and add those."],
  [/cannot open the scanner/, "The scanner cannot be reached. Check that it is on and connected."],
  [/refuses its settings/, "The scanner does not take these settings. Choose others."],
];
// A cause with one of these words would mean nothing at the screen.
const TECHNICAL =
  /\b(session|revision|metadata|tenant|input|scanimage|body|query)s?\b|`|--\w|\w_\w/i;

/** @param {string} text */
const capitalized = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}`;

/**
 * Returns an error or a phrase as whole sentences.
 * @param {unknown} error
 */
export function sentence(error) {
  const message = error instanceof Error ? error.message : String(error);
  if (!(error instanceof ApiError)) return `${message.split("; ").map(capitalized).join(". ")}.`;
  // What follows the last semicolon is the next step for a program.
  const cause = message.replace(/^cannot read .*?: (?=[a-zA-Z])/, "").replace(/; [^;]*$/, "");
  const known = MESSAGES[error.code] ?? CAUSES.find(([pattern]) => pattern.test(cause))?.[1];
  const isPlain = !TECHNICAL.test(cause.replace(/'[^']*'/g, ""));
  return known ?? (isPlain ? `${capitalized(cause)}.` : FAILED);
}

/** @param {unknown} error */
export const isOutage = (error) => MESSAGES[codeOf(error)] === BACK_SOON;

/** @param {unknown} error */
export const needsSignIn = (error) =>
  ["UNAUTHENTICATED", "ACCOUNT_CHANGED"].includes(codeOf(error));
