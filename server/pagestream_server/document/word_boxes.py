"""Gives the words of a correction their boxes, where the words that they replace were printed."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate, groupby

from pagestream.v1 import document_pb2 as pb
from pagestream.v1.service_pb2 import TextPlace
from pagestream_page.geometry import Rect
from pagestream_page.results import rect_of
from pagestream_page.scripts import runs_backward
from pagestream_server.document.text_changes import Span, TextChanges

# Of a line's height: a letter is about this wide, and readers take a gap of this size for a space.
_LETTER_WIDTH = 0.42
_SPACE_WIDTH = 0.3
# Words that would be squeezed to less than this make their neighbours move up.
_MIN_SQUEEZE = 0.5


@dataclass
class _Word:
    text: str
    # Where it stands in the block's text: in the old one at first, and then in the new.
    span: Span
    line: int
    box: Rect
    confidence: float = 1
    # It has yet to be given a box of its own.
    is_new: bool = False


def _stem(word: str) -> str:
    """Return a printed word without the hyphen that may break it, which the text lacks."""
    return word.rstrip("-\N{SOFT HYPHEN}") or word


def span_of(word: pb.Word) -> Span:
    """Return where a printed word stands in its block's text."""
    return Span(word.offset, word.offset + len(_stem(word.text)))


def _printed_words(page: pb.Page, index: int) -> list[_Word]:
    words = []
    for number, line in enumerate(page.lines):
        for word in line.words if line.block == index else ():
            words.append(
                _Word(word.text, span_of(word), number, rect_of(word.box), word.confidence)
            )
    return words


def cell_spans(block: pb.Block) -> list[Span]:
    """Return where each cell of a table stands in the block's text."""
    spans, start = [], 0
    for row in block.rows:
        for cell in row.cells:
            spans.append(Span(start, start + len(cell.text)))
            start += len(cell.text) + 1
        if not row.cells:
            start += 1
    return spans


def _grid_places(block: pb.Block) -> list[tuple[int, int]]:
    """Return the row and the column of each cell."""
    places, free_from = [], dict[int, int]()
    for down, row in enumerate(block.rows):
        across = 0
        for cell in row.cells:
            while free_from.get(across, 0) > down:
                across += 1
            places.append((down, across))
            for _ in range(min(max(cell.column_span, 1), len(block.text) + 1)):
                free_from[across] = down + cell.row_span
                across += 1
    return places


def _cell_box(block: pb.Block, cell: int, words: list[_Word]) -> Rect:
    """Return the room of a cell, where the print of its row crosses that of its column."""
    places, starts = _grid_places(block), [span.start for span in cell_spans(block)]
    row, column = places[cell]
    located = [(places[bisect_left(starts, word.span.start + 1) - 1], word.box) for word in words]
    in_row = [box for (down, _), box in located if down == row]
    in_column = [box for (_, across), box in located if across == column]
    table = rect_of(block.box)
    width = table.width / (1 + max(across for _, across in places))
    height = table.height / len(block.rows)
    even = Rect(0, 0, width, height).moved(table.left + column * width, table.top + row * height)
    sides = Rect.around(in_column) if in_column else even
    level = in_row[0] if in_row else even
    return Rect(sides.left, level.top, sides.right, level.bottom)


def _new_words(text: str, span: Span, old: list[_Word]) -> list[_Word]:
    """Share the words in a span of the new text out among the places of some old words."""
    found = list(re.compile(r"\S+").finditer(text, *span))
    if len(found) == len(old):
        hosts = [(word.line, word.box) for word in old]
    else:
        lines = [
            (line, Rect.around(word.box for word in words))
            for line, words in groupby(old, lambda word: word.line)
        ]
        ends = list(accumulate(box.width for _, box in lines))
        middles = ((sum(word.span()) / 2 - span.start) / (span.end - span.start) for word in found)
        hosts = [lines[bisect_left(ends, middle * ends[-1])] for middle in middles]
    return [
        _Word(word[0], Span(*word.span()), line, box, is_new=True)
        for word, (line, box) in zip(found, hosts, strict=True)
    ]


def _replaced(words: list[_Word], text: str, changes: TextChanges) -> list[_Word]:
    """Return the words with their new offsets, and with new ones where some were replaced.

    Words that are only added are not placed.
    """
    result = []
    runs = [(key, list(run)) for key, run in groupby(words, lambda word: changes.keeps(word.span))]
    for is_kept, run in runs:
        if is_kept:
            for word in run:
                start = changes.offsets[word.span.start]
                word.span = Span(start, start + word.span.end - word.span.start)
            result += run
            continue
        whole = Span(run[0].span.start, run[-1].span.end)
        # A printed word may have more in it than was changed, as a run of Chinese has.
        kept = [changes.offsets[at] for at in range(*whole) if at in changes.offsets]
        edges = [kept[0], kept[-1] + 1] if kept else []
        for change in changes.changes:
            if change.old.meets(whole) and change.new.start < change.new.end:
                edges += change.new
        if edges:
            result += _new_words(text, Span(min(edges), max(edges)), run)
    return result


def _is_in(field: Span, word: _Word) -> bool:
    return field.start <= word.span.start < field.end


