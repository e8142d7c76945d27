"""Chooses the words that a block lists as doubtful."""

from collections.abc import Iterable

from pagestream.v1.document_pb2 import Word

# A short block may list this many, although that is over a tenth of its words.
_HANDFUL = 5


def least_sure(words: Iterable[Word], below: float) -> list[Word]:
    """Return the least sure words under `below`: up to five, or a tenth if that is more."""
    ranked = sorted(words, key=lambda word: word.confidence)
    return [word for word in ranked[: max(_HANDFUL, len(ranked) // 10)] if word.confidence < below]
