"""Puts the invisible text on a PDF page, so that no word of it is found twice."""

import zlib
from typing import Any, NamedTuple

from pikepdf import Dictionary, Matrix, Name, Page, Pdf, Rectangle

from pagestream_page.geometry import Rect
from pagestream_page.pdf import hidden_text
from pagestream_page.pdf.hidden_font import NAME, HiddenFont
from pagestream_page.pdf.lines import TextRun
from pagestream_page.terms import terms

# Text in this rendering mode is not drawn.
_INVISIBLE = 3


class ExistingText(NamedTuple):
    """Holds the runs of a page's own text, on its upright paper."""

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
        return cls(tuple(visible))

    def agrees_with(self, text: str) -> bool:
        """Return whether at least half of the visible words are in a text."""
        read = set(terms(text).split())
        words = terms(" ".join(run.text for run in self.visible)).split()
        return bool(words) and 2 * sum(word in read for word in words) >= len(words)

    def covers(self, run: TextRun) -> bool:
        """Return whether visible text lies over the middle of a run."""
        x, y = run.rect.centre
        return any(box.left < x < box.right and box.top < y < box.bottom for _, box in self.visible)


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


def add(pdf: Pdf, page: Page, runs: list[TextRun], font: HiddenFont) -> None:
    """Give a page these runs, as invisible text."""
    (_, height), matrix = upright(page)
    # The resources are copied, since other pages may share them.
    resources: Any = dict(page.obj.get("/Resources", Dictionary()).items())
    fonts = {**resources.get("/Font", {}), f"/{NAME}": font.object}
    page.Resources = Dictionary(resources | {"/Font": Dictionary(fonts)})
    text = f"q {matrix.encode().decode()} cm {hidden_text.content(runs, height, font)} Q"
    # The text goes before the page's own drawing, which may leave any state behind.
    # It is compressed now, since it stays in memory until the PDF is saved.
    data = zlib.compress(f"{text} q\n".encode())
    page.contents_add(pdf.make_stream(data, Filter=Name.FlateDecode), prepend=True)
    page.contents_add(b"\nQ")
