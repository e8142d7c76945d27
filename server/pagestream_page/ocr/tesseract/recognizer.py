"""Reads a line with one of Tesseract's language models."""

import os
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.image.ink import Grey, resized
from pagestream_page.ocr import ctc
from pagestream_page.ocr.tesseract import network
from pagestream_page.ocr.tesseract.traineddata import TrainedData, blaming
from pagestream_page.runtime import Model
E = lambda n, d: float(os.environ.get(n, d))
_SPACE = 0
_NOT_TEXT = ("Joined", "|Broken|0|1")
# Other readings are sought for a word that is less sure than this.
_SURE = 0.95
_KNOWN_ODDS = E("ODDS", 10)
_ABOVE, _BELOW, _BESIDE = E("ABOVE", .12), E("BELOW", .12), E("BESIDE", .12)
_SQUEEZE = E("SQUEEZE", 1)
_NUMBER = re.compile(r"\W*\d+([-.,:/]\d+)*\W*")
_CORE = re.compile(r"[\W_]*(.*?)[\W_]*")


class Tesseract:
    def __init__(self, data: TrainedData) -> None:
        self.data = data
        with blaming(data.path):
            root, self._blank = data.network()
            self._network = network.translate(root)
            self._model = Model(self._network.onnx)
            self._texts = {
                code: "" if text in _NOT_TEXT else text
                for code, text in zip(data.codes(), data.characters, strict=True)
            }
        self._unfinished = {code[:end] for code in self._texts for end in range(1, len(code))}

    def _decode(self, labels):
        characters, pending = [], ()
        for label in labels:
            pending += (label,)
            if pending in self._texts:
                characters.append(self._texts[pending])
                pending = ()
            elif pending not in self._unfinished:
                return None
        return characters, pending

    def knows(self, text):
        core = _CORE.fullmatch(text)[1]
        return bool(_NUMBER.fullmatch(text)) or self.data.dictionary.has(core)

    def _best(self, span, probabilities):
        decoded = self._decode(span.labels)
        text = "".join(decoded[0]) if decoded and not decoded[1] else None
        if text is not None and (span.confidence >= _SURE or self.knows(text)):
            return text, span.confidence
        scores = {}
        own = probabilities[span.steps].copy()
        own[:, self._blank] += own[:, _SPACE]; own[:, _SPACE] = 0
        for labels, chance in ctc.readings(own, self._blank, (lambda l: self._decode(l) is not None) if self._unfinished else bool).items():
            t = "".join(self._decode(labels)[0])
            scores[t] = scores.get(t, 0) + chance
        best = max(scores, key=lambda t: scores[t] * (_KNOWN_ODDS if self.knows(t) else 1))
        return best, min(span.confidence, scores[best])

    def read(self, image: Grey) -> Line:
        h = len(image)
        above, below, beside = (max(round(m * h), 1) for m in (_ABOVE, _BELOW, _BESIDE))
        padded = np.pad(image, [(above, below), (beside, beside)], constant_values=255)
        height = self._network.height
        line = resized(padded, max(padded.shape[1] * height / len(padded) * _SQUEEZE, 6), height)
        if E("BLUR", 0):
            import cv2; line = cv2.GaussianBlur(line, (5, 5), E("BLUR", 0))
        probabilities = self._model((line * np.float32(2 / 255) - 1)[None, None])
        step = self._network.stride * padded.shape[1] / line.shape[1]
        words = []
        for span in ctc.best_path(probabilities, self._blank, _SPACE):
            text, confidence = self._best(span, probabilities)
            if text:
                words.append(Word(text, Rect(span.first * step - beside - h / 4, 0, (span.last + 1) * step - beside + h/4, h), confidence))
        return words
