"""Runs Tesseract, which stays loaded in each thread."""

import os
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pagestream_engine.protocol import EngineError
from pagestream_page.geometry import Rect, Word
from pagestream_page.ocr.recognizer import Grey, confidence
from pagestream_page.revision import revision_of

# Each core reads a page of its own. OpenMP reads this as the library loads.
os.environ["OMP_THREAD_LIMIT"] = "1"

import tesserocr
from tesserocr import OEM, PSM, PT, RIL, PyTessBaseAPI, iterate_level

tesserocr.set_leptonica_log_level(tesserocr.LeptLogLevel.NONE)

_NOT_TEXT = {PT.FLOWING_IMAGE, PT.HEADING_IMAGE, PT.PULLOUT_IMAGE, PT.HORZ_LINE, PT.VERT_LINE}
_VARIABLES = {"tessedit_do_invert": "0", "debug_file": os.devnull}
# Sets of languages that a thread keeps loaded.
_KEPT = 2
# In pixels. Its network sees lines 36 high, so more is only slower, and much less is misread.
_LOWEST_LINE, _HIGHEST_LINE = 36, 90
# Its time goes with a line's width. So a line that is many times as wide as high is squeezed, and
# read again as it is only if that leaves a doubt.
_LONG_LINE, _SQUEEZE, _SURE = 8, 0.8, 0.85


class Tesseract:
    """Implements `Recognizer` with Tesseract's LSTM engine, given each language's data file."""

    name = "tesseract"
    language_advice = (
        "install Debian's {package} or conda-forge's tesseract there, and restart the server"
    )
    # Its own search for lines takes a fifth of its time, and passes over cells and page numbers.
    letter_heights: tuple[float | None, float] = None, 20
    tile = 5000

    def __init__(self, files: Mapping[str, Path]) -> None:
        self.languages = tuple(sorted(files))
        self.revision = revision_of(files.values())
        self._files = files
        self._default = "eng" if "eng" in files else "+".join(self.languages)
        self._thread = threading.local()

    def _load(self, language: str) -> PyTessBaseAPI:
        # It takes one folder, and the files may lie in several.
        with tempfile.TemporaryDirectory() as folder:
            for file in self._files.values():
                Path(folder, file.name).symlink_to(file)
            try:
                api = PyTessBaseAPI(folder, language, oem=OEM.LSTM_ONLY, variables=_VARIABLES)
                loaded = api.GetLoadedLanguages()
            except RuntimeError:
                loaded = []
        for code in language.split("+"):
            if code not in loaded:
                raise EngineError(f"Tesseract cannot load {self._files[code]}; install it again")
        return api

    def _given(self, image: Grey, language: str, mode: PSM) -> Any:
        apis: dict[str, PyTessBaseAPI] = vars(self._thread)
        language = language or self._default
        api = apis[language] = apis.pop(language, None) or self._load(language)
        if len(apis) > _KEPT:
            apis.pop(next(iter(apis))).End()
        height, width = image.shape
        api.SetPageSegMode(mode)
        api.SetImageBytes(image.tobytes(), width, height, 1, width)
        api.SetSourceResolution(300)
        return api

    def find_lines(self, image: Grey, language: str) -> list[Rect]:
        """Return the boxes of the text lines in Tesseract's layout analysis, in pixels."""
        found = self._given(image, language, PSM.AUTO).AnalyseLayout()
        return [
            Rect(*box)
            for line in (iterate_level(found, RIL.TEXTLINE) if found else ())
            if line.BlockType() not in _NOT_TEXT and (box := line.BoundingBox(RIL.TEXTLINE))
        ]

    def _words(self, image: Grey, language: str, mode: PSM, squeeze: float = 1) -> list[Word]:
        height = min(max(len(image), _LOWEST_LINE), _HIGHEST_LINE)
        width = max(round(image.shape[1] * squeeze * height / len(image)), 1)
        how = cv2.INTER_CUBIC if height > len(image) else cv2.INTER_AREA
        line = np.asarray(cv2.resize(image, (width, height), interpolation=how), np.uint8)
        api = self._given(line, language, mode)
        api.Recognize()
        found, words = api.GetIterator(), []
        for word in iterate_level(found, RIL.WORD) if found else ():
            if not word.Empty(RIL.WORD) and (text := word.GetUTF8Text(RIL.WORD).strip()):
                left, _, right, _ = (x * image.shape[1] / width for x in word.BoundingBox(RIL.WORD))
                words.append(
                    Word(text, Rect(left, 0, right, len(image)), word.Confidence(RIL.WORD) / 100)
                )
        return words

    def read_line(self, image: Grey, language: str) -> list[Word]:
        """Read the words of one line. Raises `EngineError` if a language cannot be loaded."""
        quick = []
        if len(image) >= _LOWEST_LINE and image.shape[1] > _LONG_LINE * len(image):
            quick = self._words(image, language, PSM.SINGLE_LINE, _SQUEEZE)
            if confidence(quick) >= _SURE:
                return quick
        words = max(self._words(image, language, PSM.SINGLE_LINE), quick, key=confidence)
        # In a lone digit it may find no line, unless it is told that the image is one.
        return words or self._words(image, language, PSM.RAW_LINE)
