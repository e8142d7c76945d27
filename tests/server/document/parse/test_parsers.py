"""The three grammars, whole and damaged."""

import math
import re

import pytest

from pagestream_page.scripts import STROKE
from pagestream_server.document.export import markdown
from pagestream_server.document.page import PARSERS
from tests.server.document.invariants import check_parser
from tests.server.document.readings import (
    DOCTAGS,
    V1,
    V2,
    block,
    cells,
    parse,
    read,
    real_pages,
    viewer,
)

AT = "<loc_50><loc_100><loc_250><loc_500>"


def texts(raw, grammar=V2):
    return [one.text for one in parse(raw, grammar)]


def test_second_grammar():
    title, text, merged, rest = parse(
        "<BLOCK>title<LEVEL2>[0, 0, 999, 100]<FORK>Tides\n"
        "<BLOCK>cross_text[1\uff0c2\uff0c3\uff0c4]<FORK>High water\n"
        "<MERGE><BLOCK>text<FORK>at noon\n"
        "<BLOCK>append_stamp[1, 2, 3, 4]<LEVEL3><FORK>paid"
    )
    assert (title.label, title.level, title.text, title.box.right) == ("title", 2, "Tides", 1)
    assert (text.label, text.continues, text.HasField("box")) == ("text", True, True)
    assert (merged.text, merged.continuation, merged.HasField("box")) == ("at noon", True, False)
    assert (rest.label, rest.continuation, rest.level) == ("stamp", True, 3)


def test_first_grammar_and_its_maths():
    image, text, equation = parse(
        "<|det|>image [0, 0, 999, 333]<|/det|>\n"
        "<|det|>text [1, 2, 3, 4]<|/det|>if \\( a<b \\) then\n"
        "<|det|>equation [1, 2, 3, 4]<|/det|>\\[ a \\\\[2pt] b \\]",
        V1,
    )
    assert (image.label, image.text, image.box.bottom) == ("image", "", 0.3333)
    assert (text.text, equation.text) == ("if $ a<b $ then", "$$ a \\\\[2pt] b $$")


def test_doctags():
    blocks = parse(
        f"<doctag><page_header>{AT}12</page_header>\n"
        f"<section_header_level_1>{AT}Tides</section_header_level_1>\n"
        f"<picture>{AT}<bar_chart><caption>{AT}Figure 1</caption></picture>"
        f"<unordered_list><list_item>{AT}\u00b7 neap</list_item></unordered_list>"
        f"<code>{AT}<_Python_>x = 1</code><formula>{AT}a^2</formula>"
        f"<text>{AT}a <b> tag, cut off",
        DOCTAGS,
    )
    labels = "header title image image_caption list code equation text"
    assert [block.label for block in blocks] == labels.split()
    box = blocks[1].box
    assert (box.left, box.top, box.right, box.bottom) == (0.1, 0.2, 0.5, 1)
    assert markdown.render(blocks) == (
        "12\n\n## Tides\n\nFigure 1\n\n- neap\n\n```\nx = 1\n```\n\n$$ a^2 $$\n\n"
        "a \\<b> tag, cut off"
    )


def test_an_image_in_markdown_leaves_its_description_and_a_link_stays_as_printed():
    blocks = parse("![Tides at Dover](page_1.png)\n\nSee [1](a).", "markdown")
    assert [block.text for block in blocks] == ["Tides at Dover", "See [1](a)."]


@pytest.mark.parametrize("mark", [">", "- ", "> 1. "])
def test_markdown_that_is_nested_very_deeply_keeps_its_text(mark):
    deep, after = texts(f"{mark * 40}low tide\n\nhigh tide", "markdown")
    assert deep.endswith("low tide")
    assert after == "high tide"


