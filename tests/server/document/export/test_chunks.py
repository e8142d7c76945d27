"""Chunks, from a document's pages to the cut text."""

import json
import random
import re

import pytest

from pagestream.chunks import Passage, chunks_of
from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.export import passages
from tests.server.document.export.documents import Scans, block, page, table

TOP, FOOT, WHOLE = (0.1, 0.1, 0.9, 0.3), (0.1, 0.6, 0.9, 0.88), (0.1, 0.1, 0.9, 0.88)
HEAD = (0.1, 0.02, 0.9, 0.04)


def document(*pages, **options):
    scans = Scans([(one, None) for one in pages])
    vars(scans).update(options)
    return scans


async def passages_of(*pages, **options):
    lines = await document(*pages, **options).exported(passages.write_passages)
    return [Passage.from_json(json.loads(line)) for line in lines.splitlines()]


async def chunks(*pages, max_chars=2000, **options):
    return chunks_of(await passages_of(*pages, **options), max_chars)


def title(text, level):
    return block(text, TOP, "title", level=level)


class RandomDocument:
    """Each word of the body is `w` and its place in it, so that any loss or repetition shows."""

    def __init__(self, seed):
        self.noise, self.count = random.Random(seed), 0
        # By word: its page, and the headings that it stands under.
        self.page_of, self.path_of, self._path = {}, {}, []
        self.pages = []
        for _ in range(self.noise.randint(1, 5)):
            blocks = [self._block() for _ in range(self.noise.randint(1, 6))]
            self.pages.append(page(*blocks))

    def _words(self, most, gaps=(" ", " ", " ", ". ", " * ", " <b> ", " | ")):
        text = ""
        for _ in range(self.noise.randint(1, most)):
            self.count += 1
            self.page_of[self.count] = len(self.pages) + 1
            self.path_of[self.count] = [text for _, text in self._path]
            text += f"w{self.count}{self.noise.choice(gaps)}"
        return text.strip()

    def _block(self):
        kind = self.noise.choice(["title", "text", "text", "list", "code", "table"])
        box = (0.1, 0.3, 0.9, 0.5)
        if kind == "title":
            level, text = self.noise.randint(1, 3), self._words(3, " ")
            self._path = [*(one for one in self._path if one[0] < level), (level, text)]
            for word in text.split():
                del self.path_of[int(word[1:])]
            return block(text, box, kind, level=level)
        if kind == "table":
            rows = [[self._words(4, " "), "12.50"] for _ in range(self.noise.randint(1, 30))]
            return table([["Name", "Price"], *rows], box)
        if kind == "code":
            return block(self._words(60, "\n "), box, kind)
        text = self._words(self.noise.choice([5, 150]))
        return block(f"• {text}", box, kind, level=1) if kind == "list" else block(text, box)


@pytest.mark.parametrize("seed", range(40))
async def test_chunks_hold_all_the_body_once_in_order_and_within_the_size(seed):
    made = RandomDocument(seed)
    found = await passages_of(*made.pages)
    for size in (32, 50, 90, made.noise.randint(100, 600), 2000):
        cut = chunks_of(found, size)
        words = [list(map(int, re.findall(r"w(\d+)", chunk.text))) for chunk in cut]
        assert [word for some in words for word in some] == list(range(1, made.count + 1))
        for chunk, some in zip(cut, words, strict=True):
            assert 0 < len(chunk.text) <= size
            assert {made.page_of[word] for word in some} <= set(chunk.pages)
            assert {box.page for box in chunk.boxes} == set(chunk.pages)
            assert all(made.path_of.get(word, chunk.headings) == chunk.headings for word in some)
            assert chunk.text.count("```") % 2 == 0
            if size >= 90 and "12.50" in chunk.text:
                assert "| Name | Price |\n| --- | --- |\n| w" in chunk.text


