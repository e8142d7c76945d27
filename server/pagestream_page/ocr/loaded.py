"""Loads each model on its first use in a process, and keeps it for the next page."""

from functools import cache, lru_cache
from pathlib import Path

from pagestream_page.ocr.detector import Detector
from pagestream_page.ocr.ppocr import PpOcr
from pagestream_page.ocr.tesseract.recognizer import Tesseract
from pagestream_page.ocr.tesseract.traineddata import TrainedData

# Each takes a few megabytes. This is enough for one of every script.
_MOST_NETWORKS = 36

trained_data = cache(TrainedData)
ppocr = cache(PpOcr)
detector = cache(Detector)


@lru_cache(_MOST_NETWORKS)
def tesseract(file: Path) -> Tesseract:
    """Return the recogniser of a `.traineddata` file."""
    return Tesseract(trained_data(file))
