"""Decides, page by page, where one document ends and the next begins. It does no I/O."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from pagestream.v1 import document_pb2 as pb
from pagestream_page.terms import text_of
from pagestream_server.document.split import naming, sides
from pagestream_server.document.split.rule import Rule
from pagestream_server.document.split.separator_sheets import PATCH, is_only_separator
from pagestream_server.document.status import is_flagged
from pagestream_server.errors import InvalidRequestError

# A page's own count, as in "Page 2 of 3".
_PAGE_COUNT = re.compile(
    r"\b(?:page|seite|p[a\xe1]gina|blatt) (\d{1,4}) ?(?:of|von|sur|de|di|van|/) ?\d", re.IGNORECASE
)
# A document lists no more of its files and its doubts, so that it fits in a message.
_MOST_SOURCES, _MOST_DOUBTS = 1000, 10


class Source(NamedTuple):
    """Says where a page came from."""

    # The SHA-256 of its file, in hex.
    digest: str
    # Its place in what was fed. A rescan has that of the page which it replaces.
    fed_as: pb.PageInput
    is_inserted: bool = False
    # It was inserted between two pages of one file, and so belongs to that.
    is_within_file: bool = False


@dataclass
class _Page:
    """Holds what is kept of a page until its document is known."""

    place: sides.StackPage
    # 0 if it is excluded. It is then in no document, but still marks where one begins.
    position: int
    # "front" or "back", if the scanner said.
    side: str
    starts_file: bool
    code: str
    is_separator: bool
    says_it_is_first: bool
    # It is slow to find, and only a document's first page needs it.
    date: Callable[[], str]
    # As if it were a document by itself.
    alone: pb.Document
    doubts: list[str] = field(default_factory=list)


def _chained(digest: str, more: str) -> str:
    return hashlib.sha256(f"{digest} {more}".encode()).hexdigest()[:16]


class Splitter:
    """Takes pages in order, and gives each document once the next has begun.

    A blank page whose side is unknown holds the rest back until `close`, since any later page may
    show how the stack was scanned.
    """

    def __init__(self, split: pb.Split) -> None:
        self._rule = rule = Rule.parse(split.rule)
        self._before, self._joined = set(split.before), set(split.joined)
        self._positions = set(rule.numbers) if rule.kind == "at" else set()
        self._is_duplex = {"duplex": True, "simplex": False}.get(rule.argument)
        # The pages whose sides no scanner gave.
        self._stack: list[sides.StackPage] = []
        self._held: list[_Page] = []
        # Separators, their blank backs and excluded pages, since the open document's last page.
        self._between: list[_Page] = []
        self._is_cut = False
        self._open: pb.Document | None = None
        self._has_text = False
        self._code = ""
        self._sequence = 0
        self._date = ""

    def _codes(self, page: pb.Page) -> list[str]:
        if self._rule.kind != "barcode":
            return list(page.barcodes)
        if not page.engine and page.position:
            raise InvalidRequestError(
                f"page {page.number} was read by a release that saw no barcodes; "
                "`retry` the session's pages, or split it in another way"
            )
        return [c for c in page.barcodes if c == PATCH or c.startswith(self._rule.argument)]

    def _summary(self, page: pb.Page, source: Source) -> _Page:
        codes, own_date = self._codes(page), partial(naming.date_of, page)
        date = ""
        if self._rule.kind == "blank":
            # This rule weighs every page's date, and may hold the pages back for long.
            date = own_date()
            own_date = partial(str, date)
        counted = _PAGE_COUNT.search(text_of(page))
        own_number = int(counted[1]) if counted else 0
        has_heading = any(block.label == "title" for block in page.blocks)
        place = sides.StackPage(
            page.number,
            source.fed_as.sequence,
            source.fed_as.name,
            source.fed_as.index,
            source.is_inserted,
            is_blank=page.status == pb.PAGE_STATUS_BLANK and not codes,
            seems_first=own_number == 1 or (has_heading and date not in ("", self._date)),
            seems_later=own_number > 1,
        )
        starts_file = source.fed_as.sequence != self._sequence and not source.is_within_file
        self._date = date or self._date
        if page.position and starts_file:
            self._sequence = source.fed_as.sequence
        return _Page(
            place,
            page.position,
            source.fed_as.labels.get("side", ""),
            starts_file,
            code=next((code for code in codes if code != PATCH), PATCH if codes else ""),
            is_separator=self._rule.kind == "barcode" and bool(codes) and is_only_separator(page),
            says_it_is_first=own_number == 1,
            date=own_date,
            alone=pb.Document(
                title=naming.title_of(page),
                input=page.input,
                pages_flagged=int(is_flagged(page)),
                version=f"{page.number}.{page.revision}",
                sources=[source.digest] if source.digest else [],
                origin=" ".join([source.digest, str(page.input.index), *page.corrections]),
            ),
        )

    def add(self, page: pb.Page, source: Source | None = None) -> list[pb.Document]:
        """Take the next page, and return the documents that are now known to have ended.

        An excluded page is given in its place too.
        """
        summary = self._summary(page, source or Source("", page.input))
        self._held.append(summary)
        if self._rule.kind == "blank" and not summary.side:
            self._stack.append(summary.place)
        return list(self._settle(is_end=False))

    def close(self) -> list[pb.Document]:
        """Return the remaining documents."""
        found = sides.find_separators(self._stack, self._is_duplex)
        for page in self._held:
            page.is_separator |= page.place.number in found.numbers
            if page.place.number in found.doubts:
                page.doubts.append(found.doubts[page.place.number])
        ended = list(self._settle(is_end=True))
        return [*ended, self._open] if self._open else ended

    def _next_sheet(self, start: int, is_end: bool) -> list[_Page]:
        """Return the held pages from `start` that are one sheet, or none if that is not known."""
        first, *rest = self._held[start : start + 2]
        if self._rule.kind != "blank" or not first.place.is_blank or first.side == "back":
            return [first]
        if not first.side:
            if self._is_duplex is False:
                first.is_separator = True
            elif not is_end:
                return []
            return [first]
        if not (rest or is_end):
            return []
        sheet = [first, *(page for page in rest if page.side == "back")]
        for page in sheet:
            page.is_separator = all(side.place.is_blank for side in sheet)
        return sheet

    def _settle(self, is_end: bool) -> Iterator[pb.Document]:
        settled = 0
        while settled < len(self._held) and (sheet := self._next_sheet(settled, is_end)):
            settled += len(sheet)
            for page in sheet:
                yield from self._place(page)
        del self._held[:settled]

    def _is_cut_before(self, page: _Page) -> bool:
        if page.place.number in self._before:
            return True
        match self._rule.kind:
            case "barcode":
                return page.code not in ("", self._code) or page.code == PATCH
            case "every" if self._open:
                return page.position - self._open.first_page >= self._rule.numbers[0]
            case "file":
                return page.starts_file and bool(page.position)
        return page.position in self._positions

    def _is_left_out(self, page: _Page) -> bool:
        if page.place.number in self._before or page.place.number in self._joined:
            return False
        follows_separator = bool(self._between) and self._between[-1].is_separator
        if self._rule.kind == "barcode" and page.place.is_blank and follows_separator:
            page.is_separator = True
        return page.is_separator

    def _begin(self, first: _Page, codes: list[str]) -> pb.Document:
        self._has_text = False
        self._code = next((code for code in codes if code not in ("", PATCH)), "")
        return pb.Document(
            number=self._open.number + 1 if self._open else 1,
            first_page=first.position,
            input=first.alone.input,
            barcode=self._code,
        )

    def _place(self, page: _Page) -> Iterator[pb.Document]:
        is_joined = page.place.number in self._joined
        is_left_out = self._is_left_out(page)
        self._is_cut |= is_left_out or (not is_joined and self._is_cut_before(page))
        if is_left_out or not page.position:
            self._between.append(page)
            return
        between, is_cut = self._between, self._is_cut and not is_joined
        self._between, self._is_cut = [], False
        kept = [other for other in between if is_joined and other.position] + [page]
        # A doubt about an excluded page must still be told.
        page.doubts += [doubt for other in between for doubt in other.doubts]
        if self._open is None or is_cut:
            if self._open:
                yield self._open
            self._open = self._begin(kept[0], [other.code for other in [*reversed(between), page]])
        elif page.says_it_is_first and self._has_text and not is_joined:
            self._doubt_missing_separator(page)
        self._code = page.code or self._code
        for each in kept:
            self._extend(self._open, each)

    def _doubt_missing_separator(self, page: _Page) -> None:
        if self._rule.kind in ("blank", "barcode"):
            number = page.place.number
            page.doubts.append(
                f"page {number} calls itself a first page, but no separator is before it; "
                f"if it begins a document, split before page {number}"
            )

    def _extend(self, document: pb.Document, page: _Page) -> None:
        document.last_page = page.position
        document.pages_flagged += page.alone.pages_flagged
        document.version = _chained(document.version, page.alone.version)
        document.origin = _chained(document.origin, page.alone.origin)
        if document.sources[-1:] != page.alone.sources and len(document.sources) < _MOST_SOURCES:
            document.sources.extend(page.alone.sources)
        document.doubts.extend(page.doubts[: _MOST_DOUBTS - len(document.doubts)])
        if not self._has_text:
            document.title, document.date = page.alone.title, page.date()
            self._has_text = bool(document.title or document.date)
