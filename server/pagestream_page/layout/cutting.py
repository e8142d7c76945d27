"""Turns a page's layout into the regions that a region model reads."""

from pagestream.v1.document_pb2 import Page
from pagestream_engine.protocol import Crop
from pagestream_page.geometry import Recognition, Rect
from pagestream_page.layout.arrange import lies_in


def regions(page: Page, found: Recognition, size: tuple[int, int]) -> list[Crop]:
    """Return a region for each block, and for each line that the recogniser left unread.

    The model may well read those. With mostly such lines there are no regions: the page goes whole.
    """
    width, height = size
    read = sum(word.box.width for line in found.lines for word in line if word.confidence > 0.5)
    if sum(line.width for line in found.unread) > read:
        return []
    cut = [
        Crop(
            "equation" if block.label == "formula" else block.label,
            Rect(block.box.left, block.box.top, block.box.right, block.box.bottom),
            block.level,
        )
        for block in page.blocks
    ]
    for line in [*found.unread, *(row for row in found.dismissed if row.width > 4 * row.height)]:
        box = Rect(line.left / width, line.top / height, line.right / width, line.bottom / height)
        if not any(lies_in(box, region.box) for region in cut):
            above = [
                at
                for at, other in enumerate(cut)
                if other.box.top < box.top
                and other.box.left < box.right
                and box.left < other.box.right
            ]
            cut.insert(max(above, default=-1) + 1, Crop("text", box))
    return cut
