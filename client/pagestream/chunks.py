"""Cuts a document into chunks that follow its sections. It does no I/O.

The server joins what pages and columns have parted, and gives each block as a `Passage`. The SDK
and the server then cut those alike, so a loaded document can be cut again at any size.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pagestream.results import Box

# About 500 tokens of English, which is what most embedding models take.
DEFAULT_MAX_CHARS = 2000
# Less would not hold a word with the fences of a listing around it.
MIN_MAX_CHARS = 32

_GAP = "\n\n"
# Where a long text may be cut, from the best place to the worst: a line, a sentence, a word.
_BREAKS = (
    re.compile(r"\n"),
    re.compile(r"(?<=[.!?;:]) |(?<=[\u3002\uff01\uff1f\uff1b])"),
    re.compile(r" "),
)


class Span(NamedTuple):
    """Says where a passage's text is printed, from the offset `start` to the next span."""

    start: int
    page: int
    box: Box | None
    flagged: bool


@dataclass(frozen=True, kw_only=True)
class Passage:
    """Holds a whole paragraph, heading, item, listing or table as Markdown."""

    text: str
    spans: list[Span]
    # What each part of `text` needs around it: a table's header, or a listing's fences.
    opening: str = ""
    closing: str = ""
    # Of a heading: its level from 1, and its plain text.
    level: int = 0
    title: str = ""
    # Which of a split session's documents it is in, from 0.
    document: int = 0

    @property
    def markdown(self) -> str:
        """The whole passage."""
        return self.opening + self.text + self.closing

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """Build a passage from the object that the server sends. Unknown keys are ignored."""
        known = {name: fields[name] for name in cls.__annotations__}
        known["spans"] = [
            Span(start, page, Box(*box) if box else None, flagged)
            for start, page, box, flagged, *_ in fields["spans"]
        ]
        return cls(**known)


@dataclass(frozen=True)
class PageBox:
    """Locates a block on a page."""

    page: int
    box: Box


@dataclass(frozen=True, kw_only=True)
class Chunk:
    """Holds a part of one section as Markdown, and says where it is printed."""

    text: str
    # The titles of the sections that hold it, from the outermost.
    headings: list[str]
    pages: list[int]
    boxes: list[PageBox]
    # Whether a person should look at any of its pages.
    flagged: bool


class _Part(NamedTuple):
    text: str
    spans: list[Span]


def check_size(max_chars: int) -> None:
    """Raise ValueError if chunks cannot be made of this size."""
    if max_chars < MIN_MAX_CHARS:
        raise ValueError(f"max_chars is {max_chars}; give at least {MIN_MAX_CHARS}")


def _end_of_part(text: str, start: int, room: int, by_lines: bool) -> int:
    """Return the best place to end a part that begins at `start` and has at most `room` letters."""
    limit = start + room
    if limit >= len(text):
        return len(text)
    for pattern in _BREAKS:
        # A row or a line of code is always kept whole. A sentence is not worth half a chunk.
        is_always_taken = pattern is _BREAKS[-1] or (by_lines and pattern is _BREAKS[0])
        earliest = start + (1 if is_always_taken else room // 2)
        places = [found.start() for found in pattern.finditer(text, earliest, limit + 1)]
        if places := [place for place in places if start < place <= limit]:
            return places[-1]
    # A backslash stays with the character that it escapes.
    backslashes = room - len(text[start:limit].rstrip("\\"))
    return limit - 1 if backslashes % 2 and room > 1 else limit


def _spans_between(spans: list[Span], start: int, end: int) -> list[Span]:
    ends = [span.start for span in spans[1:]] + [end]
    return [
        span
        for span, span_end in zip(spans, ends, strict=True)
        if span.start < end and (span_end > start or span.start >= start)
    ]


def _cut(passage: Passage, first_size: int, size: int) -> Iterator[_Part]:
    """Cut a passage that is over `size`. The first part fills `first_size`, if it well can."""
    text, spans, opening, closing = passage.text, passage.spans, passage.opening, passage.closing
    by_lines = bool(opening)
    frame = len(opening) + len(closing)
    lines = text.split("\n")
    if not text or (2 * frame > size and frame + max(map(len, lines)) > size):
        # The header would leave no room for the rows, so it comes only once.
        later = [span._replace(start=span.start + len(opening)) for span in spans[1:]]
        text, spans, opening, closing, frame = passage.markdown, spans[:1] + later, "", "", 0
    # The first part holds a whole row, or else a fair share of a chunk.
    least = frame + len(lines[0]) if opening else size // 2
    start, room = 0, (first_size if first_size >= max(least, frame + 1) else size) - frame
    while start < len(text):
        end = _end_of_part(text, start, room, by_lines)
        if body := text[start:end].rstrip():
            yield _Part(opening + body + closing, _spans_between(spans, start, end))
        start, room = end + text[end : end + 1].isspace(), size - frame


@dataclass
class Chunker:
    """Takes a document's passages in order, and returns each chunk as soon as it is complete."""

    max_chars: int = DEFAULT_MAX_CHARS
    _document: int = field(default=0, init=False)
    _headings: list[Passage] = field(default_factory=list, init=False)
    _parts: list[_Part] = field(default_factory=list, init=False)
    # How many characters of the open chunk are taken, with the gap before a further part.
    _used: int = field(default=0, init=False)
    _has_body: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        check_size(self.max_chars)

    def add(self, passage: Passage) -> list[Chunk]:
        """Take the next passage, and return the chunks that it completes."""
        chunks = []
        if passage.document != self._document:
            chunks += self.close()
            self._document, self._headings = passage.document, []
        # Headings that follow each other stay together, since none makes a useful chunk alone.
        if passage.level and self._has_body:
            chunks += self.close()
        for part in self._parts_of(passage):
            if self._used + len(part.text) > self.max_chars:
                chunks += self.close()
            if passage.level:
                outer = [heading for heading in self._headings if heading.level < passage.level]
                self._headings = [*outer, passage]
            self._parts.append(part)
            self._used += len(part.text) + len(_GAP)
            self._has_body = not passage.level
        return chunks

    def _parts_of(self, passage: Passage) -> Iterator[_Part]:
        if len(passage.markdown) <= self.max_chars:
            yield _Part(passage.markdown, passage.spans)
            return
        for index, part in enumerate(_cut(passage, self.max_chars - self._used, self.max_chars)):
            if index:
                # Two parts of one passage never share a chunk.
                self._used = self.max_chars
            yield part

    def close(self) -> list[Chunk]:
        """End the open chunk, and return it in a list unless it is empty."""
        parts, self._parts, self._used, self._has_body = self._parts, [], 0, False
        if not parts:
            return []
        spans = [span for part in parts for span in part.spans]
        chunk = Chunk(
            # An item's indentation would make a listing of it at the start of a text.
            text=_GAP.join(part.text for part in parts).lstrip(),
            headings=[heading.title for heading in self._headings],
            pages=sorted({span.page for span in spans}),
            boxes=list(dict.fromkeys(PageBox(span.page, span.box) for span in spans if span.box)),
            flagged=any(span.flagged for span in spans),
        )
        return [chunk]


def chunks_of(passages: Iterable[Passage], max_chars: int = DEFAULT_MAX_CHARS) -> list[Chunk]:
    """Cut a whole document's passages into chunks of at most `max_chars` characters."""
    chunker = Chunker(max_chars)
    return [chunk for passage in passages for chunk in chunker.add(passage)] + chunker.close()
