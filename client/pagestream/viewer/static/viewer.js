"use strict";

{
  /**
   * A block's box on the scan and its text share a number within their page.
   * @param {EventTarget | null} target
   */
  const halves = (target) => {
    const block = target instanceof Element ? target.closest("[data-block]") : null;
    const same = `[data-block="${block?.getAttribute("data-block")}"]`;
    return [...(block?.closest(".sheet")?.querySelectorAll(same) ?? [])];
  };

  /** @type {Element[]} */
  let active = [];
  for (const kind of ["pointermove", "focusin"]) {
    addEventListener(kind, (event) => {
      for (const half of active) half.classList.remove("active");
      active = halves(event.target);
      for (const half of active) half.classList.add("active");
    });
  }
  addEventListener("click", ({ target }) => {
    if (target instanceof SVGRectElement)
      halves(target).at(-1)?.scrollIntoView({ block: "nearest" });
  });

  /**
   * The style sheet needs a scan's shape, to keep it beside a long text.
   * @param {EventTarget | null} scan
   */
  const measure = (scan) => {
    if (!(scan instanceof HTMLImageElement)) return;
    const tall = Number(scan.getAttribute("height")) / Number(scan.getAttribute("width"));
    scan.closest("figure")?.style.setProperty("--tall", String(tall));
  };
  for (const scan of document.images) measure(scan);
  document.addEventListener("load", (event) => measure(event.target), true);
}
