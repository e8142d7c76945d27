"""Applies a person's correction to a page's blocks, Markdown, doubts and word boxes."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from pagestream.v1 import document_pb2 as pb
from pagestream.v1.service_pb2 import CorrectPageRequest, TextPlace
from pagestream_server.document import word_boxes
from pagestream_server.document.export import markdown
from pagestream_server.document.text_changes import Span, TextChanges
from pagestream_server.document.traced import Traced
from pagestream_server.errors import InvalidRequestError, TextChangedError

_LONGEST = 100_000


class _Field(NamedTuple):
    """Some text that can be changed: a block's, or a cell's."""

    place: TextPlace
    holder: pb.Block | pb.TableCell


def _fields(page: pb.Page) -> Iterator[_Field]:
    for index, block in enumerate(page.blocks):
        cells = [cell for row in block.rows for cell in row.cells]
        for at, cell in enumerate(cells):
            yield _Field(TextPlace(block=index, cell=at), cell)
        if not cells:
            yield _Field(TextPlace(block=index), block)


def _find(page: pb.Page, asked: CorrectPageRequest) -> tuple[_Field, int, int]:
    """The field, and where in it the old text starts and ends."""
    if asked.HasField("place"):
        same = (
            f for f in _fields(page) if (f.place, f.holder.text) == (asked.place, asked.old_text)
        )
        found = [(field, 0, len(asked.old_text)) for field in same]
    elif words := asked.old_text.split():
        # A keyboard may give a letter and its accent apart.
        forms = {unicodedata.normalize(form, " ".join(words)) for form in ("NFC", "NFD")}
        old = re.compile("|".join(r"\s+".join(map(re.escape, f.split())) for f in forms))
        found = [(f, *m.span()) for f in _fields(page) for m in old.finditer(f.holder.text)]
    else:
        block = page.blocks.add(label="text", page=page.number)
        found = [(_Field(TextPlace(block=len(page.blocks) - 1), block), 0, 0)]
    if not found:
        raise TextChangedError(
            f"page {page.number} does not have that text within a paragraph or a cell, and someone "
            f"may have changed it; look at its revision {page.revision}"
        )
    if len(found) > 1:
        raise InvalidRequestError(
            f"page {page.number} has that text {len(found)} times; give some of the words around it"
        )
    return found[0]


def _move_doubts(page: pb.Page, index: int, changes: TextChanges) -> None:
    """Drop the doubts of the words that were changed, and let the others follow their words."""
    block = page.blocks[index]
    lines = (line for line in page.lines if line.block == index)
    boxes = {word.offset: word.box for line in lines for word in line.words}
    for at in reversed(range(len(block.doubtful))):
        word = block.doubtful[at]
        if changes.keeps(word_boxes.span_of(word)):
            word.offset = changes.offsets[word.offset]
            if word.HasField("box") and word.offset in boxes:
                word.box.CopyFrom(boxes[word.offset])
        else:
            del block.doubtful[at]


def _replace(page: pb.Page, asked: CorrectPageRequest) -> None:
    (place, holder), start, end = _find(page, asked)
    block = page.blocks[place.block]
    old = block.text
    offset = word_boxes.cell_spans(block)[place.cell].start if block.rows else 0
    text = Traced.added(holder.text[:start] + asked.new_text + holder.text[end:])
    if len(text.text) > _LONGEST:
        raise InvalidRequestError(f"a block holds up to {_LONGEST:,} characters; add another")
    holder.text = (text.one_line() if block.rows else text.clean(block.label == "code")).text
    if block.rows:
        block.text = "\n".join("\t".join(cell.text for cell in row.cells) for row in block.rows)
    changes = TextChanges.between(old, block.text, Span(offset + start, offset + end))
    word_boxes.follow(page, place, old, changes)
    _move_doubts(page, place.block, changes)


def apply(page: pb.Page, asked: CorrectPageRequest) -> None:
    """Change the page. Raises unless the text to replace stands on it once."""
    if asked.old_text.strip() or asked.new_text.strip():
        _replace(page, asked)
    elif not asked.accept:
        raise InvalidRequestError("the correction is empty; give the old text and the new")
    has_text = any(block.text for block in page.blocks)
    if has_text and page.status == pb.PAGE_STATUS_FAILED:
        page.status = pb.PAGE_STATUS_SUSPECT
    if asked.accept or (has_text and page.status == pb.PAGE_STATUS_BLANK):
        page.status = pb.PAGE_STATUS_OK if page.blocks else pb.PAGE_STATUS_BLANK
        page.reason = page.detail = ""
    for block in page.blocks if asked.accept else ():
        del block.doubtful[:]
    # The engine's own text would keep what was replaced.
    page.raw = ""
    page.markdown, page.cached = markdown.render(page.blocks), False
