"""Works out how sure the model was of each block and word. Tokens of only markup do not count."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from pagestream.v1.document_pb2 import Word
from pagestream_page.doubts import least_sure
from pagestream_page.scripts import UNSPACED
from pagestream_server.document.blocks import Parsed
from pagestream_server.document.traced import ADDED

# A block lists its words below this: up to a tenth of them, or a handful if it is short.
_SURE = 0.9
_WORD = re.compile(rf"(?P<unspaced>[{UNSPACED}]+)|[^\s{UNSPACED}]+")


class Confidence:
    """Scores a page's text from `logprobs`, each an end offset in it and a log probability."""

    def __init__(self, logprobs: Sequence[tuple[int, float]]) -> None:
        self._ends = [end for end, _ in logprobs]
        # Rounding can put a certain token above 0, and a broken model gives NaN.
        self._logprobs = [-math.inf if math.isnan(p) else min(p, 0.0) for _, p in logprobs]

    def _tokens(self, parsed: Parsed) -> list[int | None]:
        """For each character of the block, the run of tokens that wrote it."""
        known = self._ends[-1] if self._ends else 0
        return [
            bisect_right(self._ends, at) if ADDED < at < known else None for at in parsed.places
        ]

    def _of(self, tokens: Sequence[int | None]) -> list[float]:
        return [self._logprobs[token] for token in dict.fromkeys(tokens) if token is not None]

    def _words(self, text: str, tokens: Sequence[int | None]) -> Iterator[Word]:
        for match in _WORD.finditer(text):
            start, last = match.span()
            # Where no space parts the words, the model's tokens do.
            inner = range(start + 1, last) if match["unspaced"] else ()
            for end in [*(at for at in inner if tokens[at] != tokens[at - 1]), last]:
                if (logprobs := self._of(tokens[start:end])) and text[start:end].strip():
                    confidence = round(math.exp(sum(logprobs)), 6)
                    yield Word(text=text[start:end], offset=start, confidence=confidence)
                start = end

    def mark(self, parsed: Parsed) -> None:
        """Set the block's `confidence` and `doubtful`, unless no token wrote its text."""
        block, tokens = parsed.block, self._tokens(parsed)
        if logprobs := self._of(tokens):
            block.confidence = round(math.exp(sum(logprobs) / len(logprobs)), 6)
            block.doubtful.extend(least_sure(self._words(block.text, tokens), _SURE))
