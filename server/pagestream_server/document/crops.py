"""Turns a page's layout into the regions that a region model reads."""

from pagestream.v1.document_pb2 import Page
from pagestream_engine.protocol import Crop
from pagestream_page.geometry import Recognition, Rect
from pagestream_page.layout.lines import flatten
from pagestream_page.layout.regions import lies_in, share_a_column
from pagestream_page.results import rect_of

# A word with no more confidence than this is as likely to be wrong as right.
_READ_CONFIDENCE = 0.5
# What the recogniser took for dirt may be handwriting, if it has the shape of a line.
_LINE_ASPECT = 4


def of_layout(page: Page, recognition: Recognition, size: tuple[int, int]) -> list[Crop]:
    """Return a region for each block, and for each line that the recogniser left unread.

    The model may well read those. With mostly such lines there are no regions: the page goes whole.
    """
    read = [word.box for word in flatten(recognition.lines) if word.confidence > _READ_CONFIDENCE]
    if sum(box.width for box in recognition.unread) > sum(box.width for box in read):
        return []
    crops = []
    for block in page.blocks:
        box = rect_of(block.box)
        crops.append(
            Crop("equation" if block.label == "formula" else block.label, box, block.level)
        )
    width, height = size
    handwriting = [box for box in recognition.dismissed if box.width > _LINE_ASPECT * box.height]
    for line in recognition.unread + handwriting:
        box = Rect(line.left / width, line.top / height, line.right / width, line.bottom / height)
        if not any(lies_in(box, crop.box) for crop in crops):
            above = [
                index
                for index, crop in enumerate(crops)
                if crop.box.top < box.top and share_a_column(crop.box, box)
            ]
            crops.insert(max(above, default=-1) + 1, Crop("text", box))
    return crops
