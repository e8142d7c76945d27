"""Decides, page by page, where one document ends and the next begins. It does no I/O."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from pagestream.labels import FIGURES
from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.split import naming
from pagestream_server.document.split.rule import Rule
from pagestream_server.document.status import is_flagged
from pagestream_server.errors import InvalidRequestError

# What paperless-ngx's separator sheets say.
PATCH = "PATCHT"
# The most letters on a separator sheet, beside its code. A printed PATCHT sheet may explain itself.
_CAPTION, _PATCH_CAPTION = 12, 300


@dataclass
class _Side:
    """What is kept of a page while its place is in doubt."""

    number: int
    position: int
    is_blank: bool
    # "front" or "back", if the scanner said.
    face: str
    starts_file: bool
    code: str
    is_separator: bool
    # As if it were a document by itself.
    alone: pb.Document


class Splitter:
    """Takes pages in order, and gives each document once the next has begun."""

    def __init__(self, split: pb.Split) -> None:
        self._rule = rule = Rule.parse(split.rule)
        self._before, self._joined = set(split.before), set(split.joined)
        self._positions = set(rule.numbers) if rule.kind == "at" else set()
        self._is_duplex = {"duplex": True, "simplex": False}.get(rule.argument)
        self._held: list[_Side] = []
        # Separators, and their blank backs, since the open document's last page.
        self._between: list[_Side] = []
        self._open: pb.Document | None = None
        self._has_text = False
        self._code = ""
        self._sequence = 0

    def _side(self, page: pb.Page) -> _Side:
        prefix = self._rule.argument if self._rule.kind == "barcode" else ""
        if self._rule.kind == "barcode" and not page.engine:
            raise InvalidRequestError(
                f"page {page.number} was read by a release that saw no barcodes; "
                "`retry` the session's pages, or split it in another way"
            )
        codes = [code for code in page.barcodes if code == PATCH or code.startswith(prefix)]
        code = next((code for code in codes if code != PATCH), "")
        text = "".join(block.text for block in page.blocks if block.label not in FIGURES)
        letters = sum(map(str.isalnum, text)) - sum(map(str.isalnum, "".join(codes)))
        # A page that could not be read may have anything on it.
        is_bare = letters <= _CAPTION and (
            page.reason == "empty" or page.status != pb.PAGE_STATUS_FAILED
        )
        starts_file, self._sequence = page.input.sequence != self._sequence, page.input.sequence
        return _Side(
            page.number,
            page.position,
            page.status == pb.PAGE_STATUS_BLANK and not codes,
            page.input.labels.get("side", ""),
            starts_file,
            code or PATCH * bool(codes),
            bool(codes) and (is_bare or (PATCH in codes and letters <= _PATCH_CAPTION)),
            pb.Document(
                title=naming.title_of(page),
                date=naming.date_of(page),
                input=page.input,
                pages_flagged=int(is_flagged(page)),
                version=f"{page.number}.{page.revision}",
            ),
        )

    def add(self, page: pb.Page) -> list[pb.Document]:
        """Take the next page, and return the documents that are now known to have ended."""
        self._held.append(self._side(page))
        return list(self._settle(is_end=False))

    def close(self) -> list[pb.Document]:
        """Return the remaining documents."""
        ended = list(self._settle(is_end=True))
        return [*ended, self._open] if self._open else ended

    def _learn_sides(self) -> None:
        """Two blank pages on one sheet show a duplex stack, and a blank front a simplex one."""
        for front, back in zip(self._held[-2:-1], self._held[-1:], strict=False):
            if self._is_duplex is None and front.is_blank and front.number % 2:
                self._is_duplex = back.is_blank

    def _sheet(self, is_end: bool) -> int:
        """How many of the held pages are the next sheet, or 0 if that is not known yet."""
        first, rest = self._held[0], self._held[1:2]
        if self._rule.kind != "blank" or not first.is_blank:
            return 1
        if first.face:
            is_front, has_back = first.face == "front", any(s.face == "back" for s in rest)
        elif self._is_duplex is None and not is_end:
            return 0
        else:
            is_front, has_back = (
                not self._is_duplex or first.number % 2 == 1,
                bool(self._is_duplex and rest),
            )
        if is_front and not (rest or is_end):
            return 0
        count = 1 + (is_front and has_back)
        if is_front and all(side.is_blank for side in self._held[:count]):
            for side in self._held[:count]:
                side.is_separator, side.code = True, ""
        return count

    def _settle(self, is_end: bool) -> Iterator[pb.Document]:
        self._learn_sides()
        while self._held and (count := self._sheet(is_end)):
            sheet, self._held = self._held[:count], self._held[count:]
            for side in sheet:
                yield from self._place(side)

    def _is_cut_before(self, side: _Side) -> bool:
        assert self._open is not None
        match self._rule.kind:
            case "barcode":
                return side.code not in ("", self._code) or side.code == PATCH
            case "every":
                return side.position - self._open.first_page >= self._rule.numbers[0]
            case "file":
                return side.starts_file
        return side.position in self._positions

    def _place(self, side: _Side) -> Iterator[pb.Document]:
        kind, is_named = self._rule.kind, side.number in self._before or side.number in self._joined
        is_apart = side.is_separator and kind == ("blank" if side.is_blank else "barcode")
        if not is_named and (is_apart or (kind == "barcode" and side.is_blank and self._between)):
            self._between.append(side)
            return
        between, self._between = self._between, []
        if side.number in self._joined and self._open:
            pages = [*between, side]
        elif not self._open or between or side.number in self._before or self._is_cut_before(side):
            if self._open:
                yield self._open
            pages = [*between, side] if side.number in self._joined else [side]
            self._open = pb.Document(
                number=self._open.number + 1 if self._open else 1,
                first_page=pages[0].position,
                input=side.alone.input,
            )
            codes = (other.code for other in [*reversed(between), side])
            self._open.barcode = next((code for code in codes if code not in ("", PATCH)), "")
            self._has_text = False
        else:
            pages = [side]
        self._code = side.code or (
            self._code if side.position > self._open.first_page else self._open.barcode
        )
        for page in pages:
            self._extend(self._open, page)

    def _extend(self, document: pb.Document, side: _Side) -> None:
        document.last_page = side.position
        document.pages_flagged += side.alone.pages_flagged
        chain = f"{document.version} {side.alone.version}"
        document.version = hashlib.sha256(chain.encode()).hexdigest()[:16]
        if not self._has_text and (side.alone.title or side.alone.date):
            self._has_text, document.title, document.date = True, side.alone.title, side.alone.date
