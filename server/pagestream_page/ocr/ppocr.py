"""Runs PaddleOCR's PP-OCR: one network that finds lines, and one that reads them."""

import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import yaml
from numpy.typing import NDArray

from pagestream_engine.protocol import EngineError
from pagestream_page.geometry import Rect, Word
from pagestream_page.ocr.ppocr_files import Files
from pagestream_page.ocr.recognizer import Grey
from pagestream_page.revision import revision_of

_LANGUAGES = (
    "afr aze bos cat ces chi_sim chi_tra cym dan deu eng est eus fin fra gle glg hrv hun ind isl "
    "ita jpn lat lav lit ltz mlt mri msa nld nor oci pol por que ron slk slv spa sqi swa swe tur "
    "uzb"
)
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
# The detector takes sides that are multiples of this, and the reader lines of this height.
_STRIDE, _HEIGHT = 32, 48
# A pixel, and a line as a whole, are taken for print above these.
_PIXEL, _LINE = 0.3, 0.5
# The detector marks the core of a line, which is grown by this times its area over its perimeter.
_UNCLIP = 1.4
# Of a line's height: the white that the reader is used to at its ends, and above and below it.
_MARGIN, _ABOVE = 0.15, 0.08


def _session(file: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Each line has its own width, so a plan of memory would be made for every one.
    options.enable_mem_pattern = False
    try:
        return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        # ONNX Runtime's errors share no narrower class.
        cause = str(error).partition("\n")[0]
        raise EngineError(f"cannot load {file} ({cause}); download it again") from None


def _run(session: Any, image: NDArray[np.floating]) -> NDArray[np.float32]:
    (batch,) = session.run(None, {session.get_inputs()[0].name: image[None]})
    answer: NDArray[np.float32] = batch[0]
    return answer


def _characters(reader: Any, file: Path) -> list[str]:
    """What each class stands for. The makers list them beside the model, and others inside it."""
    listed = reader.get_modelmeta().custom_metadata_map.get("character", "").splitlines()
    if not listed and (settings := file.with_suffix(".yml")).is_file():
        parsed = yaml.load(settings.read_bytes(), yaml.CBaseLoader)
        listed = parsed.get("PostProcess", {}).get("character_dict", [])
    characters = ["", *listed, " "]
    if len(characters) != reader.get_outputs()[0].shape[-1]:
        raise EngineError(f"{file} lacks its list of characters; put its inference.yml beside it")
    return characters


class PpOcr:
    """Implements `Recognizer` with PP-OCR on ONNX Runtime. It ignores the `language` arguments."""

    name = "ppocr"
    languages = tuple(_LANGUAGES.split())
    language_advice = "install {package} there, and start it with --recognizer tesseract"
    # The first gives an ordinary page a long side of about 960 pixels.
    letter_heights: tuple[float | None, float] = 6.5, 11
    tile = 1280

    def __init__(self, files: Files) -> None:
        self._detector, self._reader = _session(files.detector), _session(files.reader)
        self.revision = revision_of(files)
        self._characters = _characters(self._reader, files.reader)

    def find_lines(self, image: Grey, language: str) -> list[Rect]:
        """Return the boxes of the lines that the detector finds, in the image's pixels."""
        padded = np.pad(image, [(0, -side % _STRIDE) for side in image.shape], mode="edge")
        likelihood = _run(self._detector, (padded / np.float32(255) - _MEAN) / _DEVIATION)[0]
        _, labels, stats, _ = cv2.connectedComponentsWithStats((likelihood > _PIXEL).view(np.uint8))
        sums = np.bincount(labels.ravel(), likelihood.ravel())
        lines = []
        for (left, top, width, height, area), total in zip(stats[1:], sums[1:], strict=True):
            if total >= _LINE * area and min(width, height) >= 2:
                more = _UNCLIP * area / (2 * (width + height))
                lines.append(
                    Rect(left - more, top - more, left + width + more, top + height + more)
                )
        return lines

    def _letters(self, image: Grey) -> Iterator[tuple[str, float, float]]:
        """Each letter, with how far along the image it is and how likely."""
        image = np.pad(image, [(round(_ABOVE * len(image)),) * 2, (0, 0)], mode="edge")
        scale = _HEIGHT / len(image)
        width, margin = max(round(image.shape[1] * scale), 1), round(_MARGIN * _HEIGHT)
        how = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        line = cv2.resize(image, (width, _HEIGHT), interpolation=how)
        line = np.pad(line, [(0, 0), (margin, margin + -width % 8)], mode="edge")
        steps = _run(self._reader, np.repeat(line[None] / np.float32(127.5) - 1, 3, axis=0))
        best, step = steps.argmax(axis=1), line.shape[1] / len(steps)
        for at in np.flatnonzero((best != 0) & (best != np.r_[0, best[:-1]])):
            place = ((at + 0.5) * step - margin) / scale
            yield self._characters[best[at]], float(place), float(steps[at, best[at]])

    def read_line(self, image: Grey, language: str) -> list[Word]:
        """Read the words of one line. A word's confidence is the product of its letters'."""
        words, reach = [], len(image) / 4
        for is_space, run in groupby(self._letters(image), lambda letter: letter[0].isspace()):
            letters, places, chances = zip(*run, strict=True)
            if not is_space:
                box = Rect(places[0] - reach, 0, places[-1] + reach, len(image))
                words.append(Word("".join(letters), box, math.prod(chances)))
        return words
