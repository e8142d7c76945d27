"""Puts the invisible text on a PDF page, so that no word of it is found twice."""

import zlib
from typing import Any, NamedTuple

import pikepdf
from pikepdf import Dictionary, Matrix, Name, Page, Pdf, Rectangle

from pagestream_page.geometry import Rect
from pagestream_page.pdf import hidden_text
from pagestream_page.pdf.hidden_font import NAME, HiddenFont
from pagestream_page.pdf.lines import TextRun
from pagestream_page.terms import terms

_TEXT_OPERATORS = {"Tj", "TJ", "'", '"'}
# Text in this rendering mode is not drawn.
_INVISIBLE = 3


class ExistingText(NamedTuple):
    """Holds whether a page has invisible text, and the visible runs on its upright paper."""

    has_hidden: bool = False
    visible: tuple[TextRun, ...] = ()

    @classmethod
    def of(cls, page: Any, rotation: int) -> "ExistingText":
        """Find the text of a PyMuPDF page that is to be turned by `rotation`."""
        # It is slow to import, and a PDF of images does not need it.
        import pymupdf

        spans, turn = page.get_texttrace(), pymupdf.Matrix(rotation)
        left, top, _, _ = page.rect * turn
        visible = []
        for span in spans:
            if span["type"] != _INVISIBLE:
                text = "".join(chr(code) for code, *_ in span["chars"])
                box = Rect(*pymupdf.Rect(span["bbox"]) * page.rotation_matrix * turn)
                visible.append(TextRun(text, box.moved(-left, -top)))
        return cls(len(visible) < len(spans), tuple(visible))

    def agrees_with(self, runs: list[TextRun]) -> bool:
        """Return whether at least half of the visible words are among these."""
        read = set(terms(" ".join(run.text for run in runs)).split())
        words = terms(" ".join(run.text for run in self.visible)).split()
        return bool(words) and 2 * sum(word in read for word in words) >= len(words)

    def covers(self, run: TextRun) -> bool:
        """Return whether visible text lies over the middle of a run."""
        x, y = run.rect.centre
        return any(box.left < x < box.right and box.top < y < box.bottom for _, box in self.visible)


def _strip_hidden(pdf: Pdf, holder: Any, seen: set[tuple[int, int]], mode: int = 0) -> None:
    """Remove an earlier OCR's text from a page or a form, and from the forms that it draws."""
    steps = pikepdf.parse_content_stream(holder)
    kept, modes = [], [mode]
    for step in steps:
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
        if operator not in _TEXT_OPERATORS or modes[-1] != _INVISIBLE:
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


def add(
    pdf: Pdf,
    page: Page,
    runs: list[TextRun],
    existing: ExistingText,
    is_corrected: bool,
    font: HiddenFont,
) -> None:
    """Give a page these runs. Its own visible text, such as a stamp, stays if it says the same."""
    if existing.has_hidden:
        _strip_hidden(pdf, page.obj, set())
    before, after = "q", "Q"
    if existing.visible:
        if not is_corrected and existing.agrees_with(runs):
            runs = [run for run in runs if not existing.covers(run)]
        else:
            # It is garbled, or out of date. It still shows, but is no longer text to a reader.
            before, after = "q /Span <</ActualText ( )>> BDC", "EMC Q"
    (_, height), matrix = upright(page)
    # The resources are copied, since other pages may share them.
    resources: Any = dict(page.obj.get("/Resources", Dictionary()).items())
    fonts = {**resources.get("/Font", {}), f"/{NAME}": font.object}
    page.Resources = Dictionary(resources | {"/Font": Dictionary(fonts)})
    text = f"q {matrix.encode().decode()} cm {hidden_text.content(runs, height, font)} Q"
    # The text goes before the page's own drawing, which may leave any state behind.
    # It is compressed now, since it stays in memory until the PDF is saved.
    data = zlib.compress(f"{text} {before}\n".encode())
    page.contents_add(pdf.make_stream(data, Filter=Name.FlateDecode), prepend=True)
    page.contents_add(f"\n{after}".encode())
