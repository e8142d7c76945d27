"""Makes a PDF conform to PDF/A-2b, with the repairs and the validator of `pikepdf.pdfa`."""

import logging
from typing import Any

from pikepdf import Dictionary, Name, Page, Pdf

_FLAVOUR = "2b"
# The other keys, such as thumbnails and actions, do not change how a page or a link looks.
_PAGE_KEYS = {"/Type", "/Parent", "/MediaBox", "/CropBox", "/Rotate", "/UserUnit", "/Group"}
_PAGE_KEYS |= {"/Contents", "/Resources", "/Annots"}
_LINK_KEYS = {"/Type", "/Subtype", "/Rect", "/A", "/Dest"}

# The validator reads fonts with fontTools, which warns of every odd date in them.
logging.getLogger("fontTools").setLevel(logging.ERROR)


def _is_plain_link(annotation: Any) -> bool:
    """Return whether an annotation only leads to a page or to an address."""
    action = annotation.get("/A", {})
    is_plain = action.get("/S") in (None, Name.GoTo, Name.URI) and "/Next" not in action
    return bool(annotation.get("/Subtype") == Name.Link and is_plain)


def _annotations(page: Any) -> list[Any]:
    return [one for one in page.obj.get("/Annots", []) if isinstance(one, Dictionary)]


def strip(page: Page) -> None:
    """Drop all of a page but its content and its plain links."""
    for key in set(page.obj.keys()) - _PAGE_KEYS:
        del page.obj[key]
    links = list(filter(_is_plain_link, _annotations(page)))
    for link in links:
        for key in set(link.keys()) - _LINK_KEYS:
            del link[key]
        link.Border = [0, 0, 0]
    page.Annots = links


def prepare(pdf: Pdf) -> None:
    """Repair what can be repaired, and add the colour profile and metadata that PDF/A asks for."""
    # It is slow to import, and an ordinary PDF does not need it.
    from pikepdf import pdfa

    for font in pdf.objects:
        if isinstance(font, Dictionary) and font.get("/Subtype") == Name.CIDFontType2:
            # Readers assume this map, but PDF/A wants it stated.
            font.CIDToGIDMap = font.get("/CIDToGIDMap", Name.Identity)
    pdfa.prepare(pdf, _FLAVOUR)
    # Without the time, the same pages give the same file, so that an export can be resumed.
    with pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False) as metadata:
        del metadata["xmp:MetadataDate"]


def can_conform(page: Page) -> bool:
    """Return whether `strip` and `prepare` make a page conform without changing how it looks."""
    from pikepdf import pdfa

    # Comments and form fields show, and `strip` would lose them.
    if any(one.get("/Subtype") != Name.Link for one in _annotations(page)):
        return False
    with Pdf.new() as trial:
        trial.pages.append(page)
        copy = trial.pages[0]
        copy.remove_unreferenced_resources()
        strip(copy)
        prepare(trial)
        return pdfa.check(trial, _FLAVOUR).passed
