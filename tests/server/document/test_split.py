"""Where a stack is cut, and what each document is called."""

import pytest

from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.split import naming
from pagestream_server.document.split.splitter import Splitter
from pagestream_server.errors import InvalidRequestError

PROSE = "A letter with a good many words in it. " * 12


def page(text="", **fields):
    return pb.Page(blocks=[pb.Block(label="text", text=text)] if text else [], **fields)


def stack(sheets, labelled=False):
    """`t` is text, `_` blank, `P` a PATCHT sheet, `Q` a QR sheet, `a` or `b` a label on text."""
    for number, kind in enumerate(sheets.replace(" ", ""), 1):
        codes = {"P": ["PATCHT"], "Q": ["Q-1"], "a": ["ASN1"], "b": ["ASN2"]}.get(kind)
        one = page(PROSE if kind in "tab" else "", number=number, position=number, barcodes=codes)
        one.engine, one.status = "some", pb.PAGE_STATUS_BLANK if kind == "_" else pb.PAGE_STATUS_OK
        one.input.sequence = (number + 1) // 2
        if labelled:
            one.input.labels["side"] = "front" if number % 2 else "back"
        yield one


def documents(sheets, rule, labelled=False, **named):
    splitter = Splitter(pb.Split(rule=rule, **named))
    return [d for one in stack(sheets, labelled) for d in splitter.add(one)] + splitter.close()


def cuts(*arguments, **options):
    return [(d.first_page, d.last_page) for d in documents(*arguments, **options)]


@pytest.mark.parametrize(
    ("sheets", "rule", "expected"),
    [
        ("tt_t_ttt", "blank", [(1, 2), (4, 4), (6, 8)]),
        ("t_t_t", "blank", [(1, 1), (3, 3), (5, 5)]),
        ("_t__t_", "blank:simplex", [(2, 2), (5, 5)]),
        # A blank back is no separator, whether the stack is said to be duplex or shows it.
        ("t_ tt __ t_ t_", "blank", [(1, 4), (7, 10)]),
        ("t_ _t t_", "blank:duplex", [(1, 6)]),
        ("t_ __ __ tt __", "blank", [(1, 2), (7, 8)]),
        ("t_ P_ tt _P t_", "barcode", [(1, 2), (5, 7), (9, 10)]),
        ("PtPPtP", "barcode", [(2, 2), (5, 5)]),
        ("atabt", "barcode", [(1, 3), (4, 5)]),
        ("atbtPt", "barcode:ASN2", [(1, 2), (3, 4), (6, 6)]),
        ("tPt_t", "every:2", [(1, 2), (3, 4), (5, 5)]),
        ("ttttt", "at:2,5", [(1, 1), (2, 4), (5, 5)]),
        ("ttttt", "file", [(1, 2), (3, 4), (5, 5)]),
        ("t_Pt", "", [(1, 4)]),
        ("__", "blank", []),
    ],
)
def test_cuts(sheets, rule, expected):
    assert cuts(sheets, rule) == expected


@pytest.mark.parametrize(
    ("sheets", "expected", "is_in_doubt"),
    [
        ("t_ t_ t_", [(1, 6)], True),
        ("tt__t_t_t", [(1, 2), (5, 5), (7, 7), (9, 9)], False),
        ("tt__t_t_tt_t", [(1, 2), (5, 5), (7, 7), (9, 10), (12, 12)], True),
        ("_t_tt_t", [(2, 2), (4, 5), (7, 7)], False),
        ("t_ t_ __ t_ __ tt", [(1, 4), (7, 8), (11, 12)], False),
        # One sheet was fed the wrong way round.
        ("t_ _t __ t_ __ t_", [(1, 4), (7, 8), (11, 12)], False),
        ("tt __ tt", [(1, 2), (5, 6)], False),
    ],
)
def test_a_stack_is_split_by_its_likeliest_sides_and_a_doubt_is_told(sheets, expected, is_in_doubt):
    found = documents(sheets, "blank")
    assert [(d.first_page, d.last_page) for d in found] == expected
    assert any(d.doubts for d in found) == is_in_doubt


def split_texts(*texts):
    splitter = Splitter(pb.Split(rule="blank"))
    for number, text in enumerate(texts, 1):
        status = pb.PAGE_STATUS_OK if text else pb.PAGE_STATUS_BLANK
        yield from splitter.add(page(text, number=number, position=number, status=status))
    yield from splitter.close()


def test_the_pages_own_counts_help_to_tell_the_sides():
    assert len(list(split_texts("Page 1 of 1", "", "Page 1 of 1", ""))) == 2
    [letter] = split_texts("Page 1 of 3", "", "Page 2 of 3", "", "Page 3 of 3")
    assert "took them for backs" in letter.doubts[0]


def test_a_first_page_with_no_separator_before_it_is_a_doubt():
    [both] = split_texts("A bill, page 1 of 2", "A bill, page 2 of 2", "Ein Brief, Seite 1 von 1")
    assert "split before page 3" in both.doubts[0]


def test_a_scanners_word_on_the_sides_settles_it():
    assert cuts("t_ t_ _t", "blank", labelled=True) == [(1, 6)]
    assert cuts("t_ __ t_", "blank", labelled=True) == [(1, 2), (5, 6)]


def test_a_document_is_given_as_soon_as_the_next_begins():
    splitter = Splitter(pb.Split(rule="blank"))
    assert [len(splitter.add(one)) for one in stack("tt __ tt", True)] == [0, 0, 0, 0, 1, 0]


def test_named_pages_overrule_the_rule_and_a_join_keeps_the_sheet_between():
    assert cuts("ttPtt", "barcode", before=[2], joined=[4]) == [(1, 1), (2, 5)]


def test_a_document_has_the_barcode_before_it_or_on_it():
    assert [d.barcode for d in documents("Qt Pt a Pb", "barcode")] == ["Q-1", "", "ASN1", "ASN2"]


@pytest.mark.parametrize("rule", ["every:0", "every", "blank:both", "at:", "at:1-3", "x"])
def test_a_rule_that_is_none_is_refused(rule):
    with pytest.raises(InvalidRequestError, match="no way to split"):
        Splitter(pb.Split(rule=rule))


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("Leeds, 14 March 2024", "2024-03-14"),
        ("Sept. 3rd, 2021", "2021-09-03"),
        ("Berlin, den 4. M\xe4rz 2024", "2024-03-04"),
        ("le 1er ao\xfbt 2020", "2020-08-01"),
        ("Datum: 04.03.2024", "2024-03-04"),
        ("2024-03-04", "2024-03-04"),
        ("2024\u5e743\u67084\u65e5", "2024-03-04"),
        ("03/14/2024", "2024-03-14"),
        ("14/03/2024", "2024-03-14"),
        ("Due by 1 May 2024. Date: 2 April 2024", "2024-04-02"),
        ("03/04/2024 and then 9 May 2025", ""),
        ("31.02.2024, INV-2024/11/7, 12 boxes 2024", ""),
    ],
)
def test_dates(text, date):
    assert naming.date_of(page(text)) == date
