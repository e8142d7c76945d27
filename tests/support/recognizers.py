"""The flags that choose each recogniser. PP-OCR is a package's copy, so no hub is needed."""

import functools
from importlib.metadata import distribution
from pathlib import Path

from pagestream_engine import catalog
from pagestream_engine.protocol import EngineSettings, PageText, Window

PPOCR_MODELS = Path(distribution("rapidocr").locate_file("rapidocr/models"))
FLAGS = {
    "tesseract": ("--recognizer", "tesseract"),
    "ppocr": ("--recognizer-model", str(PPOCR_MODELS)),
}


@functools.cache
def _engine(name):
    folder = str(PPOCR_MODELS) if name == "ppocr" else None
    settings = EngineSettings(name="pipeline", recognizer=name, recognizer_model=folder)
    return catalog.load(catalog.choose(settings), settings)


async def recognized(image, name="tesseract", sample=False):
    """What the second reader finds in an image file."""
    window = Window(id="second", mode="", index=0, pages=[str(image)], sample=sample)
    [page] = [event async for event in _engine(name).read(window) if isinstance(event, PageText)]
    return page.recognition
