"""Lays out the text layer of a page that was born digital."""

import re

from msgspec.structs import replace

from pagestream.v1.document_pb2 import Page
from pagestream_page.decode.source import TextContent, TextLayer
from pagestream_page.geometry import Line, Rect, Region
from pagestream_page.layout import blocks, forms, formulas, markings
from pagestream_page.layout.arrange import arrange
from pagestream_page.layout.direction import Direction
from pagestream_page.layout.lines import bounds

_BROKEN_WORD = re.compile(r"[^\W\d]-$")


def _footers(watermarks: list[Line], direction: Direction, paper: Rect) -> list[Region]:
    """As a footer, a watermark comes between no two halves of a paragraph, and is written once."""
    boxes = [direction.level(bounds(line), paper) for line in watermarks]
    return [
        Region(box, "page-footer", [replace(word, box=box) for word in line])
        for line, box in zip(watermarks, boxes, strict=True)
    ]


def _regions(content: TextContent, paper: Rect) -> tuple[list[Region], Direction]:
    watermarks = markings.watermarks(content.words)
    watermark_lines = {line[0].line for line in watermarks}
    words = [word for word in content.words if word.line not in watermark_lines]
    words, rules = markings.with_strokes(words, content.rules)
    is_rightward = Direction.of(words) is Direction.RIGHTWARD
    if is_rightward and forms.is_form(words, content.fields, content.check_boxes):
        regions = forms.regions(words, content.fields, rules, content.pictures, paper)
        return regions + _footers(watermarks, Direction.RIGHTWARD, paper), Direction.RIGHTWARD
    # The layout model sees the page itself, unless a watermark would mislead it.
    page = None if watermarks else content.page
    regions, direction = arrange(content.preview, paper, words, rules, content.pictures, page)
    return regions + _footers(watermarks, direction, paper), direction


def lay_out(layer: TextLayer, rotation: int) -> tuple[Page, list[Rect]] | None:
    """Return the blocks and lines, and the boxes of the images, or None if no word shows.

    All boxes run from 0 to 1, on the page turned by `rotation`.
    """
    with layer.upright() as content:
        if not content.words:
            return None
        paper = Rect(*content.page.rect)
        regions, direction = _regions(content, paper)
    rules = [direction.level(rule, paper) for rule in content.rules]
    regions = formulas.with_formulas_apart(regions, rules)
    has_broken_words = any(_BROKEN_WORD.search(word.text) for word in content.words)
    nearby_words = layer.nearby_words() if has_broken_words else ()
    turn = (rotation - layer.rotation) % 360
    pictures = [blocks.on_page(box, paper, turn) for box in content.pictures]
    page = blocks.write(
        regions, paper, direction, turn, nearby_words=nearby_words, sample=layer.sample
    )
    return page, pictures
