"""Puts the invisible text on a PDF page, so that no word of it is found twice."""

import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import pikepdf
import pymupdf
from pikepdf import Dictionary, Matrix, Name, Page, Pdf, Rectangle

from pagestream_page.geometry import Rect
from pagestream_page.pdf import hidden_text
from pagestream_page.pdf.hidden_font import HiddenFont
from pagestream_page.pdf.lines import Line
from pagestream_page.terms import terms

_SHOWING = {"Tj", "TJ", "'", '"'}
_INVISIBLE = 3


class OwnText(NamedTuple):
    """Holds what text a page has already: whether any is invisible, and the runs that show."""

    has_hidden: bool = False
    # On the upright paper, in points.
    shown: tuple[Line, ...] = ()

    @classmethod
    def of(cls, page: pymupdf.Page, rotation: int) -> "OwnText":
        """Look at a page that is to be turned by `rotation`."""
        spans, turn = page.get_texttrace(), pymupdf.Matrix(rotation)
        corner = (page.rect * turn).tl
        shown = (
            Line(
                "".join(chr(letter[0]) for letter in span["chars"]),
                Rect(*pymupdf.Rect(span["bbox"]) * page.rotation_matrix * turn).moved(*-corner),
            )
            for span in spans
            if span["type"] != _INVISIBLE
        )
        return cls(any(span["type"] == _INVISIBLE for span in spans), tuple(shown))


def _strip_hidden(pdf: Pdf, holder: Any, seen: set[tuple[int, int]], mode: int = 0) -> None:
    """Remove an earlier OCR's text from a page or a form, and from the forms that it draws."""
    kept, modes = [], [mode]
    for step in (steps := pikepdf.parse_content_stream(holder)):
        operator, operands = str(step.operator), list[Any](step.operands)
        if operator == "q":
            modes.append(modes[-1])
        elif operator == "Q" and modes[1:]:
            modes.pop()
        elif operator == "Tr" and operands:
            modes[-1] = operands[0]
        elif operator == "Do" and operands:
            form = holder.get("/Resources", {}).get("/XObject", {}).get(operands[0])
            if form is not None and form.get("/Subtype") == Name.Form and form.objgen not in seen:
                seen.add(form.objgen)
                _strip_hidden(pdf, form, seen, modes[-1])
        if operator not in _SHOWING or modes[-1] != _INVISIBLE:
            kept.append(step)
    if len(kept) < len(steps):
        if holder.get("/Subtype") == Name.Form:
            holder.write(pikepdf.unparse_content_stream(kept))
        else:
            holder.Contents = pdf.make_stream(pikepdf.unparse_content_stream(kept))


def upright(page: Page) -> tuple[tuple[float, float], Matrix]:
    """Return the size of a page as it is shown, and the map from there to its own coordinates."""
    crop, media = Rectangle(page.cropbox), Rectangle(page.mediabox)
    left, bottom = max(crop.llx, media.llx), max(crop.lly, media.lly)
    right, top = min(crop.urx, media.urx), min(crop.ury, media.ury)
    turns = page.rotation // 90
    corner = [(left, bottom), (right, bottom), (right, top), (left, top)][turns]
    cos, sin = [(1, 0), (0, 1), (-1, 0), (0, -1)][turns]
    size = (top - bottom, right - left) if turns % 2 else (right - left, top - bottom)
    return size, Matrix(cos, sin, -sin, cos, *corner)


def _is_under(line: Line, shown: Iterable[Line]) -> bool:
    x, y = line.rect.centre
    return any(box.left < x < box.right and box.top < y < box.bottom for _, box in shown)


def add(
    pdf: Pdf, page: Page, lines: list[Line], own: OwnText, is_corrected: bool, font: HiddenFont
) -> None:
    """Give a page these lines. Its own visible text, such as a stamp, stays if it says the same."""
    if own.has_hidden:
        _strip_hidden(pdf, page.obj, set())
    read = set(terms(" ".join(line.text for line in lines)).split())
    words = terms(" ".join(line.text for line in own.shown)).split()
    before, after = "q", "Q"
    if not is_corrected and 2 * sum(word in read for word in words) >= len(words) > 0:
        lines = [line for line in lines if not _is_under(line, own.shown)]
    elif own.shown:
        # It is garbled, or out of date. It still shows, but is no longer text to a reader.
        before, after = "q /Span <</ActualText ( )>> BDC", "EMC Q"
    (_, height), matrix = upright(page)
    # Copies, since other pages may share these.
    resources: Any = dict(page.obj.get("/Resources", Dictionary()).items())
    fonts = {**resources.get("/Font", {}), hidden_text.FONT: font.object}
    page.Resources = Dictionary(resources | {"/Font": Dictionary(fonts)})
    text = f"q {matrix.encode().decode()} cm {hidden_text.content(lines, height, font)} Q"
    # Before the page's own drawing, which may leave any state behind.
    # It is compressed now, since it stays in memory until the book is saved.
    data = zlib.compress(f"{text} {before}\n".encode())
    page.contents_add(pdf.make_stream(data, Filter=Name.FlateDecode), prepend=True)
    page.contents_add(f"\n{after}".encode())
