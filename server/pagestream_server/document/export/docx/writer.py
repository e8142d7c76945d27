"""Writes a document as DOCX, with styles for its headings, lists, tables and captions."""

import asyncio
import shutil
import weakref
import zipfile
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import Any

import docx
from docx.enum.text import WD_COLOR_INDEX
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import OxmlElement
from docx.oxml.shape import CT_Inline
from docx.shared import Inches, Mm, Pt
from docx.text.paragraph import Paragraph

from pagestream.v1 import document_pb2 as pb
from pagestream_page.results import Picture
from pagestream_page.scripts import runs_backward
from pagestream_server.document.export import figures
from pagestream_server.document.export.docx.lists import Lists
from pagestream_server.document.export.docx.tables import add_table
from pagestream_server.document.export.source import Document, file_parts
from pagestream_server.document.export.whole_blocks import WholeBlock, whole_blocks
from pagestream_server.document.export.xml_text import allowed
from pagestream_server.document.stitch.flow import is_caption
from pagestream_server.document.stitch.stitcher import Missing

_A4, _LETTER = (Mm(210), Mm(297)), (Inches(8.5), Inches(11))
_MARGIN = Inches(1)
_DEEPEST_HEADING = 9
# The ids of the template's styles, by a block's label.
_STYLES = {"code": "MacroText", "page_footnote": "BodyText3"}
_CHECK_BOXES = {"checkbox_selected": "[x] ", "checkbox_unselected": "[ ] "}


class _PictureFile(Part):
    """Keeps a picture on disk until the file is saved, since a book's would fill the memory."""

    def __init__(self, path: Path) -> None:
        kind = CONTENT_TYPE.PNG if path.suffix == ".png" else CONTENT_TYPE.JPEG
        super().__init__(PackURI(f"/word/media/{path.name}"), kind)
        self._path = path

    @property
    def blob(self) -> bytes:
        return self._path.read_bytes()


def _without_times(source: Path, target: Path) -> None:
    """Copy an archive without its dates, so that an export that is resumed gives the same bytes."""
    with zipfile.ZipFile(source) as dated, zipfile.ZipFile(target, "w") as undated:
        for name in dated.namelist():
            member = zipfile.ZipInfo(name)
            member.compress_type = zipfile.ZIP_DEFLATED
            with dated.open(name) as old, undated.open(member, "w") as new:
                shutil.copyfileobj(old, new)


def _take_apart(file: Any) -> None:
    """Free a document now. Its parts refer to each other, and the server seldom collects cycles."""
    package = file.part.package
    for owner in (file, package, *package.parts):
        vars(owner).clear()


