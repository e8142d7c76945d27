"""Faults in a model's output that users of other tools have reported.

Pages that the model leaves out, and the tail of a page that looped, are in server/test_retries.py.
"""

import json

import pytest

from pagestream.v1 import document_pb2 as pb
from pagestream.v1.service_pb2 import EXPORT_FORMAT_JSON
from pagestream_engine.loops import LoopWatch
from pagestream_server.document.export.writers import WRITERS
from pagestream_server.document.status import is_flagged
from tests.server.document.export.documents import Scans
from tests.server.document.readings import (
    DOCTAGS,
    FOOT,
    HEAD,
    TOP,
    V1,
    V2,
    block,
    cells,
    numbered,
    paragraphs,
    read,
    stitched,
    table,
)

SENTENCE = "The committee met on Tuesday to review the accounts of the harbour board."


def decoded(raw):
    """The page as an engine leaves it, which watches for a loop as the text comes."""
    watch = LoopWatch()
    end = next((at + 4 for at in range(0, len(raw), 4) if watch.add(raw[at : at + 4])), None)
    return read(raw[:end], looped=end is not None)


def test_a_block_that_repeats_with_moving_boxes_is_cut_and_the_next_page_is_intact():
    loop = "".join(block(SENTENCE, (80, 100 + 3 * n, 900, 112 + 3 * n)) for n in range(290))
    page = decoded(block("Minutes", TOP, "title") + loop)
    assert (page.status, page.reason) == (pb.PAGE_STATUS_LOOPED, "loop")
    assert len(page.raw) < len(loop) / 10
    following = block("and so on.", TOP, "append_text")
    cut = "<!-- page 1 may be incomplete or wrong: loop -->"
    assert paragraphs(page, following) == ["## Minutes", SENTENCE, cut, "and so on."]


def test_a_real_table_of_forty_equal_rows_survives():
    rows = ["Item,Count", *["Spare float,1"] * 40]
    page = decoded(table(rows))
    assert page.status == pb.PAGE_STATUS_OK
    assert stitched(page, table(rows[1:])).count("| Spare float | 1 |") == 80


def test_a_header_that_loops_does_not_pass_for_an_empty_page():
    page = decoded(block("Annual report of the harbour board", HEAD, "header") * 200)
    assert page.status == pb.PAGE_STATUS_LOOPED
    assert page.markdown == "Annual report of the harbour board"


@pytest.mark.parametrize(
    ("grammar", "raw"),
    [
        (V2, '<BLOCK>table<FORK><table><tr><td colspan="2">a</td></tr><tr><td>\u6f6e\ufffd</t'),
        (DOCTAGS, "<otsl><fcel>a<lcel><nl><fcel>\u6f6e\ufffd<fc"),
    ],
)
def test_a_table_that_the_cap_cut_inside_a_character_is_flagged_and_closed(grammar, raw):
    page = read(raw, grammar, truncated=True)
    assert (page.status, page.reason) == (pb.PAGE_STATUS_TRUNCATED, "cap")
    assert cells(page.blocks[0]) == [[("a", 1, 2)], [("\u6f6e\ufffd", 1, 1)]]
    closed, flag, following = paragraphs(page, block("Next"))
    assert closed.endswith("\ufffd</td></tr>\n</table>")
    assert (flag, following) == ("<!-- page 1 may be incomplete or wrong: cap -->", "Next")


def test_surplus_pages_are_flagged_and_their_text_is_kept():
    page = read(f"{block('One')}<PAGE>{block('Two')}", surplus=True)
    assert (is_flagged(page), page.reason, page.markdown) == (True, "surplus", "One\n\nTwo")


@pytest.mark.parametrize(
    ("grammar", "raw", "box"),
    [
        (V2, "<BLOCK>text<FORK>kept", None),
        (V2, "<BLOCK>text[12, 40]<FORK>kept", None),
        (V2, "<BLOCK>text[4000, -3, 0, 999, 7]<FORK>kept", (0, 0, 1, 1)),
        (V1, "<|det|>text []<|/det|>kept", None),
        (V1, "<|det|>text [-8, 0, 1200, 99999]<|/det|>kept", (0, 0, 1, 1)),
        (DOCTAGS, "<text><loc_3>kept</text>", None),
        (DOCTAGS, "<text><loc_900><loc_0><loc_0><loc_501>kept</text>", (0, 0, 1, 1)),
    ],
)
def test_text_is_kept_when_its_box_is_missing_or_out_of_range(grammar, raw, box):
    page = read(raw, grammar)
    [one] = page.blocks
    edges = (one.box.left, one.box.top, one.box.right, one.box.bottom)
    assert (page.markdown, edges if one.HasField("box") else None) == ("kept", box)


@pytest.mark.parametrize(
    ("grammar", "raw"),
    [(V2, ""), (V2, block(" ")), (V1, "\n"), (DOCTAGS, "<doctag></doctag><end_of_utterance>")],
)
def test_no_text_for_a_page_with_ink_is_flagged_and_not_blank(grammar, raw):
    page = read(raw, grammar)
    assert (page.status, page.reason) == (pb.PAGE_STATUS_FAILED, "empty")


@pytest.mark.parametrize(
    ("grammar", "raw"),
    [
        (V2, block("Notices") + block("", FOOT, "table")),
        (DOCTAGS, "<text>Notices</text><otsl><loc_17><loc_86><loc_482><loc_486></otsl>"),
    ],
)
def test_a_table_that_was_found_but_not_read_flags_its_page(grammar, raw):
    page = read(raw, grammar)
    assert (is_flagged(page), page.reason, page.markdown) == (True, "empty_table", "Notices")
    assert (page.blocks[1].label, page.blocks[1].HasField("box")) == ("table", True)
    assert paragraphs(page)[-1] == "<!-- page 1 may be incomplete or wrong: empty_table -->"
    assert not is_flagged(read(block("Notices") + table([",", ","])))


async def test_a_long_table_has_every_cell_once_and_each_part_keeps_its_page_and_box():
    parts = [[f"Station {p}{r},,{p}.{r}" for r in range(5)] for p in range(12)]
    boxes = [FOOT, *[(100, 100 + n, 900, 880) for n in range(11)]]
    sheets = [table(["Name,Note,Height", *p], box) for p, box in zip(parts, boxes, strict=True)]
    document = Scans([(page, None) for page in numbered(sheets)])
    exported = json.loads(await document.exported(WRITERS[EXPORT_FORMAT_JSON]))
    rows = ["Name,Note,Height", "---,---,---", *(row for part in parts for row in part)]
    assert exported["markdown"].splitlines() == [f"| {row.replace(',', ' | ')} |" for row in rows]
    blocks = [one for page in exported["pages"] for one in page["blocks"]]
    assert [(one["page"], round(one["box"][1] * 999), len(one["rows"])) for one in blocks] == [
        (number, box[1], 6) for number, box in enumerate(boxes, 1)
    ]
