"""Applies a person's correction to a page's blocks, Markdown, doubts and word boxes."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from pagestream.v1 import document_pb2 as pb
from pagestream.v1.service_pb2 import CorrectPageRequest, DoubtfulWord, TextPlace
from pagestream_server.document import word_boxes
from pagestream_server.document.export import markdown
from pagestream_server.document.text_changes import Span, TextChanges
from pagestream_server.document.traced import Traced
from pagestream_server.document.verify import disputes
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


def _tidied(text: str, block: pb.Block) -> str:
    """Return typed text as this block, or a cell of it, would store it."""
    typed = Traced.added(text)
    return (typed.one_line() if block.rows else typed.clean(block.label == "code")).text


def _has_text(page: pb.Page, field: _Field, asked: CorrectPageRequest) -> bool:
    """Return whether a field holds the old text, or holds the new because this is a repeat."""
    block = page.blocks[field.place.block]
    expected = asked.old_text, _tidied(asked.old_text, block), _tidied(asked.new_text, block)
    return field.holder.text in expected


def _find(page: pb.Page, asked: CorrectPageRequest) -> tuple[_Field, int, int]:
    """The field, and where in it the old text starts and ends."""
    if asked.HasField("place"):
        same = (f for f in _fields(page) if f.place == asked.place and _has_text(page, f, asked))
        found = [(field, 0, len(field.holder.text)) for field in same]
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
    text = holder.text[:start] + asked.new_text + holder.text[end:]
    if len(text) > _LONGEST:
        raise InvalidRequestError(f"a block holds up to {_LONGEST:,} characters; add another")
    holder.text = _tidied(text, block)
    if block.rows:
        block.text = "\n".join("\t".join(cell.text for cell in row.cells) for row in block.rows)
    changes = TextChanges.between(old, block.text, Span(offset + start, offset + end))
    word_boxes.follow(page, place, old, changes)
    _move_doubts(page, place.block, changes)


def _confirm(page: pb.Page, word: DoubtfulWord) -> None:
    """Drop the doubt about one word. It is no error if someone else has done so."""
    block = page.blocks[word.block] if 0 <= word.block < len(page.blocks) else pb.Block()
    for at, doubtful in enumerate(block.doubtful):
        if (doubtful.offset, doubtful.text) == (word.offset, word.text):
            del block.doubtful[at]
            return
    if not (word.text and word.offset >= 0 and block.text.startswith(word.text, word.offset)):
        raise TextChangedError(
            f"page {page.number} does not have that word there, and someone may have changed it; "
            f"look at its revision {page.revision}"
        )


def apply(page: pb.Page, asked: CorrectPageRequest) -> None:
    """Change the page. Raises unless the text to replace stands on it once."""
    if asked.HasField("confirm"):
        if asked.old_text or asked.new_text:
            raise InvalidRequestError("a correction confirms a word or changes text; send two")
        _confirm(page, asked.confirm)
    elif asked.old_text.strip() or asked.new_text.strip():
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
    disputes.settle(page)
    # The engine's own text would keep what was replaced.
    page.raw = ""
    page.markdown, page.cached = markdown.render(page.blocks), False
