"""Gathers the pages of a searchable PDF, gives them their text and bookmarks, and writes it.

pikepdf copies streams from file to file as it writes, so no image stays in memory.
"""

import resource
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, cast

import pikepdf
from pikepdf import Dictionary, Matrix, OutlineItem, Pdf
from PIL import Image

from pagestream.v1.document_pb2 import Block, Box, Page
from pagestream_page.decode import files
from pagestream_page.decode.images import Frame
from pagestream_page.decode.source import MAX_EDGE, MAX_TILED_EDGE, Scan
from pagestream_page.image import upright
from pagestream_page.inputs import InputFile, Limits, UnreadableError
from pagestream_page.pdf import hidden_text, layers, pdfa, scans
from pagestream_page.pdf.hidden_font import HiddenFont
from pagestream_page.pdf.job import PdfJob
from pagestream_page.placement import Placement

if TYPE_CHECKING:
    # PyMuPDF is slow to import, and a PDF of images does not need it.
    from pagestream_page.decode.pdf.pages import PdfPage

_KEPT_INFO = "/Title", "/Author", "/Subject", "/Keywords"
_MAX_BOOKMARK_CHARACTERS = 200
_NOTICE_BOX = Box(left=0.04, top=0.024, right=0.4, bottom=0.038)
# macOS reports no limit on open files, but refuses much more than this.
_SAFE_OPEN_FILES = 10_000


class _PageSource(NamedTuple):
    """Says which page of which PDF is copied to the output."""

    file: InputFile
    page_index: int
    existing_text: layers.ExistingText = layers.ExistingText()
    # The page of an image that replaces its content.
    raster: "_PageSource | None" = None
    # What the page says, if it only stands for one that is missing.
    notice: str = ""


class _Heading(NamedTuple):
    page_index: int
    level: int
    text: str


def _keeps_its_text(page: Page) -> bool:
    return page.born_digital and not page.corrections


