"""A correction changes its own words, in their own places, and leaves all others as they were."""

import random
from itertools import pairwise

import pytest

from pagestream.v1 import document_pb2 as pb
from pagestream.v1.service_pb2 import CorrectPageRequest, DoubtfulWord, TextPlace
from pagestream_page import terms
from pagestream_server.document import edit
from pagestream_server.document.matches import matches
from pagestream_server.errors import TextChangedError
from tests.server.document.export.documents import block, table

LETTER, LINE = 0.008, 0.03


def printed(first, *rows):
    """A page of one block. Each row is a line of (left edge, word), or of words that follow on."""
    page, offset = pb.Page(blocks=[first], width=1000, height=1400), 0
    for number, row in enumerate(rows):
        line, left, top = (
            page.lines.add(),
            0.1,
            0.1 + LINE * (number if isinstance(row, str) else row[0]),
        )
        if not isinstance(row, str):
            _, left, row = row
        for text in row.split():
            offset = first.text.index(text.rstrip("-"), offset)
            box = pb.Box(left=left, top=top, right=left + LETTER * len(text), bottom=top + 0.014)
            line.words.add(text=text, offset=offset, confidence=0.5, box=box)
            left, offset = box.right + LETTER, offset + len(text.rstrip("-"))
    first = page.blocks[0]
    first.doubtful.extend(word for line in page.lines for word in line.words)
    return page


def paragraph(*lines):
    return printed(block(" ".join(lines).replace("- ", ""), (0.1, 0.1, 0.6, 0.3)), *lines)


def grid(rows):
    cells = [(y, 0.1 + 0.2 * x, text) for y, row in enumerate(rows) for x, text in enumerate(row)]
    return printed(table(rows, (0.1, 0.1, 0.7, 0.2)), *(cell for cell in cells if cell[2]))


def correct(page, old, new, cell=None):
    place = None if cell is None else TextPlace(block=0, cell=cell)
    edit.apply(page, CorrectPageRequest(old_text=old, new_text=new, place=place))


def boxes(page):
    """Each word with its left edge, top and right edge."""
    words = (word for line in page.lines for word in line.words)
    return [
        (w.text, *(round(edge, 4) for edge in (w.box.left, w.box.top, w.box.right))) for w in words
    ]


def doubts(page):
    [first, *_] = page.blocks
    assert all(first.text.startswith(w.text.rstrip("-"), w.offset) for w in first.doubtful)
    return [word.text for word in first.doubtful]


def test_a_cell_whose_value_stands_in_other_rows_changes_in_its_own():
    page = grid([["Oak", "48", "Closure"], ["Elm", "48", "Closure"], ["Ash", "48", "Closure"]])
    before = boxes(page)
    correct(page, "48", "91", cell=4)
    assert boxes(page) == [*before[:4], ("91", *before[4][1:]), *before[5:]]
    assert doubts(page) == ["Oak", "48", "Closure", "Elm", "Closure", "Ash", "48", "Closure"]


def test_of_two_equal_cells_the_one_that_was_emptied_goes_and_can_be_filled_again():
    page = grid([["Oak", "48", "48"], ["Elm", "12", "13"]])
    before = boxes(page)
    correct(page, "48", "", cell=1)
    assert boxes(page) == [before[0], *before[2:]]
    correct(page, "", "50", cell=1)
    assert boxes(page) == [before[0], ("50", *before[1][1:]), *before[2:]]


def test_only_the_changed_words_of_a_paragraph_lose_their_doubts():
    page = paragraph("The pilot took the ves-", "sel in before dark")
    old, before = page.blocks[0].text, boxes(page)
    correct(page, old, new := "A pilot took the vessel in before dawn", cell=0)
    between = ["pilot", "took", "the", "ves-", "sel", "in", "before"]
    assert (doubts(page), boxes(page)[1:-1]) == (between, before[1:-1])
    correct(page, new, old, cell=0)
    assert (doubts(page), boxes(page)) == (between, before)


def test_the_words_around_a_change_keep_their_doubts_although_they_were_typed_again():
    page = paragraph("had had had enough of it")
    correct(page, "had enough of", "enough more of")
    assert doubts(page) == ["had", "had", "enough", "of", "it"]
    assert [word.offset for word in page.blocks[0].doubtful][:2] == [0, 4]


