"""Joins paragraphs and tables across pages and columns. It does no I/O.

Text and rows are handed on as soon as they come. All that waits for the next page is the end of
the open paragraph or table, and the footnotes and figures that must follow it, and whatever comes
after a line that may yet turn out to be furniture.
"""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pagestream.labels import MARGINS
from pagestream.reasons import DISPUTED
from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.stitch import paragraphs
from pagestream_server.document.stitch.flow import Flow, Role, is_caption
from pagestream_server.document.stitch.furniture import Furniture, Line, is_speck
from pagestream_server.document.stitch.paragraphs import Nearby, Paragraph
from pagestream_server.document.stitch.tables import Table

# When more asides than this are waiting, the paragraph or table is broken off to write them.
HELD_BLOCKS = 1000
HELD_BYTES = 1 << 20
# How many pages of nothing but figures may stand between two halves.
_PLATES = 4
# How many blocks that were taken for running text may stand between two halves.
_STRAYS = 3
# Alone on a line, these are dirt on the scan. Other marks, such as `* * *`, may be meant.
_DUST = re.compile(r"(?:[.,'`\u00b7\u2018\u2019] ?){1,2}")
_UNTRUSTED = pb.PAGE_STATUS_TRUNCATED, pb.PAGE_STATUS_LOOPED, pb.PAGE_STATUS_SUSPECT
_CONTINUED = re.compile(
    r"(?:(?:table|tab\.|\u8868) ?[\w.-]{0,12}[ .:,\u2013\u2014-]{0,3}"
    r"|[^\n]{0,120}?(?:(?=[(\uff08])|[\u2013\u2014] ?| - ))?"
    r"[(\uff08]?(?:continued|cont'?d?\.?|\u7eed\u8868?)(?: (?:from|on) [\w ]{1,20})?"
    r"[)\uff09]?[ .0-9]{0,6}",
    re.IGNORECASE,
)
_TABLE_CAPTION = re.compile(r"tab(?:le|\.)|\u8868", re.IGNORECASE)


@dataclass(frozen=True)
class Start:
    """Begins a block."""

    block: pb.Block
    # Where its picture is kept, if it is a figure.
    link: str = ""
    # If it stands in a margin.
    line: Line | None = None
    # If it takes a table up again: how many of its rows are the header, once more.
    repeated: int = 0


@dataclass(frozen=True)
class More:
    """Adds text or rows to the block. After an End, it goes on in a new line of the paragraph."""

    block: pb.Block
    joint: str = ""


@dataclass(frozen=True)
class End:
    """Ends the block, with the hyphen that was kept back in case it went on."""

    hyphen: str = ""


@dataclass(frozen=True)
class Missing:
    """Says that a page has no text, or that its text may not be whole."""

    position: int
    reason: str
    wholly: bool = True
    # Both readings of the words that are disputed. They are a page's text, and must be escaped.
    readings: str = ""

    @property
    def notice(self) -> str:
        """What a reader is told."""
        fault = "is missing" if self.wholly else "may be incomplete or wrong"
        notice = f"page {self.position} {fault}: {self.reason}"
        return f"{notice}: {self.readings}" if self.readings else notice


Piece = Start | More | End | Missing
_Item = tuple[Start, Role]


def _copy(block: pb.Block, text: str | None = None) -> pb.Block:
    """Also lets go of the page, which any part of it keeps in memory."""
    return pb.Block(
        label=block.label,
        level=block.level,
        page=block.page,
        box=_box_of(block),
        rows=block.rows,
        text=block.text if text is None else text,
    )


def _box_of(block: pb.Block) -> pb.Box | None:
    return block.box if block.HasField("box") else None


def _says_continued(block: pb.Block) -> bool:
    return not block.rows and bool(_CONTINUED.fullmatch(block.text))


def _is_above(caption: pb.Block, table: pb.Block) -> bool:
    return caption.HasField("box") and caption.box.top < table.box.top


