"""Cuts the image of a text line out of its page."""

import os
import cv2
import numpy as np
from numpy.typing import NDArray

from pagestream_page.image.ink import Grey, Ink, crop, kernel, sizes
from pagestream_page.ocr.text_lines import TextLine
E = lambda n, d: float(os.environ.get(n, d))
Q = E("Q", .75)
FLOOR = E("FLOOR", 0)

def cut_out(ink: Ink, line: TextLine, is_text: NDArray[np.bool_]) -> Grey:
    place = crop(line.box, 1)
    grey, paper, labels = ink.grey[place], ink.paper[place], ink.components.labels[place]
    kinds = is_text.astype(np.uint8)
    kinds[line.components + 1] = 2
    kind = kinds.take(labels)
    own = (kind == 2).view(np.uint8)
    is_light = cv2.mean(grey, own)[0] > cv2.mean(paper, own)[0]
    darkness = cv2.subtract(grey, paper) if is_light else cv2.subtract(paper, grey)
    other = (kind == 1).view(np.uint8)
    if other.any():
        darkness[cv2.dilate(other, kernel(3, 3)) > own] = 0
    counts = cv2.calcHist([darkness], [0], own, [256], [0, 256]).cumsum()
    black = max(counts.searchsorted(Q * counts[-1]), 1)
    image = cv2.addWeighted(darkness, -255 / black / (1 - FLOOR), darkness, 0, 255 / (1 - FLOOR))
    return image
