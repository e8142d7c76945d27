"""Sorts a page's annotations into links, notes and attachments, and keeps what a copy can."""

from contextlib import suppress
from typing import Any

from pikepdf import Dictionary, Matrix, Name, Page, Pdf, Rectangle

from pagestream_page.pdf.objects import annotations, entry, remove

_NOTES = {"/Text", "/FreeText", "/Line", "/Square", "/Circle", "/Polygon", "/PolyLine", "/Ink"}
_NOTES |= {"/Highlight", "/Underline", "/Squiggly", "/StrikeOut", "/Stamp", "/Caret", "/Redact"}
_ATTACHMENTS = {"/FileAttachment", "/Sound", "/Movie", "/Screen", "/3D", "/RichMedia"}
# These make a note draw or do something, and PDF/A forbids some of them.
_ACTIVE_KEYS = "/AS", "/A", "/AA", "/Popup", "/OC", "/BM", "/ExData", "/RO"
# A viewer takes the size of a note's icon from its appearance.
_ICON_POINTS = 20
# The flag that PDF/A wants on every annotation.
_PRINTED = 4
# These flags keep an annotation off the screen: Invisible, Hidden, NoView and ToggleNoView.
_UNSEEN = 1 | 2 | 32 | 256


def _kind(annotation: Any) -> str:
    return str(annotation.get("/Subtype"))


def is_note(annotation: Any) -> bool:
    """Return whether an annotation is a comment or a mark that a reader has made."""
    return _kind(annotation) in _NOTES


def is_attachment(annotation: Any) -> bool:
    """Return whether an annotation holds a file or a recording."""
    return _kind(annotation) in _ATTACHMENTS


def is_unseen(annotation: Any) -> bool:
    """Return whether an annotation's flags keep it off the screen."""
    flags = annotation.get("/F", 0)
    return isinstance(flags, int) and bool(flags & _UNSEEN)


def is_plain_link(annotation: Any) -> bool:
    """Return whether an annotation only leads to a page or to an address."""
    is_plain = entry(annotation, "/A", "/S") in (None, Name.GoTo, Name.URI)
    return _kind(annotation) == "/Link" and is_plain and entry(annotation, "/A", "/Next") is None


def keep_only_words(pdf: Pdf, page: Page, keeps_typed: bool) -> None:
    """Strip the annotations of a page whose image now shows them. A note keeps what it says.

    Without `keeps_typed`, a comment that is typed on the page goes, since its text is out of date.
    """
    kept = []
    for one in annotations(page):
        if _kind(one) == "/Link" or is_attachment(one) or (is_note(one) and is_unseen(one)):
            kept.append(one)
        elif is_note(one) and (keeps_typed or _kind(one) != "/FreeText"):
            remove(one, *_ACTIVE_KEYS)
            nothing = pdf.make_stream(b"", Type=Name.XObject, Subtype=Name.Form)
            nothing.BBox, nothing.Resources = [0, 0, _ICON_POINTS, _ICON_POINTS], Dictionary()
            one.F, one.AP = _PRINTED, Dictionary(N=nothing)
            kept.append(one)
    page.Annots = kept


def move(page: Page, matrix: Matrix) -> None:
    """Map the places of a page's annotations to the page's new coordinates."""
    for one in annotations(page):
        remove(one, "/QuadPoints")
        # One without a proper place shows nowhere, before or after.
        with suppress(TypeError, AttributeError):
            one.Rect = matrix.transform(Rectangle(one.Rect)).as_array()
