"""Lists keep their numbers and nesting, and headings their levels, from page to page."""

import pymupdf
import pytest

from pagestream_page.geometry import Rect, Region, Word
from pagestream_page.layout import blocks, markers
from pagestream_page.layout.direction import Direction
from pagestream_page.layout.regions import region_of
from tests.page.sheets import PROSE, blocks_of

PAPER = Rect(0, 0, 600, 800)


def words(text, top=100, left=60, size=10):
    """Each character of `text` is half an em wide. `_` stands for the space of an empty box."""
    found = []
    for number, line in enumerate(text.split("\n")):
        y, at = top + 1.3 * size * number, 0
        for word in line.split():
            at = line.index(word, at) + len(word)
            box = Rect(left + (at - len(word)) * size / 2, y, left + at * size / 2, y + size)
            found.append(Word(word.replace("_", " "), box, size=size, line=(top + number, left)))
    return found


def written(*regions):
    page = blocks.write(list(regions), PAPER, Direction.RIGHTWARD)
    return [(block.label, block.level, block.text) for block in page.blocks]


def levels(text):
    return [level for _, level, _ in written(region_of("text", words(text)))]


@pytest.mark.parametrize(
    ("first", "second", "follows"),
    [
        *(("9.", "10.", True), ("h)", "i)", True), ("(i)", "(ii)", True), ("IX.", "X.", True)),
        *(("2.1", "2.2", True), ("[x]", "[ ]", True), ("1.", "2)", False), ("2.1", "3.2", False)),
    ],
)
def test_a_marker_follows_the_one_before_it(first, second, follows):
    assert markers.parse(second).follows(markers.parse(first)) is follows


def test_one_region_is_split_into_its_items_and_the_text_around_them():
    text = (
        "Before you leave, do all of this:\n"
        "1. Check the kitchen, and the\n"
        "   Scullery behind it as well.\n"
        "   a) Turn off the urn.\n"
        "      \u2022 Twice\n"
        "2. Lock up.\n"
        "Then go home."
    )
    assert written(region_of("text", words(text))) == [
        ("text", 0, "Before you leave, do all of this:"),
        ("list", 1, "1. Check the kitchen, and the Scullery behind it as well."),
        ("list", 2, "a) Turn off the urn."),
        ("list", 3, "\u2022 Twice"),
        ("list", 1, "2. Lock up."),
        ("text", 0, "Then go home."),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" vii. Seven\nviii. Eight\n  ix. Nine", [1, 1, 1]),
        ("1.  Rent\n(a) Yearly\n(b) Monthly\n2.  Keys", [1, 2, 2, 1]),
        ("1. Rent\n   1.1 Yearly\n   1.2 Monthly\n2. Keys", [1, 2, 2, 1]),
        ("      \u2022 Notes\n   b) Cash\n   c) Card\n2. Keys\n3. Plots", [3, 2, 2, 1, 1]),
    ],
    ids=["aligned right", "no indent", "clauses", "begun on the page before"],
)
def test_items_are_nested(text, expected):
    assert levels(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "The rule is given in chapter\n2. It was first written by\nA. Smith in his old age.",
        "The tenant must either then\n(a) pay the rent or he must\n(b) give up his plot at once.",
        "The balance then fell to\n- 5.00 and after that to\n- 7.00 by the next spring.",
    ],
)
def test_prose_whose_lines_begin_like_items_stays_prose(text):
    assert levels(text) == [0]


def test_nested_bullets_that_came_as_letters_are_bullets():
    text = (
        "1. Keys\n     o Gate\n         = Brass\n     o Shed\n2. Pagar a renda e tudo\n   o resto"
    )
    assert [block[1:] for block in written(region_of("text", words(text)))] == [
        *((1, "1. Keys"), (2, "\u25e6 Gate"), (3, "\u25aa Brass"), (2, "\u25e6 Shed")),
        (1, "2. Pagar a renda e tudo o resto"),
    ]


def test_a_list_goes_on_at_its_depth_in_the_next_column():
    columns = (
        words("1. Rent\n   a) Yearly\n   b) Weekly", 500),
        words("   c) Daily\n2. Keys", 100, 320),
    )
    found = written(*(region_of("text", column) for column in columns))
    assert [level for _, level, _ in found] == [1, 2, 2, 2, 1]


def test_numbers_that_were_taken_for_a_column_go_back_to_their_items():
    numbers, texts = words("1.\n2."), words("Rent\nKeys", left=85)
    expected = [("list", 1, "1. Rent"), ("list", 1, "2. Keys")]
    assert written(region_of("text", numbers), region_of("text", texts)) == expected
    assert written(region_of("table", numbers + texts)) == expected


def test_options_never_run_together():
    text = "Extras\n[x] Water key\n[_] Shed\nA plot before? Yes [_] No [x]\nA dog? Yes [x] No [_]"
    assert [text for *_, text in written(region_of("text", words(text)))] == [
        *("Extras", "[x] Water key", "[ ] Shed"),
        *("A plot before? Yes [ ] No [x]", "A dog? Yes [x] No [ ]"),
    ]


def test_a_region_can_keep_its_lines():
    region = Region(PAPER, "text", words("4 Quay Street\nPortlow"), keeps_lines=True)
    assert written(region) == [("text", 0, "4 Quay Street\nPortlow")]


def test_two_sizes_of_heading_on_a_scan_have_two_levels():
    headings = [words("Joining", 100, size=16), words("Fees", 200, size=13)]
    regions = [region_of("section-header", heading) for heading in headings]
    found = written(*regions, region_of("text", words("one two three four five six", 300)))
    assert [level for _, level, _ in found] == [2, 3, 0]


@pytest.mark.slow
@pytest.mark.parametrize(("bold", "sizes"), [("tibo", (24, 16, 13)), ("hebo", (20, 17, 14))])
def test_a_style_has_one_level_on_every_page_whatever_else_is_there(saved, bold, sizes):
    title, section, part = sizes
    document = pymupdf.open()
    for body, headings in (
        (11, [("Harbour rules", title), ("Arrivals", section), ("Pilots", part)]),
        (7.5, [("Small print", part), ("4 Charges", section)]),
    ):
        page = document.new_page()
        for index, (text, size) in enumerate(headings):
            top = 120 + 200 * index
            page.insert_text((70, top), text, fontsize=size, fontname=bold)
            page.insert_textbox((70, top + 15, 525, top + 170), PROSE * 2, fontsize=body)
    path = saved(document.tobytes())
    found = {b.text: b.level for n in (1, 0) for b in blocks_of(path, n) if b.label == "title"}
    assert found == {
        "Harbour rules": 1,
        "Arrivals": 2,
        "4 Charges": 2,
        "Pilots": 3,
        "Small print": 3,
    }


@pytest.mark.slow
def test_a_browsers_list_with_drawn_bullets_is_nested(saved):
    page = (document := pymupdf.open()).new_page()
    page.insert_textbox((70, 80, 525, 160), PROSE, fontsize=12)
    items = (0, "1. Pay the rent"), (1, "By cheque"), (1, "In cash"), (0, "2. Collect the key")
    for row, (depth, text) in enumerate(items):
        page.insert_text((80 + 45 * depth, 180 + 16 * row), text, fontsize=12)
        if depth:
            page.draw_circle((115, 176 + 16 * row), 1.8, fill=0)
    assert [(block.level, block.text) for block in blocks_of(saved(document.tobytes()))[1:]] == [
        *((1, "1. Pay the rent"), (2, "\u2022 By cheque")),
        *((2, "\u2022 In cash"), (1, "2. Collect the key")),
    ]
