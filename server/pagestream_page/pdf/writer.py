"""Gathers the pages, gives them their text and bookmarks, and writes the file.

The PDF library copies streams from file to file as it writes, so no image stays in memory.
"""

import resource
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pikepdf
from pikepdf import Dictionary, Matrix, OutlineItem, Pdf
from PIL import Image

from pagestream.v1.document_pb2 import Block, Box, Page
from pagestream_page.decode import files
from pagestream_page.decode.images import Frame
from pagestream_page.decode.pdf.pages import PdfPage
from pagestream_page.decode.source import MAX_EDGE, MAX_TILED_EDGE, Scan
from pagestream_page.image import upright
from pagestream_page.inputs import InputFile, Limits, UnreadableError
from pagestream_page.pdf import hidden_text, layers, pdfa, scans
from pagestream_page.pdf.hidden_font import HiddenFont
from pagestream_page.pdf.job import PdfJob, SourcePage
from pagestream_page.placement import Placement

_FACTS = "/Title", "/Author", "/Subject", "/Keywords"
_LONGEST_BOOKMARK = 200
_NOTICE = Box(left=0.04, top=0.024, right=0.4, bottom=0.038)


class _Leaf(NamedTuple):
    """Where a page of the book comes from."""

    file: InputFile
    page_index: int
    own: layers.OwnText = layers.OwnText()
    # A drawing that is to stand in for its content.
    drawing: tuple[Path, int] | None = None
    notice: str = ""


def _has_its_text(page: Page) -> bool:
    return page.born_digital and not page.corrections


