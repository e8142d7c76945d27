"""On real receipts, how many of the pipeline engine's wrong words are marked as doubtful.

A word is wrong if the publishers' scorer finds something in it that their truth of the receipt has
nowhere. The marks are for the default recognisers, and are what makes checking only the marked
words worth a person's time: that finds most of the mistakes, for a tenth of the reading.
"""

import json
import re
from collections import Counter

from tests.bench import kept
from tests.bench.corpus import DOCUMENTS, existing
from tests.support import real_paper

FLAGS = {"recognizers": "auto,tesseract"}

REAL_PAPER = DOCUMENTS.parents[1] / "real-paper"
LEAST_SHARE_OF_WRONG = 0.5
MOST_SHARE_OF_ALL = 0.1


def _words(page):
    """Yield each word of a page, and whether it is marked."""
    for block in page.blocks:
        marked = [range(word.offset, word.offset + len(word.text)) for word in block.doubtful]
        for word in re.finditer(r"\S+", block.text):
            yield word[0], any(m.start < word.end() and word.start() < m.stop for m in marked)


def _score(recognizer, truths, tokens_of):
    count = Counter()
    for name, truth in truths.items():
        right = tokens_of(" ".join(truth["lines"]))
        page = kept.reading(REAL_PAPER / f"receipts/{name}.jpg", recognizer).content
        for text, is_marked in _words(page):
            if tokens := tokens_of(text):
                is_wrong = not tokens.keys() <= right.keys()
                count.update(words=1, wrong=is_wrong, marked=is_marked, both=is_wrong and is_marked)
    return {
        "words": count["words"],
        "wrong": count["wrong"],
        "marked": count["marked"],
        "wrong_and_marked": count["both"],
        "share_of_wrong": round(count["both"] / count["wrong"], 3),
        "share_of_all": round(count["marked"] / count["words"], 3),
    }


async def run(_folder, recognizers):
    truths = json.loads(existing(REAL_PAPER / "receipts.json").read_text())
    tokens_of = real_paper.scorer(REAL_PAPER).words
    kept.use_one_core()
    figures = {name: _score(name, truths, tokens_of) for name in recognizers.split(",")}
    first = next(iter(figures.values()))
    is_useful = first["share_of_wrong"] >= LEAST_SHARE_OF_WRONG
    return figures | {"passed": is_useful and first["share_of_all"] <= MOST_SHARE_OF_ALL}
