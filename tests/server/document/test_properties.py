"""Seeded, so that every run tries the same inputs. `make bench B=fuzz` tries others."""

import itertools
import re
from collections import Counter

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pagestream_server.document.page import PARSERS
from pagestream_server.document.stitch.furniture import is_speck
from tests.server.document import readings
from tests.server.document.invariants import MARKDOWN, MARKUP, check_markdown, check_parser
from tests.server.document.readings import V2, block, parse, stitched, table, viewer


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


def made_of(pieces, most):
    return st.lists(st.sampled_from(pieces), min_size=3, max_size=most).map("".join)


@seeded(400)
@given(made_of(MARKUP, 24), st.integers(1, 9), st.booleans())
def test_no_text_is_lost_and_the_cuts_make_no_difference(raw, step, cut_off):
    for grammar in PARSERS:
        check_parser(f"{raw} \u0444", grammar, range(0, len(raw), step))
        check_parser(raw, grammar, range(0, len(raw), step), cut_off)


@seeded(200)
@given(st.lists(made_of(MARKUP + MARKDOWN, 16), min_size=1, max_size=3))
def test_damaged_pages_give_markdown_that_holds_their_text_and_does_nothing(raws):
    for grammar in PARSERS:
        check_markdown(raws, grammar)


@seeded(400)
@given(
    made_of(MARKDOWN, 10),
    made_of(MARKDOWN, 6),
    st.sampled_from(["text", "title", "list", "table", "code", "equation"]),
)
def test_text_on_a_page_stays_text_even_when_it_is_joined(text, more, label):
    if label == "table":
        text, more = (f"<table><tr><td>{one}</td><td>end</td></tr>" for one in (text, more))
    sheets = block(text, label=f"cross_{label}"), block(more, label=f"append_{label}")
    html = viewer.render(markdown := stitched(*sheets))
    allowed = {
        "title": {"h2"},
        "list": {"ul", "ol", "li", "p"},
        "table": {"table", "thead", "tbody", "tr", "th", "td"},
        "code": {"pre", "code"},
    }.get(label, {"p", "ul", "li"} if re.search("^- [a-z]", markdown, re.MULTILINE) else {"p"})
    # Maths keeps its `*` and `_`, which a viewer without maths shows as emphasis.
    emphasis = {"em", "strong"} if "$" in markdown else set()
    # A few bare marks are no heading, whatever the model calls them.
    specks = {"p"} if any(is_speck(one) for sheet in sheets for one in parse(sheet)) else set()
    assert set(re.findall(r"<(\w+)", html)) <= allowed | emphasis | specks | {"br"}
    if label == "table":
        assert html.count("<th>") == 2
        assert html.count(">end<") == html.count("<tr>")


PLACES = [getattr(readings, name) for name in ("TOP", "MIDDLE", "FOOT", "NOTE", "LEFT", "RIGHT")]
KINDS = ["text", "text", "table", "title", "list", "page_footnote", "image_caption", "algorithm"]
shapes = st.tuples(
    st.sampled_from(["", "", "cross_", "append_"]),
    st.sampled_from(KINDS),
    st.sampled_from(PLACES),
    st.sampled_from(["{}", "The {}.", "{} " + "and so on " * 4 + "to", "{} gau-"]),
)


@seeded(250)
@given(st.lists(st.lists(shapes, min_size=1, max_size=5), min_size=2, max_size=5))
def test_however_pages_are_joined_each_block_is_written_once(document):
    names = (f"name{number}x" for number in itertools.count())
    sheets = [
        "".join(
            table(["Name,Count", f"{next(names)},1"], place, mark + kind)
            if kind == "table"
            else block(text.format(next(names)), place, mark + kind)
            for mark, kind, place, text in page
        )
        for page in document
    ]
    written = re.findall(r"name\d+x", viewer.render(stitched(*sheets)))
    assert Counter(written) == Counter(re.findall(r"name\d+x", "".join(sheets)))
    assert len(written) == sum(len(parse(sheet, V2)) for sheet in sheets)
