"""Reads one page of a file, from its bytes to its blocks."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image

from pagestream_page import pictures, render
from pagestream_page.decode.source import MAX_TILED_EDGE
from pagestream_page.image.ink import Grey, Ink
from pagestream_page.inputs import InputFile
from pagestream_page.layout import scan
from pagestream_page.models import Models
from pagestream_page.ocr import languages, loaded
from pagestream_page.ocr.page import recognize
from pagestream_page.options import ReadOptions
from pagestream_page.results import Reading, Rendered

# The share of a page's height that a sample has, which is about five lines.
_SAMPLE_SHARE = 0.1


def _busiest_band(grey: Grey) -> Grey:
    """Return the band across the page that has the most edges, which is where its text is."""
    edges = np.abs(np.diff(grey[:, ::2].astype(np.int16))).sum(axis=1)
    height = max(round(_SAMPLE_SHARE * len(grey)), 1)
    top = int(np.convolve(edges, np.ones(height, np.int64), "valid").argmax())
    return grey[top : top + height]


def load(models: Models) -> None:
    """Load the models that nearly every page needs, so that a damaged one raises ModelError now."""
    if models.tesseract:
        loaded.tesseract(models.tesseract[languages.by_rank(models.tesseract)[0]])
    if models.ppocr:
        loaded.ppocr(models.ppocr.recognizers[-1])


def read_page(
    file: InputFile,
    index: int,
    options: ReadOptions,
    on_line: Callable[[str], object] = len,
    is_wanted: Callable[[Rendered], bool] = bool,
) -> Reading:
    """Read the page at `index`, from 0. Raises UnreadableError or ModelError.

    A page that has text to recognise is first shown to `is_wanted`, which may know it already. Then
    `on_line` gets the text of each line, with its newline, as soon as that is read.
    """
    rendered, _, ink, grey, images, codes = render.prepare(file, index, options, MAX_TILED_EDGE)
    if rendered.content is not None and grey is not None:
        rendered = pictures.with_text(rendered, grey, images, options)
    if ink and options.digest:
        rendered = replace(rendered, digest=render.digest(ink.grey))
    if ink is None or not is_wanted(rendered):
        return Reading(rendered)
    if options.extent == "sample":
        ink, codes = Ink.of(_busiest_band(ink.grey)), ()
    # The squares of a code would pass for letters, and hide the size of the real ones.
    recognition = recognize(ink.without(codes), options, on_line)
    recognition.pictures.extend(codes)
    if options.extent != "blocks":
        return Reading(rendered, recognition)
    content = scan.lay_out(recognition, Image.fromarray(ink.grey), options.confidence)
    return Reading(rendered, recognition, content)