@pytest.mark.parametrize(("mark", "text"), [("*", "Total"), ("~", "Total".replace("", STROKE)[1:])])
def test_long_rows_of_marks_around_a_word_count_once(mark, text):
    assert texts(f"Due: {mark * 4000}Total{mark * 4000}", "markdown") == [f"Due: {text}"]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("<table><tr><td>Name ____</td></tr></table>", ["Name ____"]),
        ("| Name | ____ |\n|---|---|", ["Name\t____"]),
        ("`a____b` and ____c____", ["a____b and ____c____"]),
        ("Signed\n____\n\n- ____\n\n---", ["Signed", "____", "____"]),
    ],
)
def test_a_line_to_write_on_stays_as_printed_anywhere_in_markdown(raw, expected):
    assert texts(raw, "markdown") == expected


def test_otsl_spans():
    (table,) = parse(
        f"<otsl>{AT}<ched>a<lcel><ched>b<nl><ucel><xcel><fcel>c<nl><ecel><fcel>d<ucel><nl></otsl>",
        DOCTAGS,
    )
    assert cells(table) == [[("a", 2, 2), ("b", 1, 1)], [("c", 2, 1)], [("", 1, 1), ("d", 1, 1)]]
    assert '<td rowspan="2" colspan="2">a</td>' in markdown.render([table])


@pytest.mark.parametrize(
    ("grammar", "raw"),
    [
        (V2, "low tide"),
        (V2, "<BLOCK>low tide"),
        (V2, "<block>TEXT[1, 2, 3, 4]<fork>low tide"),
        (V2, "<BLOCK>text[-5, 2, 3000, 4, 9]low tide"),
        (V2, "text[1, 2, 3, 4]<FORK>low tide"),
        (V2, "```markdown\n<BLOCK>text[1, 2, 3, 4]<FORK>low tide\n```"),
        (V2, "<BLOCK>text<FORK>low tide<\uff5cend\u2581of\u2581sentence\uff5c>"),
        (V1, "<|det|>text [1, 2, 3, 4]low tide"),
        (V1, "text [[1, 2, 3, 4]]<|/det|>low tide"),
        (DOCTAGS, "low tide</text>"),
        (DOCTAGS, f"{AT}low tide"),
        (DOCTAGS, f"<text>{AT}low tide</footnote></doctag>"),
    ],
)
def test_damaged_markup_loses_no_text_and_adds_none(grammar, raw):
    assert texts(raw, grammar) == ["low tide"]


@pytest.mark.parametrize(
    ("grammar", "raw"),
    [
        (V2, "<BLOCK>text[1, 2, 3, 4]<FORK>{}"),
        (V1, "<|det|>text [1, 2, 3, 4]<|/det|>{}"),
        (DOCTAGS, f"<text>{AT}{{}}</text>"),
    ],
)
def test_tags_that_are_printed_on_the_page_are_text(grammar, raw):
    printed = "a <page> has a <title>name</title>, a <form> and a <table>, and x<y"
    assert texts(raw.format(printed), grammar) == [printed]


def test_a_table_keeps_what_is_in_it_and_around_it():
    html = (
        "Rates<TABLE><thead><tr><th colspan=2>a<b &amp; c<br>d</th></thead>"
        "<tr>e<td rowspan='9'><table><tr><td>f</td><td>g</td></tr></table></td></tr></TABLE>in mm"
    )
    before, table, after = parse(block(html, label="table"))
    assert (before.text, after.text) == ("Rates", "in mm")
    assert cells(table) == [[("a<b & c d", 1, 2)], [("e", 1, 1), ("f g", 1, 1)]]


@pytest.mark.parametrize(
    ("grammar", "raw", "text"),
    [
        (V2, "<BLOCK>text<FORK>tide\n<BLO", "tide"),
        (V2, "<BLOCK>text<FORK>tide\n<BLOCK>text[12, 4", "tide"),
        (V1, "<|det|>text [1, 2, 3, 4]<|/det|>tide\n<|de", "tide"),
        (DOCTAGS, f"<text>{AT}tide</text><text><loc_1", "tide"),
        (DOCTAGS, f"<text>{AT}tide <5", "tide <5"),
    ],
)
def test_half_a_tag_at_the_cap_is_not_text(grammar, raw, text):
    assert read(raw, grammar, truncated=True).markdown == text.replace("<", "\\<")


