"""Documents for the exports that show the scan."""

import io
import tempfile
from pathlib import Path

import pymupdf
from PIL import Image

from pagestream.v1 import document_pb2 as pb
from pagestream.v1.service_pb2 import EXPORT_FORMAT_PDF
from pagestream_page.inputs import InputFile
from pagestream_page.pdf import writer
from pagestream_page.pdf.job import PdfJob
from pagestream_page.results import Picture
from pagestream_server.document.export.writers import WRITERS
from tests.support.limits import LIMITS
from tests.support.processes import ROOT

write_pdf = WRITERS[EXPORT_FORMAT_PDF]
PROSE = (ROOT / "samples/letter.txt").read_text().split("\f")[0].replace("\n", " ")


class Scans:
    """A `Document` of (page, picture) pairs."""

    session, model, figure_folder, state = "minutes", "a-model", "figures", "complete"
    omit_margins, starts, max_chars = False, (), 2000

    def __init__(self, sheets):
        self._sheets = sheets
        self._picture = None
        self._folder = tempfile.TemporaryDirectory()

    async def pages(self, words=False):
        for position, (page, self._picture) in enumerate(self._sheets, 1):  # noqa: B020
            page.number, page.position = page.number or position, position
            for one in page.blocks:
                one.page = page.number
            yield page

    async def picture(self, page, max_edge):
        return self._picture

    def scratch(self):
        return Path(self._folder.name)

    async def bound(self, for_archive):
        job = PdfJob(self.scratch() / "book.pdf", for_archive, files=(files := {}))
        async for page in self.pages():
            page.input.sequence = page.position
            if picture := self._picture:
                page.width, page.height = picture.width, picture.height
                files[page.position] = file = InputFile(self.scratch() / str(page.position))
                with Image.open(io.BytesIO(picture.data)) as image:
                    image.save(file.path, image.format, dpi=(picture.dpi,) * 2, quality=95)
            job.add(page)
        assert not writer.write_pdf(job, LIMITS)
        return job.target

    async def exported(self, write):
        return b"".join([part async for part in write(self)])


def block(text, box=None, label="text", **fields):
    box = box and pb.Box(**dict(zip(("left", "top", "right", "bottom"), box, strict=True)))
    return pb.Block(label=label, text=text, box=box, **fields)


def table(rows, box=None):
    """A cell is its text, or (text, rows, columns)."""
    spans = ([cell if isinstance(cell, tuple) else (cell, 1, 1) for cell in row] for row in rows)
    cells = ([pb.TableCell(text=t, row_span=r, column_span=c) for t, r, c in row] for row in spans)
    rows = [pb.TableRow(cells=row) for row in cells]
    text = "\n".join("\t".join(cell.text for cell in row.cells) for row in rows)
    return block(text, box, "table", rows=rows)


def page(*blocks, status=pb.PAGE_STATUS_OK, **fields):
    return pb.Page(blocks=blocks, status=status, **fields)


def scanned(printed, dpi=150, kind="png"):
    """A PyMuPDF page as a scan, with the blocks that a faultless model would read from it."""
    pixels = printed.get_pixmap(dpi=dpi)
    _, _, width, height = printed.rect
    blocks = [
        block(" ".join(text.split()), (left / width, top / height, right / width, bottom / height))
        for left, top, right, bottom, text, *_ in printed.get_text("blocks", flags=0)
    ]
    return page(*blocks), Picture(pixels.tobytes(kind), pixels.width, pixels.height, dpi)


def paper(width=300, height=400):
    return pymupdf.open().new_page(width=width, height=height)


def share_in_place(printed, exported):
    """Of the words on the printed pages, those that their invisible copy overlaps, on its line."""
    found = []
    for original, result in zip(printed, exported, strict=True):
        hidden = result.get_text("words")
        found += [
            any(
                copy[4] == text and copy[0] < right and left < copy[2]
                for copy in hidden
                if copy[1] <= (top + bottom) / 2 <= copy[3]
            )
            for left, top, right, bottom, text, *_ in original.get_text("words", flags=0)
        ]
    return sum(found) / len(found)
