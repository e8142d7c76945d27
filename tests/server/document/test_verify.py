"""The second reader's verdicts on real readings, and on those with faults put into them."""

import asyncio
import random

import pytest

from pagestream.v1 import document_pb2 as pb
from pagestream_page.geometry import Recognition, Rect
from pagestream_server.document.verify import verdict
from tests.server.document.second_readings import LINES, checked, printed
from tests.support import faults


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


def test_a_number_that_an_unsure_reader_reads_otherwise_is_doubtful_and_has_its_box():
    page = checked(" ".join(LINES).replace("1,250.00", "125.000"), printed(LINES, 0.75))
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
    page = checked(text, second, label)
    assert (page.status, page.reason) == (pb.PAGE_STATUS_OK, "unchecked_illegible")
    assert not page.check


@pytest.mark.parametrize("answer", [faults.REFUSAL, "No."])
@pytest.mark.parametrize("lines", [["Part One"], ["Tea 2.50", "Total 2.50"], LINES], ids=str)
def test_a_text_that_is_not_the_pages_is_flagged_however_little_print_there_is(lines, answer):
    assert checked(answer, printed(lines)).status == pb.PAGE_STATUS_SUSPECT
    page = checked(" ".join(lines), printed(lines))
    assert (page.reason, page.check) == ("", pb.PAGE_CHECK_FULL)


def test_a_few_words_for_a_page_of_unreadable_print_are_flagged():
    rows = [Rect(0, top, 900, top + 30) for top in range(100, 900, 40)]
    assert checked(faults.REFUSAL, Recognition([], unread=rows)).reason == "mismatch"


def test_a_refusal_is_known_by_its_words_unless_they_are_printed():
    refusal = "I'm sorry, but I can't help with that."
    photo = Recognition([], pictures=[Rect(0, 0, 1000, 1000)])
    assert checked(refusal, photo).detail == "the model refused to read it"
    assert checked(refusal, printed([refusal])).reason == ""


def test_a_picture_is_checked_only_if_the_model_wrote_no_text_for_it():
    photo = Recognition([], pictures=[Rect(0, 0, 1000, 1000)])
    assert checked("", photo, "image").check == pb.PAGE_CHECK_FULL
    assert checked("A cat asleep on a warm wall", photo).reason == "unchecked_illegible"


def test_a_page_that_is_flagged_already_is_compared_and_keeps_its_reason():
    page = pb.Page(width=1000, height=1000, status=pb.PAGE_STATUS_TRUNCATED, reason="cap")
    page.blocks.add(label="text", text=LINES[0])
    verdict.verify(page, printed(LINES))
    assert (page.reason, page.check, len(page.lines)) == ("cap", pb.PAGE_CHECK_FULL, 1)
