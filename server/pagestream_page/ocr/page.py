"""Recognises the text of a page: it finds the lines, chooses the recognisers and runs them."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec.structs import replace

from pagestream_page.geometry import Line, Recognition, Rect, Word
from pagestream_page.image import graphics
from pagestream_page.image.ink import Ink, around
from pagestream_page.inputs import UnreadableError
from pagestream_page.ocr import cascade, dirt, function_words, languages, line_images, loaded, text_lines, typography
from pagestream_page.ocr.bidi import in_reading_order
from pagestream_page.ocr.line_images import LineImage
from pagestream_page.ocr.models import PPOCR_LANGUAGES, Models
from pagestream_page.ocr.recognizer import Recognizer, confidence
from pagestream_page.ocr.text_lines import TextLine
from pagestream_page.ocr.vocabulary import Vocabulary
E = lambda n, d: float(os.environ.get(n, d))

_SAMPLE_LINES = 6
_SURE_IF_TURNED = _SURE_IF_RAISED = 0.75


class _Lines:
    def __init__(self, ink: Ink, lines: list[TextLine]) -> None:
        self.ink, self.all = ink, text_lines.in_order(lines)
        self.is_text = np.zeros(len(ink.components.boxes) + 1, bool)
        for line in lines:
            self.is_text[line.components + 1] = True
        self.image = cache(self._image)

    def _image(self, line: TextLine, turns: int = 0) -> LineImage:
        if line.outline:
            return line_images.from_outline(self.ink, line.outline)
        return line_images.from_components(self.ink, line, self.is_text, turns)

    def sample(self):
        longest = sorted(self.all, key=lambda line: -line.box.width)[: max(len(self.all) // 2, _SAMPLE_LINES)]
        longest.sort(key=lambda line: line.box.top)
        return longest[:: max(len(longest) // _SAMPLE_LINES, 1)][:_SAMPLE_LINES]


def _fitted(words, line):
    if not words:
        return words
    parts = line.parts
    middles = (parts[:, 0] + parts[:, 2])[:, None] / 2
    left, _, right, _ = np.array([word.box for word in words]).T
    nearest = np.maximum(left - middles, middles - right).argmin(axis=1)
    result = []
    for at, word in enumerate(words):
        own = parts[nearest == at] if len(line.components) else ()
        result.append(replace(word, box=around(own) if len(own) else word.box._replace(top=line.box.top, bottom=line.box.bottom)))
    return result

STATS = []
def recognize(ink, models, named, on_line, is_retry=False):
    ink, rules = graphics.without_ruling_lines(ink)
    lines = _Lines(ink, text_lines.find(ink, rules))
    files = models.tesseract
    vocab = lambda codes: Vocabulary([loaded.trained_data(files[c]) for c in codes])
    @cache
    def tess(code, line):
        return loaded.tesseract(files[code]).read(lines.image(line), vocab([code]))
    codes = languages.choose(files, named or languages.by_rank(list(files)), lines.sample(), tess) if files else []
    vocabulary = vocab(codes)
    first = lambda line: tess(codes[0], line)
    below, strong, trust = E("BELOW", .6), None, E("TRUST", 1)
    hard = False
    if models.ppocr and (not codes or codes[0] in PPOCR_LANGUAGES):
        strong = loaded.ppocr(models.ppocr.recognizers[-1])
        hard = not codes
        if codes:
            words = [w for line in lines.all for w in first(line)]
            share = sum(w.box.width for w in words if w.confidence < .6) / (sum(w.box.width for w in words) or 1)
            STATS.append(round(share, 2))
            hard = share > E("HARD", .12)
        if hard:
            seen = loaded.detector(models.ppocr.detector).find(ink, is_retry)
            lines = _Lines(ink, seen + text_lines.find(ink, rules, seen))
            below, trust = E("HBELOW", .9), E("HTRUST", 10)
            if len(models.ppocr.recognizers) > 1 or not codes:
                cheap = loaded.ppocr(models.ppocr.recognizers[0])
                first = lambda line: cheap.read(lines.image(line), vocabulary)
                strong = None if strong is cheap else strong
            else:
                tess.cache_clear()
    judge = dirt.Judge(ink, lines.is_text)
    read, unread, dismissed = [], [], []
    for line in lines.all:
        words = first(line)
        for code in codes[1:] if not hard else ():
            if cascade.doubts(lines.image(line), words, .85):
                words = cascade.merged(words, tess(code, line), vocabulary, 1)
        if strong and (line.outline or not judge.is_dirt(line, words)):
            if hard:
                unsure = [cascade.Doubt(slice(0, len(words)), lines.image(line), 0)] if min([w.confidence for w in words] or [0]) < below else []
            else:
                unsure = cascade.doubts(lines.image(line), words, below)
            words = cascade.reread(words, unsure, strong, vocabulary, trust)
        words = _fitted(words, line)
        if judge.is_dirt(line, words):
            words = []
        words = in_reading_order(words)
        if words:
            read.append(words); on_line(words)
        if judge.is_unread(line, words):
            unread.append(line.box)
        elif not words:
            dismissed.append(line.box)
    sure = (word.box for line in read if confidence(line) >= dirt.SURE for word in line)
    STATS.append("+".join(codes))
    return Recognition(read, rules, graphics.pictures(ink, [*sure, *unread]), unread, dismissed)
