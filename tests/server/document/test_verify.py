"""The second reader's verdicts on real readings, and on those with faults put into them."""

import asyncio
import random

import pytest

from pagestream.v1 import document_pb2 as pb
from pagestream_page.geometry import Recognition, Rect, Word
from pagestream_server.document.verify import verdict
from tests.support import faults

LINES = [
    "The carrier will call before noon and asks",
    "that the side gate be left open for the van",
    "Your order of 14 spades costs 1,250.00 in all",
]


def printed(lines, confidence=0.95):
    def words(row, line):
        for at, text in enumerate(line.split()):
            yield Word(
                text, Rect(100 * at, top := 400 + 40 * row, 100 * at + 90, top + 30), confidence
            )

    return Recognition([list(words(*line)) for line in enumerate(lines)])


def checked(text, second, label="text"):
    page = pb.Page(width=1000, height=1000, status=pb.PAGE_STATUS_OK)
    page.blocks.add(label=label, text=text)
    verdict.verify(page, second)
    return page


@pytest.fixture(scope="module")
def readings(model_outputs):
    return asyncio.run(faults.of_unlimited_ocr(model_outputs / "v1"))


@pytest.mark.slow
def test_real_readings_pass_and_their_faults_do_not(readings):
    rng = random.Random(3)
    for one, other in zip(readings, readings[1:] + readings[:1], strict=True):
        assert faults.reason(one.page, one.second) == ""
        assert faults.reason(faults.shifted(one.page, other.page), one.second) == "mismatch"
        assert faults.reason(faults.dropped(one.page, rng), one.second) == "missing"
        assert faults.reason(faults.invented(one.page, other.page, rng), one.second) == "invented"


def test_a_number_that_differs_is_doubtful_and_has_its_box():
    page = checked(" ".join(LINES).replace("1,250.00", "125.000"), printed(LINES, 0.85))
    [word] = page.blocks[0].doubtful
    assert (page.reason, word.text) == ("", "125.000")
    assert (word.box.left, word.box.top) == (0.6, 0.48)
    assert [len(line.words) for line in page.lines] == [8, 10, 9]


def test_case_accents_and_broken_words_are_no_disagreement():
    page = checked(
        "Caf\xe9 extraordinary and plain", printed(["CAFE extra-", "ordinary, and plain."])
    )
    assert (page.reason, list(page.blocks[0].doubtful)) == ("", [])


@pytest.mark.parametrize(
    ("text", "second", "label"),
    [
        (" ".join(LINES), printed(["wvw mnu lllv uunm wmw nnu vvl mwm"] * 3, 0.3), "text"),
        (" ".join(LINES), Recognition([]), "text"),
        ("\u041f\u0440\u0438\u0432\u0435\u0442 " * 12, printed(["IIpuBeT " * 6] * 2, 0.85), "text"),
        (r"\sum_{i=0}^{n} \alpha_i x^i = \frac{p(x)}{q(x)}", printed(["Laix = p q"]), "equation"),
    ],
    ids=["handwriting", "nothing", "another script", "a formula"],
)
def test_what_the_second_reader_cannot_read_is_not_held_against_the_model(text, second, label):
    assert checked(text, second, label).status == pb.PAGE_STATUS_OK