def _added(text: str, span: Span, neighbours: list[_Word]) -> list[_Word]:
    """Put the words in a span just after the neighbour before them, or else before the first."""
    before = [word for word in neighbours if word.span.start < span.start]
    anchor = before[-1] if before else neighbours[0]
    is_to_the_right = bool(before) != runs_backward(anchor.text)
    edge = anchor.box.right if is_to_the_right else anchor.box.left
    point = _Word("", span, anchor.line, anchor.box._replace(left=edge, right=edge))
    return _new_words(text, span, [point])


def _unplaced(text: str, changes: TextChanges, words: list[_Word]) -> list[Span]:
    """Return the spans of the new text that replace no printed word."""
    spans = [change.new for change in changes.changes if text[slice(*change.new)]]
    return [span for span in spans if not any(span.meets(word.span) for word in words)]


def _fit(line: list[_Word], first: int, stop: int, bounds: Rect, aspect: float) -> None:
    """Spread the new words `line[first:stop]` over their place, and over more if they need it.

    `bounds` limits the line, and `aspect` is the page's height over its width.
    """
    own = Rect.around(word.box for word in line[first:stop])
    em = own.height * aspect
    space = _SPACE_WIDTH * em

    def needed(squeeze: float) -> float:
        letters = sum(len(word.text) for word in line[first:stop])
        return squeeze * letters * _LETTER_WIDTH * em + (stop - first - 1) * space

    left, right = own.left, own.right
    while right - left < needed(_MIN_SQUEEZE):
        # The free room on both sides is taken first, and then the place of one more neighbour.
        free_left = line[first - 1].box.right + space if first else min(left, bounds.left)
        free_right = line[stop].box.left - space if stop < len(line) else max(right, bounds.right)
        left = max(free_left, min(left, free_right - needed(1)))
        right = min(free_right, left + needed(1))
        if right - left >= needed(_MIN_SQUEEZE) or stop - first == len(line):
            break
        if stop < len(line):
            left, right, stop = min(left, line[stop].box.left), line[stop].box.right, stop + 1
        else:
            left, first = line[first - 1].box.left, first - 1
    # What does not fit even into the whole line is set smaller, so that its spaces stay spaces.
    scale = min((right - left) / (needed(_MIN_SQUEEZE) or 1), 1)
    top = own.centre[1] - scale * own.height / 2
    words = line[first:stop]
    letter = (right - left - (len(words) - 1) * space * scale) / sum(len(w.text) for w in words)
    for word in words:
        word.box = Rect(left, top, left + len(word.text) * letter, top + scale * own.height)
        word.is_new = False
        left = word.box.right + space * scale


def _set_line(words: list[_Word], bounds: Rect, aspect: float) -> None:
    """Give each new word in one line of a paragraph or a cell a box of its own."""
    line = words[::-1] if runs_backward(" ".join(word.text for word in words)) else words
    for first, word in enumerate(line):
        if word.is_new:
            stop = first + 1
            while stop < len(line) and line[stop].is_new and line[stop].box == word.box:
                stop += 1
            _fit(line, first, stop, bounds, aspect)


def _as_line(index: int, words: list[_Word]) -> pb.Line:
    line = pb.Line(block=index)
    for word in words:
        left, top, right, bottom = (round(edge, 5) for edge in word.box)
        box = pb.Box(left=left, top=top, right=right, bottom=bottom)
        line.words.add(text=word.text, offset=word.span.start, confidence=word.confidence, box=box)
    return line


def _corrected(
    page: pb.Page, place: TextPlace, words: list[_Word], changes: TextChanges
) -> list[_Word]:
    block = page.blocks[place.block]
    text, bounds = block.text, rect_of(block.box)
    field = cell_spans(block)[place.cell] if block.rows else Span(0, len(text))
    first_box = words[0].box
    words = _replaced(words, text, changes)
    neighbours = [word for word in words if _is_in(field, word)]
    if block.rows:
        bounds = _cell_box(block, place.cell, words)
    for span in _unplaced(text, changes, words):
        if neighbours:
            words += _added(text, span, neighbours)
        else:
            # It has a line to itself, whose number no other has.
            box = bounds if block.rows else first_box
            words += _new_words(text, span, [_Word("", span, -1, box)])
    words.sort(key=lambda word: word.span.start)
    edited = (word for word in words if _is_in(field, word))
    for _, line in groupby(edited, lambda word: word.line):
        _set_line(list(line), bounds, page.height / page.width if page.width else 1)
    return words


def follow(page: pb.Page, place: TextPlace, old_text: str, changes: TextChanges) -> None:
    """Bring the lines of a block up to date with its new text. Other words keep their boxes."""
    words = _printed_words(page, place.block)
    if not words:
        return
    if all(old_text[slice(*word.span)] == _stem(word.text) for word in words):
        words = _corrected(page, place, words, changes)
    else:
        # A box could keep an old word. Without any, the PDF finds the block's lines by its ink.
        words = []
    lines = [line for line in page.lines if line.block != place.block]
    lines += [
        _as_line(place.block, list(line)) for _, line in groupby(words, lambda word: word.line)
    ]
    del page.lines[:]
    page.lines.extend(sorted(lines, key=lambda line: line.block))
