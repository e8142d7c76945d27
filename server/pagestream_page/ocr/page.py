"""Recognises the text of a page, line by line."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from pagestream_page.geometry import Line, Recognition, Rect
from pagestream_page.image import graphics
from pagestream_page.image.ink import Ink
from pagestream_page.ocr import cleaning, dashes, dirt, function_words, plan, sideways
from pagestream_page.ocr.cleaning import Cleaned
from pagestream_page.ocr.finishing import Finisher
from pagestream_page.ocr.reader import Reader
from pagestream_page.ocr.recognizer import confidence
from pagestream_page.options import ReadOptions

# Sure words cover at least this share of the box of a line that has been read.
_READ_AFTER_ALL = 0.5


class _Outcome(NamedTuple):
    """Holds what came of one line. With no words it is dirt, unless it `is_unread`."""

    box: Rect
    words: Line
    is_unread: bool = False


def _text_lines(how: plan.Plan, reader: Reader, judge: dirt.Judge) -> Iterator[_Outcome]:
    finisher = Finisher(how)
    level, turned, unread = sideways.read(how, filter(judge.is_plainly_text, how.lines.all))
    parted = [finisher.without_superscripts(line) for line in level]
    readings = reader.read([line for line, _ in parted])
    for (line, raised), words in zip(parted, readings, strict=True):
        ornaments = [word for word in words if finisher.is_ornament(word, line)]
        rest = [word for word in words if word not in ornaments]
        is_text = bool(rest) and not judge.is_dirt(line, rest)
        if ornaments and not line.outline:
            is_text &= confidence(rest) >= dirt.SURE or judge.makes_sense(rest)
        words = finisher.finished(line, words, ornaments, raised) if is_text else []
        # The words beside an ornament need not fill the line.
        yield _Outcome(line.box, words, not (ornaments and words) and judge.is_unread(line, words))
    for word in turned:
        yield _Outcome(word.box, [word])
    for box in unread:
        yield _Outcome(box, [], is_unread=True)


def _outcomes(
    how: plan.Plan, reader: Reader, judge: dirt.Judge, cleaned: Cleaned
) -> Iterator[_Outcome]:
    """Yield the text lines, each with the check box before it, and then what stands alone."""
    boxes, text = list(cleaned.check_boxes), list[Rect]()
    for box, words, is_unread in _text_lines(how, reader, judge):
        own = next((one for one in boxes if words and one.is_before(box)), None)
        if own:
            boxes.remove(own)
            words = [own.as_word(), *words]
        text += [box] if confidence(words) >= dirt.SURE else []
        yield _Outcome(box, words, is_unread)
    for comb in cleaned.comb_words:
        word = comb.read([how.strong or how.first, *how.other_looks], how.vocabulary)
        yield _Outcome(comb.box, [word] if word.text else [], len(word.text) != comb.length)
    # With no label and no empty one like it, a square with ink in it is a part of a picture.
    is_form = any(not one.is_checked for one in cleaned.check_boxes)
    boxes = [one for one in boxes if is_form or any(map(one.is_after, text))]
    for word in chain((one.as_word() for one in boxes), dashes.find(how.lines, text)):
        yield _Outcome(word.box, [word])


def recognize(ink: Ink, options: ReadOptions, on_line: Callable[[str], object]) -> Recognition:
    """Return the words, ruling lines and pictures of an upright page. Raises ModelError.

    `on_line` gets each line's text as soon as it is final.
    """
    cleaned = cleaning.clean(ink)
    ink, rules = cleaned.ink, cleaned.rules
    how = plan.make(cleaned, options)
    judge = dirt.Judge(how)
    reader = Reader(how, judge)
    lines, dismissed = [], []
    unread, lost = list[Rect](), list[Rect]()
    for box, words, is_unread in _outcomes(how, reader, judge, cleaned):
        # A sample's edges cut through lines.
        if options.extent == "sample" and (box.top < 2 or box.bottom > len(ink.grey) - 2):
            continue
        if words:
            lines.append(words)
            on_line(Recognition([words]).text)
        if is_unread:
            (unread if words else lost).append(box)
        elif not words:
            dismissed.append(box)
    sure = [word.box for line in lines if confidence(line) >= dirt.SURE for word in line]
    # The detector may have seen the same print as a line of its own.
    unread += [box for box in lost if sum(map(box.overlap, sure)) < _READ_AFTER_ALL * box.area]
    texts = [word.text for line in lines for word in line]
    languages = (
        [*reader.languages] or options.languages or function_words.likely_languages(texts)[:1]
    )
    is_guessed = how.language and not (options.languages or how.is_hard)
    return Recognition(
        lines,
        rules,
        graphics.pictures(ink, [*sure, *unread]),
        unread,
        dismissed,
        tuple(languages),
        function_words.missing_language(texts, options.models.tesseract) if is_guessed else "",
    )
