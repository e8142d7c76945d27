"""How two readings of a line become one."""

import numpy as np

from pagestream_page.geometry import Rect, Word
from pagestream_page.ocr import cascade, ctc, loaded, spacing
from pagestream_page.ocr.line_images import LineImage
from pagestream_page.ocr.vocabulary import Vocabulary
from tests.support.recognizers import models_of


def line(*words):
    """Each word is its text, its left and right edges, and its confidence."""
    return [Word(text, Rect(left, 0, right, 20), sure) for text, left, right, sure in words]


def test_the_surer_reading_wins_and_only_a_dispute_is_doubtful():
    first = line(("Total", 0, 50, 0.4), ("l2.5O", 70, 120, 0.3), ("duenow", 140, 220, 0.5))
    second = line(
        ("Total", 2, 52, 0.6),
        ("12.50", 70, 120, 0.99),
        ("due", 140, 170, 0.9),
        ("now", 185, 220, 0.9),
    )
    merged = cascade.merged(first, second, Vocabulary())
    assert [(word.text, word.confidence < 0.85) for word in merged] == [
        ("Total", False),
        ("12.50", True),
        ("due", False),
        ("now", False),
    ]


def test_only_the_unsure_run_of_a_line_is_cut_out():
    words = line(("a", 100, 140, 1), ("b", 160, 200, 0.2), ("c", 220, 260, 0.4), ("d", 280, 400, 1))
    image = LineImage(np.zeros((20, 300), np.uint8), left=100)
    (doubt,) = cascade.doubts(image, words, lambda word: word.confidence < 0.5)
    assert (doubt.words, doubt.confidence) == (slice(1, 3), 0.2)
    assert (doubt.image.left, doubt.image.pixels.shape[1]) == (150, 120)


def test_the_beam_search_sums_the_paths_of_each_reading():
    steps = np.array([[0.6, 0.4], [0.6, 0.4]], np.float32)
    assert list(ctc.best_path(steps, blank=0, space=2)) == []
    chances = ctc.readings(steps, 0, bool)
    assert {labels: round(chance, 2) for labels, chance in chances.items()} == {
        (): 0.36,
        (1,): 0.64,
    }


def test_a_typewriters_l_is_no_figure_and_its_false_spaces_are_closed():
    english = Vocabulary([loaded.trained_data(models_of().tesseract["eng"])])
    assert spacing.with_ells("[Sa1es] Bi11#7 Xq11 A1", english) == "[Sales] Bill#7 Xq11 A1"
    words = line(("Bi", 0, 22, 1), ("11", 28, 46, 1), ("to", 64, 86, 1), ("11", 102, 120, 1))
    mended = spacing.without_false_spaces(words, english, is_monospaced=True)
    assert [word.text for word in mended] == ["Bill", "to", "11"]
