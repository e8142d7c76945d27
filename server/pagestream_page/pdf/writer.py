"""Gathers the pages of a searchable PDF, gives them their text and bookmarks, and writes it.

pikepdf copies streams from file to file as it writes, so no image stays in memory.
"""

import resource
import shutil
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import pikepdf
from pikepdf import Dictionary, Matrix, OutlineItem, Pdf
from PIL import Image

from pagestream.v1.document_pb2 import Block, Box, Page
from pagestream_page.decode import files
from pagestream_page.decode.images import Frame
from pagestream_page.decode.source import MAX_EDGE, MAX_TILED_EDGE, Scan
from pagestream_page.image import upright
from pagestream_page.inputs import InputFile, Limits, UnreadableError
from pagestream_page.pdf import disk, extras, hidden_text, layers, notes, pdfa, scans, stale
from pagestream_page.pdf.gathering import Gathering
from pagestream_page.pdf.hidden_font import HiddenFont
from pagestream_page.pdf.job import WOULD_LOSE, PdfJob
from pagestream_page.pdf.objects import remove
from pagestream_page.pdf.originals import Original, Part, Readied, text_of
from pagestream_page.placement import Placement

if TYPE_CHECKING:
    # PyMuPDF is slow to import, and a PDF of images does not need it.
    from pagestream_page.decode.pdf.pages import PdfPage

_MAX_BOOKMARK_CHARACTERS = 200
_MAX_LOSSES_NAMED = 5
# To walk over fewer pages that are not needed takes under a millisecond.
_MANY_PAGES = 50
_NOTICE_BOX = Box(left=0.04, top=0.024, right=0.4, bottom=0.038)
# macOS reports no limit on open files, but refuses much more than this.
_SAFE_OPEN_FILES = 10_000


@dataclass
class _PageSource:
    """Says which page of which PDF is copied to the output."""

    file: InputFile
    page_index: int
    text: Readied = field(default_factory=Readied)
    # The page of an image that replaces its content.
    raster: "_PageSource | None" = None
    # What the page says, if it only stands for one that is missing.
    notice: str = ""
    # It shows the page as it was read, cropped and straight, and not as it was sent.
    is_as_read: bool = False


class _Heading(NamedTuple):
    page_index: int
    level: int
    text: str


