"""The mending of amounts whose decimal mark was lost."""

import numpy as np
import pytest

from pagestream_page.geometry import Rect, Word
from pagestream_page.ocr.numbers import Amounts


def line(text):
    words, left = [], 0
    for word in text.split():
        words.append(Word(word, Rect(left, 0, left + 10 * len(word), 20), confidence=1))
        left = words[-1].box.right + 8
    return words


@pytest.mark.parametrize(
    ("read", "mended"),
    [
        ("Summe 23 78", "Summe 23,78"),
        ("fon 555 23 78", "fon 555 23 78"),
        ("fon (555) 23 78", "fon (555) 23 78"),
        ("fon +49 23 78", "fon +49 23 78"),
        ("fon 0555/ 23 78", "fon 0555/ 23 78"),
    ],
)
def test_an_amount_is_joined_and_a_telephone_number_is_not(read, mended):
    amounts = Amounts(lambda: [line("Netto 19,98 Steuer 3,80")])
    words = amounts.mended(line(read), np.zeros((0, 4), int))
    assert " ".join(word.text for word in words) == mended
