"""Exports keep the nesting of lists, the levels of headings, line breaks and check boxes."""

import json
import re

import pytest

from pagestream.v1 import service_pb2
from pagestream_server.document.export import markdown
from pagestream_server.document.export.writers import WRITERS
from tests.server.document.export.documents import Scans, block, page
from tests.server.document.readings import viewer


def item(text, level, top=0.5):
    return block(text, (0.1 + 0.03 * level, top, 0.9, top + 0.02), "list", level=level)


def title(text, level, size):
    return block(text, (0.1, 0.3, 0.9, 0.35), "title", level=level, heading_size=size)


def items(text):
    """The depth, the number and the text of each item, as a CommonMark parser finds them."""
    found, counts = [], []
    for token in viewer.parse(text):
        if token.type.endswith("list_open"):
            counts.append(token.attrs.get("start", 1) - 1 if token.tag == "ol" else None)
        elif token.type.endswith("list_close"):
            counts.pop()
        elif token.type == "inline" and counts:
            counts[-1] = None if counts[-1] is None else counts[-1] + 1
            found.append((len(counts), counts[-1], token.content))
    return found


async def exported(*pages, format="MARKDOWN"):
    write = WRITERS[service_pb2.ExportFormat.Value(f"EXPORT_FORMAT_{format}")]
    return (await Scans([(one, None) for one in pages]).exported(write)).decode()


def test_a_parser_finds_each_item_at_its_depth_and_with_its_number():
    printed = [("9. Rent", 1), ("10. Keys", 1), ("a) Gate", 2), ("\u25e6 Brass", 3), ("3. Shed", 2)]
    text = markdown.render([item(*one) for one in [*printed, ("12. Dig", 1), ("1. Again", 1)]])
    assert items(text) == [
        *((1, 9, "Rent"), (1, 10, "Keys"), (2, None, "a) Gate"), (3, None, "Brass")),
        *((2, 3, "Shed"), (1, 12, "Dig"), (1, 1, "Again")),
    ]


def test_a_deep_item_with_nothing_to_hold_it_is_no_code():
    assert markdown.render([block("Then:"), item("\u2022 Brass", 4)]) == "Then:\n\n- Brass"


async def test_a_list_keeps_its_nesting_over_a_page_break_and_a_footnote():
    note = block("* Ask the warden.", (0.1, 0.92, 0.9, 0.94), "page_footnote")
    first = page(item("1. Keys.", 1, 0.8), item("a) Gate.", 2, 0.85), note)
    second = page(item("b) Shed.", 1, 0.1), item("\u2022 Brass.", 2, 0.15))
    text = await exported(first, second, page(item("2. Dig.", 1, 0.1)))
    assert [depth for depth, *_ in items(text)] == [1, 2, 2, 3, 1]
    assert "Ask the warden" in text


async def test_the_review_page_indents_nested_items():
    html = await exported(page(item("1. Keys", 1), item("a) Gate", 2)), format="HTML")
    assert re.findall(r'<div class="block text"( data-depth="\d")?', html) == [
        "",
        ' data-depth="2"',
    ]


async def test_headings_of_one_size_have_one_level_on_every_scan():
    def pages():
        first = page(title("Joining", 2, 0.020), title("Fees", 3, 0.015))
        # Beside small print the same headings look larger, and a size is measured roughly.
        return first, page(title("Notice", 2, 0.0155), title("Leaving", 1, 0.0195))

    text = await exported(*pages())
    assert text.split("\n\n") == ["## Joining", "### Fees", "### Notice", "## Leaving\n"]
    second = json.loads(await exported(*pages(), format="JSON"))["pages"][1]
    assert [one["level"] for one in second["blocks"]] == [3, 2]
    assert second["markdown"] == "### Notice\n\n## Leaving"


def test_lines_that_are_apart_stay_apart():
    html = viewer.render(markdown.render([block("4 Quay Street\n- Portlow\nTOTAL 4.50")]))
    assert html == "<p>4 Quay Street<br />\n- Portlow<br />\nTOTAL 4.50</p>\n"


def test_check_boxes_are_not_escaped():
    blocks = [item("[x] Water", 1), item("[ ] Shed", 1), block("A dog? Yes [ ] No [x]")]
    assert markdown.render(blocks) == "- [x] Water\n\n- [ ] Shed\n\nA dog? Yes [ ] No [x]"


@pytest.mark.parametrize(
    "text", ["[x](http://a.b)", "![x](a.png)", "[x]: a.b", "[ ](a)", "[a [x] b](c)", "[x][x]"]
)
def test_a_check_box_makes_no_link(text):
    written = markdown.render([block(text), block("[x]")])
    assert viewer.render(written) == f"<p>{text}</p>\n<p>[x]</p>\n"


async def test_a_formula_stays_inside_its_sentence():
    above = block("The depth at any hour of the tide can be found from", (0.1, 0.4, 0.9, 0.45))
    below = block("where the time is in hours.", (0.1, 0.55, 0.9, 0.6))
    text = await exported(page(above, block("", (0.3, 0.47, 0.7, 0.52), "formula"), below))
    assert text.index("found from") < text.index("<!-- a formula") < text.index("where the time")