class _Writer:
    def __init__(self, job: PdfJob, limits: Limits, stack: ExitStack) -> None:
        self._job, self._limits, self._stack = job, limits, stack
        self._images = scans.ImagePages(job.target.parent, job.for_archive)
        self._originals: dict[InputFile, Original] = {}
        self._indexes: dict[InputFile | None, set[int]] = defaultdict(set)
        for page, file in job.pages():
            self._indexes[file].add(page.input.index)
        # The names of the PDFs with a password that pikepdf cannot open, whose pages are drawn.
        self._drawn_locked: dict[str, None] = {}
        self.missing_scans: dict[int, str] = {}

    def _open(self, file: InputFile, name: str = "", part: Part | None = None) -> Original:
        if file not in self._originals:
            self._originals[file] = Original(file, name, self._stack, part)
        return self._originals[file]

    def _from_image(self, scan: Scan, notice: str = "") -> _PageSource:
        path, index = self._images.add(scan)
        return _PageSource(InputFile(path), index, notice=notice)

    def _from_notice(self, notice: str) -> _PageSource:
        return self._from_image(scans.of_notice(notice), notice)

    def _from_frame(self, page: Page, frame: Frame) -> _PageSource:
        """Keep an image file's page, unless it was cropped or flattened to be read."""
        scan = frame.scan()
        if self._job.original_images or not page.mesh:
            return self._from_image(scan)
        straight = scans.as_read(frame.draw(MAX_TILED_EDGE), Placement.of(page), scan.is_lossy)
        return replace(self._from_image(straight), is_as_read=True)

    def _part_of(self, file: InputFile, document: Any) -> Part | None:
        """Return the pages that are needed of PyMuPDF's document, if they are few of many."""
        indexes = sorted(self._indexes[file])
        if document.is_repaired or document.page_count - len(indexes) < _MANY_PAGES:
            return None
        return Part({index: document.page_xref(index) for index in indexes}, document.page_count)

    def _from_pdf(self, page: Page, file: InputFile, decoded: "PdfPage", count: int) -> _PageSource:
        """Keep a PDF's page if pikepdf can copy it, and otherwise draw it."""
        name = page.input.name or f"input {page.input.sequence}"
        with suppress(pikepdf.PdfError, pikepdf.PasswordError):
            original = self._originals.get(file) or self._open(
                file, name, self._part_of(file, decoded.page.parent)
            )
            # pikepdf and MuPDF may repair a damaged file differently.
            if original.page_count == count:
                return _PageSource(file, page.input.index, original.ready(page, decoded.page))
        if file.password:
            self._drawn_locked[name] = None
        return self._from_image(scans.of_raster(decoded.draw(MAX_TILED_EDGE)))

    def _without_scan(self, page: Page, error: UnreadableError | None = None) -> _PageSource:
        if error and page.width:
            self.missing_scans[page.number] = error.cause
        if page.reason and not page.blocks:
            return self._from_notice(f"Page {page.position} is missing: {page.reason}.")
        return self._from_notice(f"The scan of page {page.position} is not available.")

    def _source(self, page: Page, file: InputFile | None) -> _PageSource:
        if file is None:
            return self._without_scan(page)
        try:
            with files.reading(file, self._limits) as opened:
                decoded = opened.page(page.input.index)
                if isinstance(decoded, Frame):
                    return self._from_frame(page, decoded)
                return self._from_pdf(page, file, cast("PdfPage", decoded), opened.page_count)
        except UnreadableError as error:
            return self._without_scan(page, error)

    def _can_stay(self, source: _PageSource) -> bool:
        if source.text.must_be_drawn or not self._job.for_archive:
            return not source.text.must_be_drawn
        try:
            return pdfa.can_conform(self._originals[source.file].pages[source.page_index])
        except pikepdf.PdfError:
            return False

    def _drawn_if_needed(self, source: _PageSource, page: Page) -> _PageSource:
        """Give a page of a PDF an image for its content, if that content cannot stay."""
        if source.file not in self._originals or self._can_stay(source):
            return source
        try:
            with files.reading(source.file, self._limits) as opened:
                drawn = opened.page(source.page_index).draw(MAX_TILED_EDGE)
        except UnreadableError as error:
            return self._without_scan(page, error)
        # The original page still brings its links, notes and bookmarks.
        raster = self._from_image(scans.of_raster(drawn))
        return _PageSource(source.file, source.page_index, raster=raster)

    def _sources(self) -> list[_PageSource]:
        sources = []
        for page, file in self._job.pages():
            sources.append(self._source(page, file))
            # Not while a file is being read, which would be blamed for a full disk.
            self._images.flush_if_full()
        for number, original in enumerate(self._originals.values()):
            original.settle(self._job.target.with_name(f"rewritten-{number}.pdf"))
        for index, (page, _) in enumerate(self._job.pages()):
            sources[index] = self._drawn_if_needed(sources[index], page)
            self._images.flush_if_full()
        return sources

    def _replace_content(self, source: _PageSource, raster: _PageSource, result: Page) -> None:
        original = self._open(source.file)
        pdf, page = original.pdf, original.pages[source.page_index]
        image_page = self._open(raster.file).pages[raster.page_index]
        size, matrix = layers.upright(page)
        if max(size) > scans.MAX_SIDE_POINTS or "/UserUnit" in page.obj:
            (width, height), _ = layers.upright(image_page)
            notes.move(page, matrix.inverse() @ Matrix().scaled(width / size[0], height / size[1]))
            size, matrix = layers.upright(image_page)
            page.MediaBox = page.CropBox = [0, 0, *size]
            page.Rotate = 0
        # The image has the page's scale and its transparency in it already.
        remove(page.obj, "/UserUnit", "/Group", "/Thumb", "/PieceInfo")
        notes.keep_only_words(pdf, page, keeps_typed=not result.corrections)
        image = pdf.copy_foreign(image_page.Resources.XObject.Scan)
        scans.draw_only(pdf, page, image, (Matrix().scaled(*size) @ matrix).encode().decode())
        original.is_rewritten = original.has_lost_fields = True

    def _draw_as_read(self, page: Page, file: InputFile | None) -> Image.Image | None:
        if not (file and page.width) or page.number in self.missing_scans:
            return None
        with files.reading(file, self._limits) as opened:
            raster = opened.page(page.input.index).draw(MAX_EDGE)
        return upright.placed(raster.image.convert("L"), Placement.of(page))

    def _is_unchanged(self, original: Original, sources: list[_PageSource]) -> bool:
        """Return whether a file that is copied whole needs nothing added or taken out."""
        return not original.is_rewritten and all(
            not (source.raster or page.rotation) and (source.text.is_complete or not page.blocks)
            for source, (page, _) in zip(sources, self._job.pages(), strict=True)
        )

    def _check_losses(self, gathering: Gathering) -> None:
        lost = gathering.losses()
        if self._job.for_archive:
            lost += [f"the password of {name}" for name in self._drawn_locked]
        if lost and not self._job.allow_loss:
            more = len(lost) - _MAX_LOSSES_NAMED
            named = ", ".join(lost[:_MAX_LOSSES_NAMED])
            raise UnreadableError(WOULD_LOSE, f"{named}, and {more} more" if more > 0 else named)

    def _add_text(self, output: Pdf, sources: list[_PageSource]) -> list[_Heading]:
        """Turn the pages upright and give them their invisible text. Returns their headings."""
        font, headings = HiddenFont(output), []
        results = self._job.pages()
        for index, (target, source) in enumerate(zip(output.pages, sources, strict=True)):
            page, file = next(results, (Page(), None))
            titles = [block for block in page.blocks if block.label == "title" and block.text]
            headings += [_Heading(index, title.level or 2, title.text) for title in titles]
            placement = Placement() if source.is_as_read or source.notice else Placement.of(page)
            if source.notice:
                page.blocks.append(Block(text=source.notice, box=_NOTICE_BOX))
            if placement.rotation:
                target.rotate(placement.rotation, relative=True)
                if source.file != file:
                    target.flatten_rotation()
            if page.blocks and not source.text.is_complete:
                size, _ = layers.upright(target)
                draw = partial(self._draw_as_read, page, file)
                runs = hidden_text.runs_of(page, placement, size, draw)
                existing = source.text.existing_text
                layers.add(output, target, [run for run in runs if not existing.covers(run)], font)
        font.finish()
        return headings

    def _replace_stale_words(self, output: Pdf) -> None:
        changed: dict[str, str] = {}
        for original in self._originals.values():
            changed |= original.changed_words
        if words := stale.still_absent(changed, (text_of(page) for page, _ in self._job.pages())):
            stale.replace_words(output, words)

    def _save(self, output: Pdf, lock: Original | None) -> None:
        password = self._job.password
        encryption: pikepdf.Encryption | bool = lock is not None
        if password and (lock is None or (self._drawn_locked and not lock.needs_password)):
            encryption = pikepdf.Encryption(owner=password, user=password)
        disk.save(
            output,
            self._job.target,
            object_stream_mode=pikepdf.ObjectStreamMode.generate,
            min_version="1.7",
            encryption=encryption,
            # An export can be resumed only if it comes out the same. Encryption never does.
            deterministic_id=not encryption,
        )

    def write(self) -> None:
        # Readers refuse a file with no page.
        sources = self._sources() or [self._from_notice("No page has been read.")]
        self._images.flush()
        pages = [(self._open(source.file), source.page_index) for source in sources]
        gathering = Gathering(pages, self._job.for_archive)
        whole = gathering.whole_file
        if whole and extras.is_signed(whole.pdf) and self._is_unchanged(whole, sources):
            shutil.copyfile(whole.file.path, self._job.target)
            return
        self._check_losses(gathering)
        for source, (page, _) in zip(sources, self._job.pages(), strict=False):
            if source.raster:
                self._replace_content(source, source.raster, page)
        output = gathering.gather(self._stack)
        self._replace_stale_words(output)
        _add_bookmarks(output, self._add_text(output, sources))
        if self._job.for_archive:
            pdfa.prepare(output)
        self._save(output, gathering.lock)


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
    """Write the PDF. Returns the pages whose scans it lacks, with the causes.

    Raises UnreadableError with the reason `WOULD_LOSE`, unless the job allows what would be lost.
    """
    # Each PDF that was sent stays open to the end.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = hard if 0 < hard < 1 << 32 else _SAFE_OPEN_FILES
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    with ExitStack() as stack:
        writer = _Writer(job, limits, stack)
        writer.write()
    return writer.missing_scans