def test_a_block_is_given_as_soon_as_the_next_begins():
    parser = PARSERS[V2]()
    assert parser.feed(block("ebb") + "<BLO") == []
    assert [one.block.text for one in parser.feed("CK>text<FORK>flood")] == ["ebb"]
    assert [one.block.text for one in parser.close()] == ["flood"]


def test_real_outputs_lose_no_text(model_outputs):
    files = sorted(model_outputs.glob("v[12]/*.raw.txt"))
    assert {file.parent.name for file in files} == {"v1", "v2"}
    for file in files:
        grammar = V1 if file.parent.name == "v1" else V2
        for raw in real_pages(file):
            page = read(raw, grammar)
            content = re.sub(r"<BLOCK>.*?<FORK>|<\|det.*?/det\|>|</?t(able|r|d)>", " ", raw)
            words = re.sub(r"\\[()]", "$", content).split()
            assert " ".join(block.text for block in page.blocks).split() == words, file.name
            assert all(block.HasField("box") for block in page.blocks)
            body = (block.text for block in page.blocks)
            shown = re.sub(r"<[^>]*>|&\w+;", "", viewer.render(page.markdown))
            assert re.sub(r"\W|_", "", shown) == re.sub(r"\W|_", "", "".join(body)), file.name
            check_parser(raw, grammar, range(len(raw)))


def test_confidence_is_that_of_the_words_and_not_of_the_markup():
    tokens = [("<BLOCK>table<FORK><table><tr><td>", 0.01), ("high", 1), (" wa", 0.5), ("ter", 0.5)]
    tokens += [("</td><td>", 0.01), ("\u6f6e", 0.8), ("\u6c50", 1)]
    raw, logprobs = "", []
    for text, probability in tokens:
        logprobs.append((len(raw := raw + text), math.log(probability)))
    [table] = read(raw, logprobs=logprobs).blocks
    assert table.confidence == pytest.approx(0.2 ** (1 / 5), abs=1e-5)
    assert [(w.text, w.offset, w.confidence) for w in table.doubtful] == [
        ("water", 5, 0.25),
        ("\u6f6e", 11, 0.8),
    ]
    assert not read(raw).blocks[0].HasField("confidence")


def labelled(raw, grammar):
    return [(one.block.label, one.block.text) for one in PARSERS[grammar].parse(raw)]


def test_markdown_becomes_blocks_without_boxes():
    raw = """```markdown
# Invoice **7**

Pay $5 or $6, where \\(a_1 < b_2\\), by
Friday. Sign ______ here [1](a).

3. third
- a *point*

| Part | Price |
|---|---|
| Lamp \\| shade | 48 |

<table>

<tr><td colspan="2">Total</td></tr></table>

$$
x^2
$$
```"""
    assert labelled(raw, "markdown") == [
        ("title", "Invoice 7"),
        ("text", "Pay $5 or $6, where $a_1 < b_2$, by Friday. Sign ______ here [1](a)."),
        ("list", "3. third"),
        ("list", "a point"),
        ("table", "Part\tPrice\nLamp | shade\t48"),
        ("table", "Total"),
        ("equation", "$$ x^2 $$"),
    ]
    assert not any(one.block.HasField("box") for one in PARSERS["markdown"].parse(raw))


def test_a_region_models_tables_and_formulas():
    raw = "<BLOCK>table[0, 0, 999, 500]<FORK><fcel>a < b<lcel><nl><fcel>1<ecel><nl>\n"
    raw += "<BLOCK>equation[0, 500, 999, 999]<FORK>\\frac{1}{2}\n"
    assert labelled(raw, "regions") == [("table", "a < b\n1\t"), ("equation", "$$ \\frac{1}{2} $$")]
    assert PARSERS["regions"].parse(raw)[0].block.rows[0].cells[0].column_span == 2
