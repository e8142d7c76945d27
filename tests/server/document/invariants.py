"""What holds for any text at all. The property tests and the fuzzer share it."""

import re

from pagestream.labels import MARGINS
from pagestream_page.scripts import STROKE
from pagestream_server.document.page import PARSERS
from pagestream_server.document.traced import ADDED
from tests.server.document.readings import read, stitched, viewer

# No grammar has markup in these letters, so each of them is the page's own.
TRACER = re.compile("[\u0430-\u044f]")
MARKUP = [
    *("<BLOCK>", "<FORK>", "<MERGE>", "<PAGE>", "<block>", "<fork>", "<LEVEL2>", "<|det|>"),
    *("<|/det|>", "text", "title", "table", "list", "code", "cross_", "append_", "image", "header"),
    *("[1, 2, 3, 4]", "[100,700,900,950]", "[-1\uff0c2000]", "[", "<", ">", "```", "\\(", "\\)"),
    *("<table>", "</table>", "<tr>", "<td>", "</td>", "<td rowspan=", '<td colspan="3">', "<br>"),
    *("<text>", "</text>", "<title>", "<otsl>", "</otsl>", "<fcel>", "<ecel>", "<lcel>", "<ucel>"),
    *("<xcel>", "<nl>", "<loc_7>", "<loc_480>", "<picture>", "<caption>", "<code>", "<formula>"),
    *("<list_item>", "<doctag>", "<inline>", "<ordered_list>", "<key_0>", "<link_1>"),
    *("&#", "&amp;", "\n", " ", "2", "-", "\u4e2d", "\u0436", "\u044f "),
]
MARKDOWN = [
    *("<script>", "<!--", "[a](b)", "![a](b)", "<http://a.b>", "http://a.b", "www.", "[a]: b"),
    *("|", "\\", "`", "*", "_", "#", "$", "$$", "\n", " ", "    ", "1.", "-", "=", ">", "&lt;"),
    *("[x]", "[ ]", ":", "a", "~~~", "\x1b", "\r", "\u2028", "(", "]", "\\href"),
]
_CELL_TAG = re.compile(r"</?(?:t[a-z]{1,4}|br|col[a-z]{0,5}|caption)[\s/][^<>]*>", re.IGNORECASE)
_IMAGE_ADDRESS = re.compile(r"(!\[.*?\]\()(.*)(?=\))", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NOTICE = re.compile(r"<!-- page \d+ (?:is missing|may be incomplete or wrong): [a-z_]+ -->")
_WRITTEN = {"p", "br", "ul", "ol", "li", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
_WRITTEN |= {f"h{level}" for level in range(1, 7)}


def check_parser(raw, grammar, cuts, cut_off=False):
    whole = PARSERS[grammar].parse(raw, cut_off)
    parser, edges = PARSERS[grammar](), [0, *sorted(cuts), len(raw)]
    fed = [one for n in range(len(edges) - 1) for one in parser.feed(raw[edges[n] : edges[n + 1]])]
    assert fed + parser.close(cut_off) == whole

    kept = set()
    for block, places in whole:
        assert 0 <= block.box.left <= block.box.right <= 1
        assert 0 <= block.box.top <= block.box.bottom <= 1
        assert all(ADDED <= place < len(raw) for place in places)
        kept |= {(place, letter) for place, letter in zip(places, block.text, strict=True)}
    # The attributes of a table's tags are markup, as are an image's address and a tag that was cut.
    shown = [at for at, letter in enumerate(raw) if not _CONTROL.match(letter)]
    text = _CELL_TAG.sub(lambda tag: " " * len(tag[0]), _CONTROL.sub("", raw) + ">" * cut_off)
    if grammar == "markdown":
        text = _IMAGE_ADDRESS.sub(lambda image: image[1] + " " * len(image[2]), text)
    assert {(shown[found.start()], found[0]) for found in TRACER.finditer(text)} <= kept


def _tracers(block):
    return "".join(sorted(TRACER.findall(block.text.casefold())))


def check_markdown(raws, grammar):
    pages = [read(raw, grammar, number) for number, raw in enumerate(raws, 1)]
    text = stitched(*pages)
    html = _NOTICE.sub("", viewer.render(text))
    # Maths keeps its `*` and `_`, which a viewer without maths shows as emphasis.
    allowed = _WRITTEN | ({"em", "strong"} if "$" in text else set())
    blocks = [block for page in pages for block in page.blocks]
    allowed |= {"s"} if any(STROKE in block.text for block in blocks) else set()
    assert set(re.findall(r"</?([^\s>]*)", html)) <= allowed
    assert not _CONTROL.search(text)

    # Only what repeats may go: a running head, or a table's header.
    heads = [_tracers(block) for block in blocks if block.label in MARGINS]
    # A head that is not labelled is known by its place and its return on another page.
    for page in pages:
        placed = (b for b in page.blocks if b.HasField("box") and b.label not in MARGINS)
        heads += set(map(_tracers, placed)) - {""}
    if all(heads.count(head) == 1 for head in heads) and sum(bool(b.rows) for b in blocks) < 2:
        letters = TRACER.findall("".join(block.text for block in blocks))
        assert sorted(TRACER.findall(html)) == sorted(letters)