async def test_a_paragraph_across_pages_is_whole_and_running_heads_are_left_out():
    texts = ["It is short.", "The keeper climbed the stairs and trim-", "med the wick."]
    pages = [
        page(
            block("Annual Report", HEAD, "header"),
            block(text, box),
            block(str(number), (0.48, 0.95, 0.52, 0.97), "page_number"),
        )
        for number, text, box in zip((7, 8, 9), texts, (TOP, FOOT, TOP), strict=True)
    ]
    first, second = await chunks(*pages, max_chars=55)
    assert (first.text, first.pages) == ("It is short.", [1])
    assert second.text == "The keeper climbed the stairs and trimmed the wick."
    assert [(box.page, box.box) for box in second.boxes] == [(2, FOOT), (3, TOP)]


async def test_a_long_table_is_cut_between_rows_and_each_part_has_its_header_and_its_pages():
    def part(numbers):
        return page(table([["Item", "Cost"], *([f"Lamp {n}", f"{n}.00"] for n in numbers)], WHOLE))

    cut = await chunks(part(range(10, 16)), part(range(16, 22)), max_chars=115)
    assert [chunk.pages for chunk in cut] == [[1], [1, 2], [2]]
    for chunk, first in zip(cut, (10, 14, 18), strict=True):
        rows = [f"| Lamp {n} | {n}.00 |" for n in range(first, first + 4)]
        assert chunk.text.splitlines() == ["| Item | Cost |", "| --- | --- |", *rows]


async def test_a_row_of_data_is_never_repeated_as_a_header():
    cut = await chunks(page(table([["Lamp", f"{n}.00"] for n in range(10, 30)])), max_chars=100)
    assert len(cut) > 1
    assert "".join(chunk.text for chunk in cut).count("10.00") == 1


async def test_a_chunk_ends_with_its_section_and_has_the_path_of_its_headings():
    blocks = [title("Book", 1), title("One", 2), block("A."), title("Deep <i>", 3), block("B.")]
    cut = await chunks(page(*blocks, title("Two", 2), block("C.")))
    assert [(chunk.text, chunk.headings) for chunk in cut] == [
        ("# Book\n\n## One\n\nA.", ["Book", "One"]),
        ("### Deep \\<i>\n\nB.", ["Book", "One", "Deep <i>"]),
        ("## Two\n\nC.", ["Book", "Two"]),
    ]


async def test_neither_a_chunk_nor_a_heading_reaches_into_the_next_document():
    cut = await chunks(page(title("Lease", 1), block("A.")), page(block("B.")), starts={1, 2})
    assert [(chunk.pages, chunk.headings) for chunk in cut] == [([1], ["Lease"]), ([2], [])]


async def test_a_chunk_says_if_its_page_is_flagged_and_a_failed_page_leaves_one():
    cut = await chunks(
        page(title("Good", 1), block("A.")),
        page(title("Doubtful", 1), block("B."), status=pb.PAGE_STATUS_SUSPECT),
        page(status=pb.PAGE_STATUS_FAILED, reason="unreadable"),
    )
    assert [(chunk.pages, chunk.flagged) for chunk in cut] == [([1], False), ([2, 3], True)]
    assert cut[1].text.endswith("<!-- page 3 is missing: unreadable -->")


@pytest.mark.parametrize("text", ["x" + "<" * 200, "灯塔很高。" * 40])
async def test_text_without_spaces_is_cut_where_no_escape_and_no_sentence_is_broken(text):
    cut = await chunks(page(block(text)), max_chars=64)
    assert "".join(chunk.text for chunk in cut).replace("\\", "") == text
    assert {chunk.text[-1] for chunk in cut} == {text[-1]}


async def test_the_export_gives_the_same_chunks_as_json_lines():
    pages = RandomDocument(3).pages
    lines = await document(*pages, max_chars=300).exported(passages.write_chunks)
    exported = list(map(json.loads, lines.splitlines()))
    assert [one["text"] for one in exported] == [
        c.text for c in await chunks(*pages, max_chars=300)
    ]
    assert list(exported[0]) == ["text", "headings", "pages", "boxes", "flagged"]
    assert exported[0]["boxes"][0] == {"page": 1, "box": [0.1, 0.3, 0.9, 0.5]}


def test_a_size_that_holds_nothing_is_refused():
    with pytest.raises(ValueError, match="give at least 32"):
        chunks_of([], 5)
