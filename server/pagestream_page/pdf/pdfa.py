"""Makes a PDF conform to PDF/A-2b, with the repairs and the validator of `pikepdf.pdfa`."""

import logging
from typing import Any

from pikepdf import Array, Dictionary, Name, Page, Pdf

from pagestream_page.pdf import notes, parts
from pagestream_page.pdf.objects import annotations, keep_only, remove

_FLAVOUR = "2b"
# The other keys, such as thumbnails and actions, do not change how a page or a link looks.
_PAGE_KEYS = {"/Type", "/Parent", "/MediaBox", "/CropBox", "/Rotate", "/UserUnit", "/Group"}
_PAGE_KEYS |= {"/Contents", "/Resources", "/Annots"}
_LINK_KEYS = {"/Type", "/Subtype", "/Rect", "/A", "/Dest"}

# The validator reads fonts with fontTools, which warns of every odd date in them.
logging.getLogger("fontTools").setLevel(logging.ERROR)


def strip(page: Page) -> None:
    """Drop all of a page but its content, its plain links and the notes that can be seen."""
    keep_only(page.obj, _PAGE_KEYS)
    kept = []
    for one in annotations(page):
        if notes.is_plain_link(one):
            keep_only(one, _LINK_KEYS)
            one.Border = [0, 0, 0]
            kept.append(one)
        elif notes.is_note(one) and not notes.is_unseen(one):
            # A viewer opens a window for a note whether or not it has a pop-up.
            remove(one, "/Popup", "/A", "/AA", "/StructParent")
            kept.append(one)
    page.Annots = kept


def _is_drawn_but_stripped(annotation: Any) -> bool:
    if annotation.get("/Subtype") in (Name.Link, Name.Popup) or notes.is_note(annotation):
        return False
    # The field of a signature may have no size.
    has_size = annotation.get("/Rect") != Array([0, 0, 0, 0])
    return has_size and not notes.is_unseen(annotation)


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

    if any(map(_is_drawn_but_stripped, annotations(page))):
        return False
    with Pdf.new() as trial:
        trial.pages.append(page)
        copy = trial.pages[0]
        strip(copy)
        parts.drop_unused_resources(copy)
        prepare(trial)
        return pdfa.check(trial, _FLAVOUR).passed