class _Builder:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._file = docx.Document()
        weakref.finalize(self, _take_apart, self._file)
        properties = self._file.core_properties
        properties.author = properties.comments = ""
        self._file.styles["macro"].font.size = Pt(9)
        self._section = self._file.sections[0]
        # What follows the body's last block. Searching for it each time would be quadratic.
        self._end = self._file.element.body[-1]
        self._lists = Lists(self._file.part.numbering_part.element)
        self._has_paper = False
        # Each picture's size as a share of its page's width, by its file's name.
        self._sizes: dict[str, tuple[float, float]] = {}
        self._picture_count = 0
        self._document = 0

    def choose_paper(self, page: pb.Page) -> None:
        """Take A4 or Letter, whichever is nearer to the shape of the first page that has one."""
        if self._has_paper or not page.width:
            return
        self._has_paper = True
        shorter, longer = sorted((page.width, page.height))
        paper = min(_A4, _LETTER, key=lambda size: abs(size[1] / size[0] - longer / shorter))
        section = self._section
        section.page_width, section.page_height = paper[::-1] if page.width > page.height else paper
        section.left_margin = section.right_margin = _MARGIN

    @property
    def _room(self) -> tuple[int, int]:
        width, height = self._section.page_width or 0, self._section.page_height or 0
        return width - 2 * _MARGIN, height - 2 * _MARGIN

    def keep_figures(self, page: pb.Page, picture: Picture) -> dict[int, str]:
        """Write a page's figures to files, and return their names by their blocks' indexes."""
        names = {}
        for figure in figures.cut(page, picture):
            (self._scratch / figure.name).write_bytes(figure.data)
            box, aspect = page.blocks[figure.block].box, picture.height / picture.width
            self._sizes[figure.name] = box.right - box.left, (box.bottom - box.top) * aspect
            names[figure.block] = figure.name
        return names

    def _paragraph(self, style: str | None = None) -> Any:
        element: Any = OxmlElement("w:p")
        self._end.addprevious(element)
        if style:
            element.style = style
        return element

    def _fill(self, paragraph: Any, text: str) -> None:
        run = paragraph.add_r()
        run.text = allowed(text)
        if runs_backward(text):
            paragraph.get_or_add_pPr().append(OxmlElement("w:bidi"))
            run.get_or_add_rPr().append(OxmlElement("w:rtl"))

    def _add_note(self, text: str) -> None:
        run = Paragraph(self._paragraph(), self._file).add_run(f"[{allowed(text)}]")
        run.font.highlight_color = WD_COLOR_INDEX.YELLOW

    def _add_picture(self, name: str) -> None:
        part = _PictureFile(self._scratch / name)
        relation = self._file.part.relate_to(part, RELATIONSHIP_TYPE.IMAGE)
        (width, height), (room_across, room_down) = self._sizes.pop(name), self._room
        scale = min(room_across + 2 * _MARGIN, room_across / width, room_down / height)
        self._picture_count += 1
        size: Any = round(width * scale), round(height * scale)
        inline = CT_Inline.new_pic_inline(self._picture_count, relation, name, *size)
        self._paragraph().add_r().add_drawing(inline)

    def _add_table(self, whole: WholeBlock) -> None:
        if add_table(self._file, whole.parts, self._room[0]):
            # Two tables with nothing between them would become one.
            self._paragraph()
            return
        self._add_note("This table has too many columns for Word, so its rows follow as text.")
        for row in (row for part in whole.parts for row in part.rows):
            self._fill(self._paragraph(), "\t".join(cell.text for cell in row.cells))

    def _add_text(self, block: pb.Block, text: str) -> None:
        if block.label == "list":
            # A model writes a whole list as one block, with an item on each line.
            for item in [text] if block.level else filter(None, text.split("\n")):
                paragraph = self._paragraph("ListParagraph")
                self._fill(paragraph, self._lists.number(paragraph, item, block.level))
        elif block.label == "title":
            self._fill(self._paragraph(f"Heading{min(block.level or 2, _DEEPEST_HEADING)}"), text)
        else:
            style = "Caption" if is_caption(block) else _STYLES.get(block.label)
            self._fill(self._paragraph(style), text)

    def add(self, blocks: Iterable[WholeBlock]) -> None:
        """Add the next blocks."""
        for whole in blocks:
            first = whole.first
            if whole.pages[0].document != self._document:
                self._document = whole.pages[0].document
                self._file.add_page_break()
            if isinstance(first, Missing):
                self._add_note(first.notice)
                continue
            if first.link:
                self._add_picture(first.link)
            if any(row.cells for row in first.block.rows):
                self._add_table(whole)
            elif (text := _CHECK_BOXES.get(first.block.label, "") + whole.text).strip():
                self._add_text(first.block, text)

    def save(self) -> Path:
        """Write the file, and return its path."""
        dated, path = self._scratch / "dated.docx", self._scratch / "document.docx"
        self._file.save(str(dated))
        _without_times(dated, path)
        return path


async def write(document: Document) -> AsyncIterator[bytes]:
    """Yield the DOCX file, which comes only once all its pages are read."""
    builder = await asyncio.to_thread(_Builder, document.scratch())

    async def keep_figures(page: pb.Page) -> dict[int, str]:
        builder.choose_paper(page)
        if figures.wanted(page) and (picture := await document.picture(page, figures.EDGE)):
            return await asyncio.to_thread(builder.keep_figures, page, picture)
        return {}

    async for blocks in whole_blocks(document, keep_figures):
        await asyncio.to_thread(builder.add, blocks)
    async for part in file_parts(await asyncio.to_thread(builder.save)):
        yield part
