"""Knows the words and the letters of a page's languages, to choose between readings."""

import re
from collections.abc import Sequence

from pagestream_page.ocr.tesseract.traineddata import TrainedData
from pagestream_page.scripts import BACKWARD

_NUMBER = re.compile(r"[^\w|]*\d+([-.,:/]\d+)*(?![.,][]|!])[^\w|]*")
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
        self._known: dict[str, bool] = {}

    def lists(self, word: str) -> bool:
        """Return whether a word list has the word, apart from its capitals and punctuation."""
        word = bare(word)
        # Words are read from the left, but listed as they are typed.
        word = word[::-1] if BACKWARD.match(word) else word
        spellings = [word]
        if word[:1].isupper():
            spellings += (
                [word.lower(), word.capitalize()]
                if word.isupper()
                else [word[0].lower() + word[1:]]
            )
        # A list may have either apostrophe, and must not decide which of them is printed.
        if "'" in word.translate(STRAIGHT_QUOTES):
            straight = [text.translate(STRAIGHT_QUOTES) for text in spellings]
            spellings = straight + [text.replace("'", "\u2019") for text in straight]
        return any(text in data.words for data in self._languages for text in spellings)

    def knows(self, word: str) -> bool:
        """Return whether a word is a number or is listed, and has punctuation that occurs."""
        if word not in self._known:
            self._known[word] = bool(_NUMBER.fullmatch(word)) or self._is_word(word)
        return self._known[word]

    def _is_word(self, word: str) -> bool:
        # The lists have every single letter, but a stroke that stands alone is a 1 or an I.
        if (core := bare(word)) == "l":
            return False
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
        is_known = all(map(self._is_word, words)) if words[1:] else self.knows(reading)
        return if_known if words and is_known else 1
