"""A changed number or a dropped word flags its page, and a matter of form does not."""

import pytest

from pagestream.v1 import document_pb2 as pb
from pagestream.v1.service_pb2 import CorrectPageRequest
from pagestream_server.document import edit
from tests.server.document.readings import FOOT, TOP, block, paragraphs, read, stitched, viewer
from tests.server.document.second_readings import LINES, checked, printed

PRINT = [*LINES, "and it is not to be paid before the spring"]
TEXT = " ".join(PRINT)


def disputed(page):
    words = (word for one in page.blocks for word in one.doubtful)
    return [(word.text, word.second_reading) for word in words if word.second_reading]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("1,250.00", "7,250.00", ("7,250.00", "1,250.00")),
        ("1,250.00", "250.00", ("250.00", "1,250.00")),
        ("1,250.00", "11,250.00", ("11,250.00", "1,250.00")),
        ("1,250.00", "125,000", ("125,000", "1,250.00")),
        ("14", "41", ("41", "14")),
        (" not", "", ("is", "is not")),
        (" not to be", "", ("is", "is not to be")),
        (" asks", "", ("and", "and asks")),
        ("The ", "", ("carrier", "The carrier")),
        (" 1,250.00", "", ("costs", "costs 1,250.00")),
    ],
)
def test_a_changed_number_or_a_dropped_word_flags_the_page(old, new, expected):
    page = checked(TEXT.replace(old, new), printed(PRINT))
    assert (page.status, page.reason) == (pb.PAGE_STATUS_SUSPECT, "disputed")
    assert disputed(page) == [expected]
    assert page.detail == 'the second reader reads "{1}" where the text has "{0}"'.format(*expected)


@pytest.mark.parametrize(
    ("print_", "text"),
    [
        ("it costs 1,250.00 in all", "it costs 1250.00 in all"),
        ("it costs 1.250,00 in all", "it costs 1,250.00 in all"),
        ("it costs 1 250 000 in all", "it costs 1,250,000 in all"),
        ("it costs 1250000 in all", "it costs 1 250 000 in all"),
        ("it costs 528 in all", "it costs 5.28 in all"),
        ("it costs 1O5 in all", "it costs 105 in all"),
        ("it costs \u0661\u0662 in all", "it costs 12 in all"),
        ("120. it is due now", "it is due now"),
        ("iii) it is due now", "it is due now"),
        ("due since 1999\u00b3 or so", "due since 1999 or so"),
        ("due since 1999\u00b3 or so", "due since 19993 or so"),
        ("due since 12 then or so", "due since then or so"),
        ("where x2 sin 100 holds here", r"where $x^{2} \sin 10^{2}$ holds here"),
        ("it is an extra-|ordinary sum", "it is an extraordinary sum"),
        ("it can not be so", "it cannot be so"),
        ("first of all|second of all", "second of all first of all"),
    ],
)
def test_a_matter_of_form_is_no_dispute(print_, text):
    page = checked(f"{TEXT} {text}", printed([*PRINT, *print_.split("|")], 0.999))
    assert (page.status, page.check) == (pb.PAGE_STATUS_OK, pb.PAGE_CHECK_FULL)


def test_a_running_head_may_be_left_out():
    second = printed(["Garden Tools 123", *[""] * 8, *PRINT], top=40)
    assert checked(f"123 {TEXT}", second).status == pb.PAGE_STATUS_OK


def test_a_cell_is_found_among_its_twins():
    cells = ["Spain", "100", "0", "0", "Italy", "100", "0", "1", "Malta", "100", "1", "0"]
    second = printed([" ".join(cells[at : at + 4]) for at in (0, 4, 8)])
    second.lines[:] = [[word] for line in second.lines for word in line]
    cells[6] = "1"
    [word] = [w for w in checked(" ".join(cells), second).blocks[0].doubtful if w.second_reading]
    assert (word.offset, word.second_reading) == (len("Spain 100 0 0 Italy 100 "), "0")


@pytest.mark.parametrize(("confidence", "reason"), [(0.95, ""), (0.995, "disputed")])
def test_on_poor_print_only_a_reader_that_is_certain_counts(confidence, reason):
    poor = [line.replace("e", "c", 2) for line in PRINT]
    assert checked(TEXT.replace("1,250", "7,250"), printed(poor, confidence)).reason == reason


def test_corrections_end_the_disputes_one_by_one_and_then_the_flag():
    page = checked(TEXT.replace("1,250", "7,250").replace(" not", ""), printed(PRINT, 0.999))
    edit.apply(page, CorrectPageRequest(old_text="noon", new_text="midday"))
    assert len(disputed(page)) == 2
    edit.apply(page, CorrectPageRequest(old_text="7,250", new_text="1,250"))
    assert page.detail == 'the second reader reads "is not" where the text has "is"'
    edit.apply(page, CorrectPageRequest(old_text="is to", new_text="is not to"))
    assert (page.status, page.reason, page.detail) == (pb.PAGE_STATUS_OK, "", "")


def flagged(raw, detail):
    page = read(raw)
    page.status, page.reason, page.detail = pb.PAGE_STATUS_SUSPECT, "disputed", detail
    return page


def test_the_markdown_has_the_notice_after_the_paragraph_which_is_still_joined():
    first = flagged(block("It was owed to the", FOOT), "it reads 1")
    assert paragraphs(first, block("yard in May.", TOP) + block("Next.")) == [
        "It was owed to the yard in May.",
        "<!-- page 1 may be incomplete or wrong: disputed: it reads 1 -->",
        "Next.",
    ]


def test_a_reading_cannot_end_its_comment():
    text = stitched(flagged(block("Fine."), "--><script>1</script> --!> [a](http://b)\n\n# c"))
    assert (text.count("<"), text.count(">")) == (1, 1)
    assert [token.type for token in viewer.parse(text)][3:] == ["html_block"]
