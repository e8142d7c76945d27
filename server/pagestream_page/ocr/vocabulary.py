"""Knows the words and the letters of a page's languages, to choose between readings."""

import re
from collections.abc import Sequence

from pagestream_page.ocr.tesseract.traineddata import TrainedData

_NUMBER = re.compile(r"\W*\d+([-.,:/]\d+)*\W*")
_PUNCTUATED = re.compile(r"\W*(.*?)\W*", re.DOTALL)
# How much less likely a reading is for having a letter that none of the languages has.
_FOREIGN_ODDS = 0.02
STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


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
        return any(text in data.words for data in self._languages for text in spellings)

    def knows(self, word: str) -> bool:
        """Return whether a word is a number or is listed, and has punctuation that occurs."""
        if _NUMBER.fullmatch(word):
            return True
        core = bare(word)
        pattern = word.replace(core, " ", 1).translate(STRAIGHT_QUOTES)
        is_usual = len(pattern) < 3 or any(pattern in data.punctuation for data in self._languages)
        return is_usual and self.lists(core)

    def can_spell(self, word: str) -> bool:
        """Return whether the languages have all of a word's letters."""
        if word.isascii() or not self._languages:
            return True
        letters = filter(str.isalpha, word)
        return all(any(c in data.letters for data in self._languages) for c in letters)

    def odds(self, reading: str, if_known: float) -> float:
        """Return how much likelier a reading of one word is than its look alone suggests."""
        words = reading.split()
        # Ruling lines have been painted out, so an underscore at a word's end is a speck.
        if not self.can_spell(reading) or reading.strip("_") != reading:
            return _FOREIGN_ODDS
        # A space inside a number would make two numbers of it.
        is_known = all(self.lists(word) and self.knows(word) for word in words) if words[1:] else self.knows(reading)
        return if_known if words and is_known else 1
