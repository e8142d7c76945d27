/**
 * Each button steps through its own targets, and goes round at the ends.
 * @param {string} selector
 * @param {ScrollLogicalPosition} block
 */
function stepper(selector, block) {
  const targets = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector));
  let at = -1;
  return (/** @type {MouseEvent | KeyboardEvent} */ event) => {
    if (!targets.length) return;
    at = (event.shiftKey ? Math.max(at, 0) + targets.length - 1 : at + 1) % targets.length;
    targets[at].scrollIntoView({ block });
    targets[at].focus({ preventScroll: true });
  };
}

/** @type {Record<string, ReturnType<typeof stepper>>} */
const steps = { f: stepper(".flagged", "start"), d: stepper("mark", "center") };
document.getElementById("flagged")?.addEventListener("click", steps.f);
document.getElementById("doubtful")?.addEventListener("click", steps.d);
addEventListener("keydown", (event) => {
  if (!event.ctrlKey && !event.metaKey && !event.altKey) steps[event.key.toLowerCase()]?.(event);
});