class _Writer:
    def __init__(self, job: PdfJob, limits: Limits, stack: ExitStack) -> None:
        self._job, self._limits, self._stack = job, limits, stack
        self._images = scans.ImagePages(job.target.parent, job.for_archive)
        self._pdfs: dict[InputFile, tuple[Pdf, list[pikepdf.Page]]] = {}
        self.missing_scans: dict[int, str] = {}

    def _open(self, file: InputFile) -> tuple[Pdf, list[pikepdf.Page]]:
        if file not in self._pdfs:
            pdf = self._stack.enter_context(Pdf.open(file.path, password=file.password))
            self._pdfs[file] = pdf, list(pdf.pages)
        return self._pdfs[file]

    def _from_image(self, scan: Scan, notice: str = "") -> _PageSource:
        path, index = self._images.add(scan)
        return _PageSource(InputFile(path), index, notice=notice)

    def _from_notice(self, notice: str) -> _PageSource:
        return self._from_image(scans.of_notice(notice), notice)

    def _from_pdf(self, page: Page, file: InputFile, decoded: "PdfPage", count: int) -> _PageSource:
        """Keep a PDF's page as it is if that is possible, and otherwise draw it."""
        index, can_copy = page.input.index, False
        with suppress(pikepdf.PdfError, pikepdf.PasswordError):
            _, pages = self._open(file)
            # pikepdf and MuPDF may repair a damaged file differently.
            can_copy = len(pages) == count
            if can_copy and (not self._job.for_archive or pdfa.can_conform(pages[index])):
                if _keeps_its_text(page):
                    return _PageSource(file, index)
                existing_text = layers.ExistingText.of(decoded.page, page.rotation)
                if existing_text.has_hidden:
                    # Removing that text will take content that can be parsed.
                    pikepdf.parse_content_stream(pages[index])
                return _PageSource(file, index, existing_text)
        raster = self._from_image(scans.of_raster(decoded.draw(MAX_TILED_EDGE)))
        # The original page still brings its links and bookmarks.
        return _PageSource(file, index, raster=raster) if can_copy else raster

    def _source(self, page: Page, file: InputFile | None) -> _PageSource:
        try:
            if file:
                with files.reading(file, self._limits) as opened:
                    decoded = opened.page(page.input.index)
                    if isinstance(decoded, Frame):
                        return self._from_image(decoded.scan())
                    return self._from_pdf(page, file, cast("PdfPage", decoded), opened.page_count)
        except UnreadableError as error:
            if page.width:
                self.missing_scans[page.number] = error.cause
        if page.reason and not page.blocks:
            return self._from_notice(f"Page {page.position} is missing: {page.reason}.")
        return self._from_notice(f"The scan of page {page.position} is not available.")

    def _replace_content(self, pdf: Pdf, page: pikepdf.Page, raster: _PageSource) -> None:
        _, image_pages = self._open(raster.file)
        image_page = image_pages[raster.page_index]
        size, matrix = layers.upright(page)
        if max(size) > scans.MAX_SIDE_POINTS or "/UserUnit" in page.obj:
            size, matrix = layers.upright(image_page)
            page.MediaBox = page.CropBox = [0, 0, *size]
            page.Rotate, page.Annots = 0, []
        # The image has the page's scale and its transparency in it already.
        for key in {"/UserUnit", "/Group"} & set(page.obj.keys()):
            del page.obj[key]
        image = pdf.copy_foreign(image_page.Resources.XObject.Scan)
        scans.draw_only(pdf, page, image, (Matrix().scaled(*size) @ matrix).encode().decode())

    def _gather(self, sources: list[_PageSource]) -> Pdf:
        first, pages = self._open(sources[0].file)
        whole = [(sources[0].file, index, None) for index in range(len(pages))]
        is_whole = [(source.file, source.page_index, source.raster) for source in sources] == whole
        if is_whole and not self._job.for_archive:
            # Then its tags, attachments and page labels are kept too.
            return first
        output = self._stack.enter_context(Pdf.new())
        for file, run in groupby(sources, lambda source: source.file):
            pdf, pages = self._open(file)
            indexes = []
            for source in run:
                page = pages[source.page_index]
                if source.raster:
                    self._replace_content(pdf, page, source.raster)
                # Pages may share a list of images, and those of other pages must not come along.
                page.remove_unreferenced_resources()
                if self._job.for_archive:
                    pdfa.strip(page)
                indexes.append(source.page_index)
            output.add_pages_from(pdf, indexes)
            for key in _KEPT_INFO:
                value = str(pdf.docinfo.get(key, ""))
                if value and key not in output.docinfo:
                    output.docinfo[key] = value
        return output

    def _draw_as_read(self, page: Page, file: InputFile | None) -> Image.Image | None:
        if not (file and page.width) or page.number in self.missing_scans:
            return None
        with files.reading(file, self._limits) as opened:
            raster = opened.page(page.input.index).draw(MAX_EDGE)
        return upright.placed(raster.image.convert("L"), Placement.of(page))

    def write(self) -> None:
        sources = [self._source(page, file) for page, file in self._job.pages()]
        results = self._job.pages()
        if not sources:
            # Readers refuse a file with no page.
            sources, results = [self._from_notice("No page has been read.")], iter([(Page(), None)])
        self._images.flush()
        output = self._gather(sources)
        font, headings = HiddenFont(output), []
        for index, (target, (page, file)) in enumerate(zip(output.pages, results, strict=True)):
            source = sources[index]
            titles = [block for block in page.blocks if block.label == "title" and block.text]
            headings += [_Heading(index, title.level or 2, title.text) for title in titles]
            if source.notice:
                page.blocks.append(Block(text=source.notice, box=_NOTICE_BOX))
            elif page.rotation:
                target.rotate(page.rotation, relative=True)
                if source.file != file:
                    target.flatten_rotation()
            is_original = source.file == file and not source.raster
            if page.blocks and not (is_original and _keeps_its_text(page)):
                size, _ = layers.upright(target)
                runs = list(
                    hidden_text.runs_of(page, size, partial(self._draw_as_read, page, file))
                )
                layers.add(output, target, runs, source.existing_text, bool(page.corrections), font)
        font.finish()
        _add_bookmarks(output, headings)
        if self._job.for_archive:
            pdfa.prepare(output)
        password = self._job.password
        output.save(
            self._job.target,
            object_stream_mode=pikepdf.ObjectStreamMode.generate,
            min_version="1.7",
            encryption=pikepdf.Encryption(owner=password, user=password) if password else None,
            # An export can be resumed only if it comes out the same. Encryption never does.
            deterministic_id=not (password or output.is_encrypted),
        )


def _add_bookmarks(pdf: Pdf, headings: list[_Heading]) -> None:
    """Make bookmarks of the headings, unless the PDF has bookmarks of its own."""
    if not headings or "/First" in pdf.Root.get("/Outlines", Dictionary()):
        return
    with pdf.open_outline() as outline:
        children = {0: outline.root}
        for index, level, text in headings:
            item = OutlineItem(" ".join(text.split())[:_MAX_BOOKMARK_CHARACTERS], index)
            children = {above: items for above, items in children.items() if above < level}
            children[max(children)].append(item)
            children[level] = item.children


def write_pdf(job: PdfJob, limits: Limits) -> dict[int, str]:
    """Write the PDF. Returns the pages whose scans it lacks, with the causes."""
    # Each PDF that was sent stays open to the end.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = hard if 0 < hard < 1 << 32 else _SAFE_OPEN_FILES
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    with ExitStack() as stack:
        writer = _Writer(job, limits, stack)
        writer.write()
    return writer.missing_scans
