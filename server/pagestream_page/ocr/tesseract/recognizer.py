"""Reads lines with one of Tesseract's language models."""

import copy
from typing import NamedTuple, Self

import cv2
import numpy as np

from pagestream_page.image.ink import resized
from pagestream_page.ocr import ctc
from pagestream_page.ocr.line_images import LineImage
from pagestream_page.ocr.recognizer import Recognizer, centred
from pagestream_page.ocr.tesseract import network
from pagestream_page.ocr.tesseract.traineddata import TrainedData, blaming
from pagestream_page.runtime import Model

# The models were trained on lines with soft edges, and a blur also joins a printer's dots.
_BLUR_PIXELS = 0.6
# As a share of its height: the paper that a lone character needs, to have enough steps.
_NARROW_MARGIN = 0.1


class _Look(NamedTuple):
    """Says how a line is shown to the network."""

    # It is made this many times as wide.
    stretch: float = 1
    # As a share of its height: how much more paper it gets above and below.
    margin: float = 0


# The networks often get right in one of these what they misread, above all in narrow type.
_OTHER_LOOKS = _Look(stretch=1.25), _Look(margin=0.08)


class Tesseract(Recognizer):
    """Runs the network of a `.traineddata` file. Raises ModelError if it cannot be used."""

    # The networks are far too sure of themselves, so the word list needs this much weight.
    known_odds = 30

    def __init__(self, data: TrainedData) -> None:
        self._look = _Look()
        with blaming(data.path):
            root, blank = data.network()
            onnx, self._height, self._stride = network.translate(root)
            self._model = Model(onnx)
            # Layers that do not fit each other show only when they run.
            self._model(np.ones((1, 1, self._height, self._height), np.float32))
            super().__init__(dict(zip(data.codes(), data.characters, strict=True)), blank, space=0)

    def other_looks(self) -> list[Self]:
        """Return recognisers that show a line to the same network in other proportions."""
        others = [copy.copy(self) for _ in _OTHER_LOOKS]
        for other, look in zip(others, _OTHER_LOOKS, strict=True):
            other._look = look
        return others

    def _padded(self, image: LineImage) -> LineImage:
        if self._look.margin:
            image = image.heightened(self._look.margin)
        return image.widened(_NARROW_MARGIN) if image.aspect < 1 else image

    def _run(self, image: LineImage) -> ctc.Probabilities:
        steps = max(round(image.aspect * self._look.stretch * self._height / self._stride), 1)
        pixels = resized(image.pixels, steps * self._stride, self._height)
        return self._model(centred(cv2.GaussianBlur(pixels, (3, 3), _BLUR_PIXELS))[None, None])
