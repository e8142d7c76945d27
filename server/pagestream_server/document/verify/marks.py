"""Gives a model's words what the second reading knows of them: their boxes, and doubts."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby

from pagestream.v1 import document_pb2 as pb
from pagestream_page.geometry import Rect
from pagestream_server.document.verify.align import Written
from pagestream_server.document.verify.differences import Dispute

# A recogniser that is less sure than this of another word says nothing against the model's.
_SURE = 0.75
_SURE_OF_A_NUMBER = 0.2
# With less of its text found in print, a block keeps only its own box.
_FOUND = 0.7


def _against(word: Written) -> float:
    """How sure the second reader is of something else."""
    if word.is_maths or word.is_confirmed or not word.opposite:
        return 0
    return min(other.word.confidence for other in word.opposite)


def _is_doubtful(word: Written) -> bool:
    return _against(word) >= (_SURE_OF_A_NUMBER if any(map(str.isdigit, word.text)) else _SURE)


def _boxes(words: Sequence[Written]) -> Iterator[tuple[int, Written, Rect]]:
    """Each word with its line and box. Words share a box that is the nearest to them all."""
    anchor = next(word.opposite[0] for word in words if word.opposite)
    anchors = [anchor := word.opposite[0] if word.opposite else anchor for word in words]
    for anchor, pairs in groupby(zip(anchors, words, strict=True), lambda pair: pair[0]):
        sharing = [word for _, word in pairs]
        # A word that a hyphen breaks is whole at the end of its first line.
        printed = (o for word in sharing for o in word.opposite if o.line == anchor.line)
        box = Rect.around(other.word.box for other in [anchor, *printed])
        ends = list(accumulate(len(word.text) for word in sharing))
        for word, end in zip(sharing, ends, strict=True):
            left, right = (box.left + box.width * n / ends[-1] for n in (end - len(word.text), end))
            yield anchor.line, word, box._replace(left=left, right=right)


def lines(page: pb.Page, index: int, words: Sequence[Written]) -> list[pb.Line]:
    """Give the words of the page's block at `index` their boxes. Empty if too few are in print."""
    if sum(word.placed for word in words) <= _FOUND * sum(len(word.letters) for word in words):
        return []
    found, sides = [], (page.width, page.height) * 2
    for _, placed in groupby(_boxes(words), lambda item: item[0]):
        found.append(line := pb.Line(block=index))
        for _, word, rect in placed:
            left, top, right, bottom = (round(a / b, 4) for a, b in zip(rect, sides, strict=True))
            box = pb.Box(left=left, top=top, right=right, bottom=bottom)
            sure = round(1 - _against(word), 4)
            line.words.add(text=word.text, offset=word.offset, confidence=sure, box=box)
    return found


def _mark_block(
    page: pb.Page, index: int, words: list[Written], disputed: Mapping[Written, Dispute]
) -> None:
    block = page.blocks[index]
    page.lines.extend(found := lines(page, index, words))
    boxes = {word.offset: word.box for line in found for word in line.words}
    confirmed = {word.offset for word in words if word.letters and word.is_confirmed}
    doubtful = {word.offset: word for word in block.doubtful if word.offset not in confirmed}
    for word in filter(_is_doubtful, words):
        sure = round(1 - _against(word), 4)
        doubtful.setdefault(
            word.offset, pb.Word(text=word.text, offset=word.offset, confidence=sure)
        )
    for word, second_reading, sure in (disputed[word] for word in words if word in disputed):
        doubtful[word.offset] = pb.Word(
            text=word.text,
            offset=word.offset,
            confidence=round(1 - sure, 4),
            second_reading=second_reading,
        )
    kept = [copy.copy(word) for word in sorted(doubtful.values(), key=lambda w: w.confidence)]
    for one in kept:
        if one.offset in boxes:
            one.box.CopyFrom(boxes[one.offset])
    del block.doubtful[:]
    block.doubtful.extend(kept)


def mark(page: pb.Page, written: Sequence[Written], disputes: Iterable[Dispute]) -> None:
    """Set a page's `lines`, and each block's `doubtful`. A word that both readers have is not."""
    disputed = {dispute.word: dispute for dispute in disputes}
    for index, words in groupby(written, lambda word: word.block):
        _mark_block(page, index, list(words), disputed)
