"""Knows the words and the letters of a page's languages, to choose between readings."""

import re
from collections.abc import Sequence

from pagestream_page.ocr.tesseract.traineddata import TrainedData

_NUMBER = re.compile(r"\W*\d+([-.,:/]\d+)*\W*")
_PUNCTUATED = re.compile(r"[\W_]*(.*?)[\W_]*", re.DOTALL)
# How much less likely a reading is for having a letter that none of the languages has.
_FOREIGN_ODDS = 0.02


def bare(word: str) -> str:
    """Return a word without the punctuation around it."""
    match = _PUNCTUATED.fullmatch(word)
    return match[1] if match else word


class Vocabulary:
    """Pools the word lists and alphabets of some languages. With none, it knows only numbers."""

    def __init__(self, languages: Sequence[TrainedData] = ()) -> None:
        self._languages = languages

    def lists(self, word: str) -> bool:
        """Return whether a word list has the word, apart from its capitals and punctuation."""
        word = bare(word)
        spellings = {word, word.lower(), word.capitalize()} if word.isupper() else {word}
        spellings.add(word[:1].lower() + word[1:])
        return any(text in data.dictionary for data in self._languages for text in spellings)

    def knows(self, word: str) -> bool:
        """Return whether a word is a number, or is listed."""
        return bool(_NUMBER.fullmatch(word)) or self.lists(word)

    def can_spell(self, word: str) -> bool:
        """Return whether the languages have all of a word's letters."""
        if word.isascii() or not self._languages:
            return True
        letters = filter(str.isalpha, word)
        return all(any(c in data.letters for data in self._languages) for c in letters)

    def odds(self, word: str, if_known: float) -> float:
        """Return how much likelier a reading is than its look alone suggests."""
        if self.knows(word):
            return if_known
        return 1 if self.can_spell(word) else _FOREIGN_ODDS