class Stitcher:
    """Joins a document's pages, given in order, into pieces that depend on those pages alone."""

    def __init__(self, omit_margins: bool = False, starts: Container[int] = ()) -> None:
        """`omit_margins` is for benchmarks: only the text, without any header or footer.

        Nothing is joined to the pages at the positions in `starts`, which begin other documents.
        """
        self._omit_margins, self._starts = omit_margins, starts
        self._flow, self._furniture = Flow(), Furniture()
        self._out: list[Piece] = []
        self._position = 0
        self._open: Paragraph | Table | None = None
        # A paragraph that has just been ended, which a mark can still lengthen.
        self._ended = False
        # The open table was ended to let the asides out. It begins again under its header.
        self._paused = False
        self._hyphen = ""
        # The latest block's, if it stands in a margin.
        self._line: Line | None = None
        self._held: list[Start | Missing] = []
        self._held_bytes = 0
        # Since the open block's latest part: the pages passed, whether any aside has come, and
        # how far down that part's page the asides reached.
        self._turned = 0
        self._interrupted = False
        self._reach = 0.0
        self._nearby = Nearby()

    def add(self, page: pb.Page, links: Mapping[int, str] | None = None) -> list[Piece]:
        """Take the next page, and return the pieces that are now settled.

        `links` says where the page's figures are kept, by their index among its blocks.
        """
        if self._position and (
            page.position != self._position + 1 or page.position in self._starts
        ):
            self._break_off()
            self._furniture.close()
            self._flow, self._furniture = Flow(), Furniture()
        self._position = page.position
        if page.status == pb.PAGE_STATUS_FAILED:
            self._break_off()
            self._out.append(Missing(page.position, page.reason))
        if page.blocks:
            self._read(page.blocks, links or {})
        else:
            self._furniture.pass_over()
        if page.reason == DISPUTED and not self._omit_margins:
            # The page is whole, so its paragraph or table can go on before the notice.
            notice = Missing(page.position, page.reason, wholly=False, readings=page.detail)
            self._hold_piece(notice, len(page.detail))
        if page.status in _UNTRUSTED and page.reason != DISPUTED:
            # The rest of this page is what would have come next.
            self._break_off()
            if not self._omit_margins:
                self._out.append(Missing(page.position, page.reason, wholly=False))
        elif isinstance(self._open, Paragraph) and not (
            self._open.may_go_on(self._reach) or self._open.at_foot(self._reach)
        ):
            # So that whoever follows the export does not wait for the end of the line.
            self._close()
        if self._turned > _PLATES:
            self._break_off()
        return self._take()

    def close(self) -> list[Piece]:
        """End the document, and return the pieces that were still held back."""
        self._break_off()
        self._furniture.close()
        return self._take()

    def _take(self) -> list[Piece]:
        """What is settled, without the blocks that have proved to be furniture."""
        out: list[Piece] = []
        pieces, self._out = iter(self._out), []
        for piece in pieces:
            line = piece.line if isinstance(piece, Start) else None
            if line and line.is_furniture is None:
                self._out = [piece, *pieces]
            elif line and line.is_furniture:
                # Its End.
                next(pieces)
            else:
                out.append(piece)
        return out

    def _read(self, blocks: Sequence[pb.Block], links: Mapping[int, str]) -> None:
        roles, lines = self._flow.roles(blocks), self._furniture.add(blocks)
        if self._furniture.skipped or (self._line and self._line.is_furniture):
            self._break_off()
        self._turned += 1
        self._nearby = Nearby(self._nearby.here, " ".join(block.text for block in blocks))
        items: list[_Item] = []
        for index, (block, role) in enumerate(zip(blocks, roles, strict=True)):
            line = lines.get(index)
            if self._omit_margins and block.label in MARGINS:
                continue
            # A notice that a table goes on is heeded on each page, though it is written only once.
            if line and line.is_furniture and not _says_continued(block):
                continue
            is_margin = line and (line.is_number or line.is_furniture)
            start = Start(block, links.get(index, ""), line)
            items.append((start, Role.MARGIN if is_margin else role))
        items = self._merge_marked(items)
        if isinstance(self._open, Table):
            items = self._go_on_with_table(self._open, items)
        body = [item.block for item, role in items if role is Role.BODY]
        seen = 0
        for item, role in items:
            seen += role is Role.BODY
            following = body[seen : seen + _STRAYS]
            if role is Role.MARGIN or self._heads_page(item, following):
                self._hold(item)
            elif (
                role is Role.ASIDE
                or self._floats(item.block, following)
                or self._strays(item.block, following)
            ):
                self._set_aside(item)
            elif not self._go_on_with(item.block):
                self._start(item)

    def _merge_marked(self, items: list[_Item]) -> list[_Item]:
        """Titles, captions and the like, which only a mark joins, and only to their neighbour."""
        groups: list[list[_Item]] = []
        for item in items:
            block = item[0].block
            before = groups[-1][-1][0].block if groups else pb.Block()
            plain = block.text and before.text and not (block.rows or before.rows or item[0].link)
            same = block.label == before.label and block.label not in paragraphs.LABELS
            if (
                block.continuation
                and plain
                and same
                and not (item[0].line or groups[-1][-1][0].line)
            ):
                groups[-1].append(item)
            else:
                groups.append([item])
        return [self._merged(group) if group[1:] else group[0] for group in groups]

    def _merged(self, group: list[_Item]) -> _Item:
        (first, role), texts = group[0], [item.block.text for item, _ in group]
        if first.block.label in ("code", "algorithm", "equation"):
            text = "\n".join(texts)
        else:
            text = "".join(
                paragraphs.split_hyphen(before)[0] + paragraphs.joint(before, after, self._nearby)
                for before, after in pairwise(texts)
            )
            text += texts[-1]
        return Start(_copy(first.block, text), first.link), role

    def _go_on_with_table(self, table: Table, items: list[_Item]) -> list[_Item]:
        """Joins the page's first table to the open one if it can, and gives the other items."""
        blocks = [item.block for item, _ in items]
        body = [n for n, (_, role) in enumerate(items) if role is Role.BODY]
        body = [n for n in body if not _says_continued(blocks[n])][: _STRAYS + 1]
        at = next((n for n in body if blocks[n].rows), None)
        if at is None or not (at == body[0] or blocks[at].continuation):
            return items
        block = blocks[at]
        # DocTags writes a caption after its table, wherever it is printed.
        heads = list(range(at))
        heads += [n for n in (at + 1,) if n < len(blocks) and _is_above(blocks[n], block)]
        notices = [n for n in heads if _says_continued(blocks[n])]
        captioned = any(
            is_caption(blocks[n]) and (n > at or _TABLE_CAPTION.match(blocks[n].text))
            for n in heads
        )
        said = True if notices else False if captioned or self._turned > 1 else None
        if (rows := table.take(block, self._reach, said)) is None:
            return items
        self._add_rows(table, rows, block)
        repeated = {n for n in notices if blocks[n].text in table.notices}
        table.notices = {blocks[n].text for n in notices}
        return [
            (item, Role.ASIDE if n < at or n in notices else role)
            for n, (item, role) in enumerate(items)
            if n != at and n not in repeated
        ]

    def _heads_page(self, item: Start, following: list[pb.Block]) -> bool:
        """Whether this line in the margin, new as it is, stands in the midst of a sentence."""
        paragraph = self._open
        if not (item.line and isinstance(paragraph, Paragraph) and following and self._turned):
            return False
        is_rest, goes_on = (
            paragraph.goes_on_in(
                block, self._reach, on_later_page=True, interrupted=self._interrupted
            )
            for block in (item.block, following[0])
        )
        # After a true heading, a sentence begins with a capital.
        is_plain = following[0].text[:1].islower() or paragraph.is_cut or item.line.number
        return bool(goes_on and is_plain and not is_rest)

    def _floats(self, block: pb.Block, following: list[pb.Block]) -> bool:
        """Whether the block is a table, or a listing, that stands inside the open paragraph."""
        paragraph = self._open
        if not isinstance(paragraph, Paragraph) or not (block.rows or block.label == "algorithm"):
            return False
        rest = next((b for b in following if not (b.rows or b.label == "algorithm")), None)
        if rest is None:
            return paragraph.marked and not (block.continues or self._turned)
        if paragraph.marked:
            return paragraph.goes_on_in(rest, self._reach, on_later_page=True, interrupted=True)
        # Unmarked, only a table at the head of a page has been put there for want of room.
        return (
            self._turned > 0
            and not paragraph.tail.endswith((":", "\uff1a"))
            and (rest.continuation or rest.text[:1].islower())
            and paragraph.goes_on_in(rest, self._reach, on_later_page=True, interrupted=True)
        )

    def _strays(self, block: pb.Block, following: list[pb.Block]) -> bool:
        """Whether the marks show that the open block goes on after this one, such as a footnote
        or a running head that the model took for text."""
        if self._open is None or not self._open.marked or block.continues or block.continuation:
            return False
        mark = next((n for n, b in enumerate(following) if b.continues or b.continuation), None)
        if not self._turned:
            is_rest = isinstance(self._open, Paragraph) and self._open.goes_on_in(
                block, self._reach, on_later_page=False, interrupted=self._interrupted
            )
            last = mark is None and len(following) < _STRAYS
            return last and not is_rest and block.label != "title"
        if mark is None or isinstance(self._open, Table) or block.text[:1].islower():
            return False
        rest, before = following[mark], Paragraph.of([block, *following][mark])
        # The mark is also what joins a block to its neighbour in the column before.
        taken = before.label in paragraphs.LABELS and before.prose and before.may_go_on(0)
        return rest.continuation and rest.label in paragraphs.LABELS and not taken

    def _go_on_with(self, block: pb.Block) -> bool:
        if isinstance(self._open, Table):
            marked = block.continuation and not self._turned
            rows = self._open.take(block, self._reach, None) if marked else None
            if rows is not None:
                self._add_rows(self._open, rows, block)
            return rows is not None
        if self._open is None:
            if not (self._ended and block.continuation and block.label == "text"):
                return False
            joint = ""
        elif self._open.goes_on_in(block, self._reach, self._turned > 0, self._interrupted):
            joint = paragraphs.joint(self._open.tail, block.text, self._nearby)
        else:
            return False
        if self._line:
            self._line.is_furniture = False
        text, self._hyphen = paragraphs.split_hyphen(block.text)
        self._open = Paragraph.of(block, joined=True)
        self._extend(More(_copy(block, text), joint))
        return True

    def _add_rows(self, table: Table, rows: list[pb.TableRow], source: pb.Block) -> None:
        header = table.header if self._paused and rows else []
        part = pb.Block(rows=header + rows, page=source.page, box=_box_of(source))
        if self._paused and rows:
            self._extend(Start(part, repeated=len(header)))
            self._paused = False
        else:
            self._extend(More(part))

    def _extend(self, piece: Piece) -> None:
        self._out.append(piece)
        self._line = None
        self._turned, self._interrupted, self._reach, self._ended = 0, False, 0.0, False

    def _start(self, item: Start) -> None:
        block = item.block
        # An aside would part a nested item from the one that holds it.
        self._close(keeps_held=block.label == "list" and block.level > 1)
        if block.rows:
            self._open = Table.of(block)
        elif block.label in paragraphs.LABELS and block.text.strip():
            self._open = Paragraph.of(block)
            text, self._hyphen = paragraphs.split_hyphen(block.text)
            item = Start(_copy(block, text), line=item.line)
        self._extend(item)
        self._line = item.line
        if self._open is None:
            self._out.append(End())

    def _set_aside(self, item: Start) -> None:
        if not self._turned:
            self._reach = max(self._reach, item.block.box.bottom)
        self._interrupted = True
        self._hold(item)

    def _hold(self, item: Start) -> None:
        """Write it once the open paragraph or table has ended."""
        block = _copy(item.block)
        is_shown = item.link or block.label == "formula"
        if not is_shown and (not block.text or _DUST.fullmatch(block.text)):
            return
        if is_speck(block):
            block.label = "text"
        self._hold_piece(Start(block, item.link, item.line), block.ByteSize() + len(item.link))

    def _hold_piece(self, piece: Start | Missing, size: int) -> None:
        self._held.append(piece)
        self._held_bytes += size
        if self._open is None or len(self._held) > HELD_BLOCKS or self._held_bytes > HELD_BYTES:
            table = self._open if isinstance(self._open, Table) else None
            self._break_off()
            self._open, self._paused = table, table is not None

    def _close(self, keeps_held: bool = False) -> None:
        if self._open is not None and not self._paused:
            self._out.append(End(self._hyphen))
        self._ended = isinstance(self._open, Paragraph) and not (self._held or self._hyphen)
        self._open, self._hyphen, self._paused = None, "", False
        if not keeps_held:
            for item in self._held:
                self._out += [item, End()] if isinstance(item, Start) else [item]
            self._held, self._held_bytes = [], 0

    def _break_off(self) -> None:
        self._close()
        self._ended = False