def test_a_broken_word_is_replaced_whole():
    page = paragraph("they took the ves-", "sel in")
    correct(page, "vessel", "barge")
    assert [text for text, *_ in boxes(page)] == ["they", "took", "the", "barge", "in"]


def test_a_character_is_changed_inside_a_run_of_chinese():
    page = printed(
        block("港务局检查了北码头的灯塔", (0.1, 0.1, 0.6, 0.3)), "港务局检查了", "北码头的灯塔"
    )
    first, (_, *place) = boxes(page)
    correct(page, "北", "南")
    assert boxes(page) == [first, ("南码头的灯塔", *place)]


def test_a_word_that_is_added_to_hebrew_lies_to_the_left_of_the_one_before():
    page = paragraph("שלום עולם")
    first, second = page.lines[0].words
    first.box.left, first.box.right, second.box.left, second.box.right = 0.5, 0.6, 0.2, 0.3
    correct(page, "שלום", "שלום לכל")
    (_, right_word, _, _), (_, left, _, right), (_, _, _, left_word) = boxes(page)
    assert left_word < left < right < right_word


@pytest.mark.parametrize("seed", range(40))
def test_after_any_edits_the_lines_have_the_text_in_order_and_no_two_words_touch(seed):
    rng = random.Random(seed)

    def some(most):
        return rng.choices(
            ["a", "48", "tide", "harbour", "notwithstanding"], k=rng.randint(0, most)
        )

    if seed % 2:
        page = grid([[" ".join(["net", *some(1)]) for _ in range(3)] for _ in range(3)])
    else:
        page = paragraph(*(" ".join(["The", *some(5)]) for _ in range(3)))
    for _ in range(8):
        cells = [cell for row in page.blocks[0].rows for cell in row.cells] or page.blocks
        cell = rng.randrange(len(cells))
        words = cells[cell].text.split()
        start = rng.randint(0, len(words))
        words[start : start + rng.randint(0, 2)] = some(4)
        if words or cells[cell].text:
            correct(page, cells[cell].text, " ".join(words), cell)
        text = page.blocks[0].text
        placed = [word for line in page.lines for word in line.words]
        assert [word.text for word in placed] == text.split()
        assert all(text.startswith(word.text, word.offset) for word in placed)
        assert all(word.box.left < word.box.right for word in placed)
        for line in page.lines:
            assert all(a.box.right < b.box.left for a, b in pairwise(line.words))
        assert set(doubts(page)) <= set(text.split())


def test_text_that_was_tidied_or_is_saved_already_is_no_conflict():
    page = grid([["Lamp", "48"]])
    for old, new in (
        ("Lamp", "Oil  lamp "),
        ("Oil  lamp ", "Oil lamps"),
        ("Oil  lamp ", "Oil lamps"),
    ):
        correct(page, old, new, cell=0)
    assert page.blocks[0].text == "Oil lamps\t48"
    with pytest.raises(TextChangedError):
        correct(page, "Lamp", "Rope", cell=0)


def test_one_word_is_confirmed_and_keeps_its_box():
    page = paragraph("one two one")
    before = boxes(page)
    for _ in range(2):
        edit.apply(page, CorrectPageRequest(confirm=DoubtfulWord(offset=8, text="one")))
    assert ([word.offset for word in page.blocks[0].doubtful], boxes(page)) == ([0, 4], before)
    for wrong in DoubtfulWord(offset=4, text="one"), DoubtfulWord(block=7, text="one"):
        with pytest.raises(TextChangedError):
            edit.apply(page, CorrectPageRequest(confirm=wrong))


def test_a_search_is_located_in_its_cell_and_on_the_scan():
    page = grid([["Caf\xe9 M\xfcller", "decaf"], ["Rope", "see INV-2024/117"]])
    found = list(matches(page, terms.phrases("caf inv-20 MULLER")))
    assert [(match.place.cell, match.offset, match.text) for match in found] == [
        (0, 0, "Caf\xe9"),
        (0, 5, "M\xfcller"),
        (3, 4, "INV-2024"),
    ]
    assert [list(match.boxes) for match in found[1:]] == [
        [page.lines[line].words[1].box] for line in (0, 3)
    ]
