"""Shows a page's scan beside its text, as HTML. The review page and the browser app both use it."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2

from pagestream.labels import FIGURES, MARGINS
from pagestream.results import Block, Cell, Page, Word

# Labels that are drawn in a way of their own. Any other is drawn as text.
_KINDS = {
    "title": "title",
    "table": "table",
    "unread": "unread",
    **dict.fromkeys(("equation", "code", "algorithm"), "source"),
    **dict.fromkeys(FIGURES, "figure"),
    **dict.fromkeys(MARGINS, "furniture"),
    **dict.fromkeys(("image_caption", "image_footnote", "page_footnote", "aside_text"), "note"),
}

# The style sheet indents the items of a list down to this level.
_DEEPEST_ITEM = 6

# Some text, and the doubtful word that it is, if it is one.
_Piece = tuple[str, Word | None]


class Image(NamedTuple):
    """Says where a page's scan is, and its size in pixels."""

    source: str
    width: int
    height: int


def asset(name: str, package: str = __name__) -> str:
    """Return the text of one of a package's files."""
    return files(package).joinpath(name).read_text("utf-8")


@cache
def template(name: str, package: str = __name__) -> jinja2.Template:
    """Load a template, which escapes all that is put into it."""
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string(asset(name, package))


def _pieces(text: str, start: int, doubtful: list[Word]) -> Iterator[_Piece]:
    """`text` stands at `start` in its block's text, and `doubtful` is in the order of that."""
    done = 0
    for word in doubtful:
        at = word.offset - start
        if at >= done and word.text and text.startswith(word.text, at):
            yield text[done:at], None
            yield word.text, word
            done = at + len(word.text)
    yield text[done:], None


def _block(block: Block) -> dict[str, Any]:
    doubtful = sorted(block.doubtful, key=lambda word: word.offset)
    rows: list[list[tuple[Cell, list[_Piece]]]] = []
    start = 0
    for row in block.rows:
        rows.append([])
        for cell in row:
            rows[-1].append((cell, list(_pieces(cell.text, start, doubtful))))
            start += len(cell.text) + 1
        # A row with no cell of its own still has a line.
        start += not row
    return {
        "label": block.label,
        "kind": _KINDS.get(block.label, "text"),
        # The document and its pages take the first two levels.
        "heading": min(max(block.level, 1) + 2, 6),
        "depth": min(block.level, _DEEPEST_ITEM) if block.label == "list" else 0,
        "box": block.box,
        "confidence": block.confidence,
        "pieces": list(_pieces(block.text, 0, doubtful)),
        "rows": rows,
        "doubtful": [word.box for word in doubtful if word.box],
    }


def section(page: Page, image: Image | None) -> str:
    """Return the HTML of one page."""
    blocks = list(map(_block, page.blocks))
    return template("page.html.jinja").render(page=page, blocks=blocks, image=image) + "\n"
