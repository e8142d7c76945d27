"""Builds a PDF page that stands in for a scan, because the layout model takes nothing else."""

import pymupdf
from PIL import Image

from pagestream_page.geometry import Rect, Word
from pagestream_page.layout import words

_FONT = "helv"


def _line(piece: list[Word], height: float) -> str:
    """The model heeds only the kinds of character, so any letter does for one that is lacking."""
    box, size = words.around(piece), piece[0].size
    text = "".join(c if c <= "\xff" else "x" if c.isalpha() else "." for c in words.lines(piece)[0])
    stretch = 100 * box.width / max(pymupdf.get_text_length(text, _FONT, size), 1)
    baseline = height - box.centre[1] - 0.25 * size
    return (
        f"/{_FONT} {size:.2f} Tf {stretch:.1f} Tz 1 0 0 1 {box.left:.2f} {baseline:.2f} Tm "
        f"<{text.encode('latin-1').hex()}> Tj"
    )


def build(
    document: pymupdf.Document, scan: Image.Image, paper: Rect, shown: list[Word], rules: list[Rect]
) -> pymupdf.Page:
    """Add a page that has the scan, at the layout model's resolution, under its words and rules."""
    page = document.new_page(width=paper.width, height=paper.height)
    size = max(round(paper.width), 1), max(round(paper.height), 1)
    small = scan.resize(size, Image.Resampling.BOX, reducing_gap=1).convert("RGB")
    page.insert_image(page.rect, pixmap=pymupdf.Pixmap(pymupdf.csRGB, *size, small.tobytes(), 0))
    page.insert_font(_FONT)
    content = [
        "\nBT 3 Tr",
        *(_line(piece, paper.height) for piece in words.pieces(shown)),
        "ET",
        *(
            f"{r.left:.2f} {paper.height - r.bottom:.2f} {r.width:.2f} {r.height:.2f} re f"
            for r in rules
        ),
    ]
    stream = page.get_contents()[-1]
    document.update_stream(stream, document.xref_stream(stream) + "\n".join(content).encode())
    return page
