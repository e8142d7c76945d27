"""Reads lines with PaddleOCR's PP-OCR."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from pagestream_page.geometry import Line
from pagestream_page.image.ink import resized
from pagestream_page.models import ModelError
from pagestream_page.ocr import ctc
from pagestream_page.ocr.line_images import LineImage
from pagestream_page.ocr.recognizer import Recognizer, centred
from pagestream_page.ocr.vocabulary import Vocabulary
from pagestream_page.runtime import Model

# In pixels: the height of the network's input, and the width of one step of its output.
_HEIGHT = 48
_STRIDE = 8
# Its time goes with a line's width, and it reads narrow letters as well as wide ones.
_SQUEEZE = 0.9
# As a share of a line's height: the paper that it needs at each end.
_MARGIN = 0.12
# It takes a colon or a bracket with paper around it for the wide one of Chinese.
_NARROW = str.maketrans("\uff1a\uff1b\uff0c\uff08\uff09\uff01\uff1f", ":;,()!?")
_UNSPACED_LETTER = re.compile("[\u3040-\u30ff\u3400-\u9fff]")


@contextmanager
def loading(file: Path) -> Iterator[None]:
    """Turn whatever goes wrong in the block into a ModelError that names the file."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        # ONNX Runtime's errors share no narrower class.
        cause = str(error).partition("\n")[0]
        raise ModelError(f"cannot load {file} ({cause}); download it again") from None


def _characters(model: Model, file: Path) -> list[str]:
    """Return each label's text. The makers list them beside the model, and others inside it."""
    listed = model.session.get_modelmeta().custom_metadata_map.get("character", "").splitlines()
    settings = [
        path
        for path in (file.with_suffix(".yml"), file.with_name("inference.yml"))
        if path.is_file()
    ]
    if settings and not listed:
        import yaml

        parsed = yaml.load(settings[0].read_bytes(), yaml.CBaseLoader)
        listed = parsed.get("PostProcess", {}).get("character_dict", [])
    characters = ["", *listed, " "]
    if len(characters) != model.session.get_outputs()[0].shape[-1]:
        raise ModelError(f"{file} lacks its list of characters; put its inference.yml beside it")
    return characters


class PpOcr(Recognizer):
    """Runs one of PP-OCR's `rec` models. Raises ModelError if it cannot be used."""

    known_odds = 10

    def __init__(self, file: Path) -> None:
        with loading(file):
            self._model = Model(file)
            characters = _characters(self._model, file)
        labels: dict[ctc.Labels, str] = {(label,): text for label, text in enumerate(characters)}
        super().__init__(labels, blank=0, space=len(characters) - 1)

    def read(self, image: LineImage, vocabulary: Vocabulary) -> Line:
        """Return a line's words, with wide punctuation only if it has Chinese or Japanese."""
        words = super().read(image, vocabulary)
        if any(_UNSPACED_LETTER.search(word.text) for word in words):
            return words
        return [replace(word, text=word.text.translate(_NARROW)) for word in words]

    def _padded(self, image: LineImage) -> LineImage:
        return image.widened(_MARGIN)

    def _run(self, image: LineImage) -> ctc.Probabilities:
        steps = max(round(image.aspect * _SQUEEZE * _HEIGHT / _STRIDE), 2)
        pixels = centred(resized(image.pixels, steps * _STRIDE, _HEIGHT))
        probabilities: ctc.Probabilities = self._model(np.repeat(pixels[None, None], 3, axis=1))[0]
        return probabilities