class _Book:
    def __init__(self, job: PdfJob, limits: Limits, stack: ExitStack) -> None:
        self._job, self._limits, self._stack = job, limits, stack
        self._batches = scans.Batches(job.target.parent, job.for_archive)
        self._open: dict[InputFile, tuple[Pdf, list[pikepdf.Page]]] = {}
        self.missing: dict[int, str] = {}

    def _pdf(self, file: InputFile) -> tuple[Pdf, list[pikepdf.Page]]:
        if file not in self._open:
            pdf = self._stack.enter_context(Pdf.open(file.path, password=file.password))
            self._open[file] = pdf, list(pdf.pages)
        return self._open[file]

    def _image(self, scan: Scan, notice: str = "") -> _Leaf:
        path, index = self._batches.add(scan)
        return _Leaf(InputFile(path), index, notice=notice)

    def _of_pdf(self, page: Page, file: InputFile, shown: PdfPage, count: int) -> _Leaf:
        """A file that the two libraries do not repair alike is drawn."""
        index, is_same = page.input.index, False
        with suppress(pikepdf.PdfError, pikepdf.PasswordError):
            _, pages = self._pdf(file)
            is_same = len(pages) == count
            if is_same and (not self._job.for_archive or pdfa.is_plain_scan(pages[index])):
                if _has_its_text(page):
                    return _Leaf(file, index)
                if (own := layers.OwnText.of(shown.page, page.rotation)).has_hidden:
                    pikepdf.parse_content_stream(pages[index])
                return _Leaf(file, index, own)
        drawn = self._image(scans.of_drawing(shown.draw(MAX_TILED_EDGE)))
        return _Leaf(file, index, drawing=(drawn.file.path, drawn.page_index)) if is_same else drawn

    def _leaf(self, sheet: SourcePage) -> _Leaf:
        page, file = sheet
        try:
            if file:
                with files.reading(file, self._limits) as source:
                    if isinstance(shown := source.page(page.input.index), Frame):
                        return self._image(shown.scan())
                    assert isinstance(shown, PdfPage)
                    return self._of_pdf(page, file, shown, source.page_count)
        except UnreadableError as error:
            if page.width:
                self.missing[page.number] = error.cause
        notice = f"The scan of page {page.position} is not available."
        if page.reason and not page.blocks:
            notice = f"Page {page.position} is missing: {page.reason}."
        return self._image(scans.of_notice(notice), notice)

    def _gather(self, leaves: list[_Leaf]) -> Pdf:
        first, pages = self._pdf(leaves[0].file)
        whole = [(leaves[0].file, index, None) for index in range(len(pages))]
        is_whole = [(leaf.file, leaf.page_index, leaf.drawing) for leaf in leaves] == whole
        if is_whole and not self._job.for_archive:
            # Then its tags, attachments and page labels are kept too.
            return first
        book = self._stack.enter_context(Pdf.new())
        for file, group in groupby(leaves, lambda leaf: leaf.file):
            (source, pages), run = self._pdf(file), list(group)
            for leaf in run:
                self._prepare(source, pages[leaf.page_index], leaf)
            book.add_pages_from(source, [leaf.page_index for leaf in run])
            for fact in _FACTS:
                if fact not in book.docinfo and (value := str(source.docinfo.get(fact, ""))):
                    book.docinfo[fact] = value
        return book

    def _prepare(self, source: Pdf, page: Any, leaf: _Leaf) -> None:
        if leaf.drawing:
            drawn = self._pdf(InputFile(leaf.drawing[0]))[1][leaf.drawing[1]]
            scan = source.copy_foreign(drawn.Resources.XObject.Scan)
            size, matrix = layers.upright(page)
            if max(size) > scans.MAX_SIDE or "/UserUnit" in page.obj:
                size, matrix = layers.upright(drawn)
                page.MediaBox = page.CropBox = [0, 0, *size]
                page.Rotate, page.Annots = 0, []
            place = (Matrix().scaled(*size) @ matrix).encode()
            page.Resources = Dictionary(XObject=Dictionary(Scan=scan))
            page.Contents = source.make_stream(b"q " + place + b" cm /Scan Do Q")
        # Pages may share a list of images, and those of other pages must not come along.
        page.remove_unreferenced_resources()
        if self._job.for_archive:
            pdfa.reduce(page)

    def _grey(self, sheet: SourcePage) -> Image.Image | None:
        if not (sheet.file and sheet.page.width) or sheet.page.number in self.missing:
            return None
        with files.reading(sheet.file, self._limits) as source:
            drawn = source.page(sheet.page.input.index).draw(MAX_EDGE)
        return upright.placed(drawn.image.convert("L"), Placement.of(sheet.page))

    def write(self) -> None:
        leaves = [self._leaf(sheet) for sheet in self._job.sheets()]
        sheets: Iterator[SourcePage] = self._job.sheets()
        if not leaves:
            # Readers refuse a file with no page.
            leaves = [self._image(scans.of_notice(notice := "No page has been read."), notice)]
            sheets = iter([SourcePage(Page(), None)])
        self._batches.flush()
        book = self._gather(leaves)
        font, headings = HiddenFont(book), []
        for at, (leaf, sheet, shown) in enumerate(zip(leaves, sheets, book.pages, strict=True)):
            page = sheet.page
            headings += [
                (at, b.level or 2, b.text) for b in page.blocks if b.label == "title" and b.text
            ]
            if leaf.notice:
                page.blocks.append(Block(text=leaf.notice, box=_NOTICE))
            elif page.rotation:
                shown.rotate(page.rotation, relative=True)
                if leaf.file != sheet.file:
                    shown.flatten_rotation()
            is_original = leaf.file == sheet.file and not leaf.drawing
            if page.blocks and not (is_original and _has_its_text(page)):
                size, _ = layers.upright(shown)
                lines = list(hidden_text.lines_of(page, size, partial(self._grey, sheet)))
                layers.add(book, shown, lines, leaf.own, bool(page.corrections), font)
        font.finish()
        _add_bookmarks(book, headings)
        if self._job.for_archive:
            pdfa.declare(book)
        password = self._job.password
        book.save(
            self._job.target,
            object_stream_mode=pikepdf.ObjectStreamMode.generate,
            min_version="1.7",
            encryption=pikepdf.Encryption(owner=password, user=password) if password else None,
            # So that an export can be resumed. Encryption is random by design.
            deterministic_id=not (password or book.is_encrypted),
        )


def _add_bookmarks(book: Pdf, headings: list[tuple[int, int, str]]) -> None:
    """Each heading is a page's index, a level and a text. A book with bookmarks keeps its own."""
    if not headings or "/First" in book.Root.get("/Outlines", Dictionary()):
        return
    with book.open_outline() as outline:
        above = [(0, outline.root)]
        for index, level, text in headings:
            while above[-1][0] >= level:
                above.pop()
            above[-1][1].append(
                item := OutlineItem(" ".join(text.split())[:_LONGEST_BOOKMARK], index)
            )
            above.append((level, item.children))


def bind(job: PdfJob, limits: Limits) -> dict[int, str]:
    """Write the PDF. Returns the pages whose scans it lacks, with the causes."""
    # Each PDF that was sent stays open to the end.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most if 0 < most < 1 << 32 else 10_000, most))
    with ExitStack() as stack:
        (book := _Book(job, limits, stack)).write()
    return book.missing
