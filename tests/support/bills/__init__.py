"""Made-up invoices, receipts and letters in seven languages, with their fields. Model-labelled.

Each file has documents that begin with `=== NAME` and a line of their fields. Two spaces part
cells, `^` makes a cell large, and a line of `---` begins another page.
"""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pymupdf
from PIL import Image, ImageFilter

from pagestream.v1 import document_pb2 as pb

NAMES = "kind", "vendor", "date", "number", "total", "currency", "tax", "due_date", "items"
_MARGIN, _COLUMN, _LINE, _SIZE, _LARGE = 30, 5.6, 13, 9, 15
_AMOUNT = re.compile(r"[-$£€ ]*\d[\d.,' ]*(?: ?[€%])?")


@dataclass(frozen=True)
class Paper:
    text: str
    truth: dict

    def changed(self, old, new):
        assert old in self.text
        return Paper(self.text.replace(old, new), self.truth)

    def pdf(self, font="helv"):
        document, face = pymupdf.open(), pymupdf.Font(font)
        for text in self.text.split("\n---\n"):
            lines = text.splitlines()
            width = 2 * _MARGIN + _COLUMN * max(map(len, lines))
            page = document.new_page(width=width, height=2 * _MARGIN + _LINE * (len(lines) + 1))
            writer = pymupdf.TextWriter(page.rect)
            for row, line in enumerate(lines, 1):
                for cell in re.finditer(r"\S+(?: \S+)*", line):
                    size, shown = _LARGE if cell[0][0] == "^" else _SIZE, cell[0].lstrip("^")
                    left = _COLUMN * cell.start()
                    if _AMOUNT.fullmatch(shown) and cell.start():
                        left = _COLUMN * cell.end() - face.text_length(shown, size)
                    writer.append((_MARGIN + left, _MARGIN + _LINE * row), shown, face, size)
            writer.write_text(page)
        return document.tobytes(deflate=True, no_new_id=True)

    def scan(self, font="tiro", dpi=200):
        """A PDF of grey, grainy images."""
        random, scanned = np.random.default_rng(len(self.text)), pymupdf.open()
        for page in pymupdf.open(stream=self.pdf(font)):
            image = page.get_pixmap(dpi=2 * dpi, colorspace="gray").pil_image()
            image = image.rotate(random.uniform(-1, 1), Image.BICUBIC, fillcolor=255)
            grey = np.asarray(image.filter(ImageFilter.GaussianBlur(0.7)).reduce(2)) * 0.88 + 20
            grey = (grey + random.normal(0, 2, grey.shape)).clip(0, 255).astype("uint8")
            Image.fromarray(grey).save(jpeg := io.BytesIO(), "JPEG", quality=80)
            sheet = scanned.new_page(width=page.rect.width, height=page.rect.height)
            sheet.insert_image(sheet.rect, stream=jpeg.getvalue())
        return scanned.tobytes(no_new_id=True)

    def pages(self, confidence=1.0):
        """Results with a block and a line for each cell, as if the type were monospaced."""
        pages = []
        for number, text in enumerate(self.text.split("\n---\n"), 1):
            lines = text.splitlines()
            columns, rows = max(map(len, lines)) + 2, len(lines) + 2
            page = pb.Page(number=number, position=number, width=6 * columns, height=13 * rows)
            page.status = pb.PAGE_STATUS_OK
            for row, line in enumerate(lines, 1):
                for cell in re.finditer(r"\S+(?: \S+)*", line):
                    shown, rise = cell[0].lstrip("^"), 0.4 * cell[0].startswith("^")

                    def box(start, end, cell=cell, row=row, rise=rise, size=(columns, rows)):
                        left, right = ((cell.start() + at + 1) / size[0] for at in (start, end))
                        top, bottom = (row - rise) / size[1], (row + 0.7) / size[1]
                        return pb.Box(left=left, top=top, right=right, bottom=bottom)

                    words = page.lines.add(block=len(page.blocks)).words
                    page.blocks.add(label="text", text=shown, box=box(0, len(shown)), page=number)
                    for word in re.finditer(r"\S+", shown):
                        place = {"offset": word.start(), "box": box(*word.span())}
                        words.add(text=word[0], confidence=confidence, **place)
            pages.append(page)
        return pages


def paper(text):
    return Paper(text.strip("\n"), {})


def _load():
    for file in sorted(Path(__file__).parent.glob("*.txt")):
        for part in file.read_text("utf-8").split("=== ")[1:]:
            name, truth, text = part.split("\n", 2)
            values = [value.strip() or None for value in truth.split("|")]
            yield name, Paper(text.strip("\n"), dict(zip(NAMES, values, strict=True)))


PAPERS = dict(_load())
