"""What a full check of a model's text costs in CPU-seconds, for four kinds of page.

The second reading is made as a worker makes it, from the image that was rendered for the model.
The comparison, which the server's own process makes, is with the pipeline engine's text.
"""

import statistics
import time

from pagestream.v1.document_pb2 import Page
from pagestream_page import render
from pagestream_page.inputs import InputFile, Limits
from pagestream_page.options import RenderOptions
from pagestream_server.document.verify import readings
from tests.bench import kept
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import machine
from tests.support import faults
from tests.support.recognizers import recognized

FLAGS = {"rounds": 3}

# Each is a file and the index of its page.
SCANS = {
    "book": (DOCUMENTS / "scan-colonial-florida.pdf", 1),
    "magazine": (DOCUMENTS.parent / "pages/magazine-two-column-scan.tif", 0),
    "receipt": (DOCUMENTS.parents[1] / "real-paper/receipts/000.jpg", 0),
}
BORN_DIGITAL = DOCUMENTS / "paragraphs-single-column-plos.pdf", 1


def _timed(rounds, function, *arguments):
    """The median CPU-seconds of a call, after one that loads its models, and what it returns."""
    result, seconds = function(*arguments), []
    for _ in range(rounds):
        started = time.process_time()
        function(*arguments)
        seconds.append(time.process_time() - started)
    return round(statistics.median(seconds), 3), result


def _of_scan(image, path, index, rounds):
    arguments = InputFile(existing(path)), index, image, RenderOptions(digest=True)
    seconds, rendered = _timed(rounds, render.render_page, *arguments)
    figures = {"render": seconds}
    for recognizer in "tesseract", "auto":
        figures[recognizer], second = _timed(rounds, recognized, image, recognizer)
    blocks = kept.reading(path, "auto", index).content.blocks
    page = Page(width=rendered.width, height=rendered.height, blocks=blocks)
    figures["compare"], checked = _timed(rounds, faults.checked, page, second)
    return figures, checked


def _of_text_layer(image, path, index, rounds):
    file = InputFile(existing(path))
    seconds, rendered = _timed(rounds, render.render_page, file, index, image, RenderOptions())
    figures, size = {"render": seconds}, {"width": rendered.width, "height": rendered.height}
    figures["text_layer"], layer = _timed(rounds, render.text_layer, file, index, 0, Limits())
    page, second = Page(blocks=layer.blocks, **size), readings.of_text_layer(layer, **size)
    figures["compare"], checked = _timed(rounds, faults.checked, page, second)
    return figures, checked


async def run(folder, rounds):
    kept.use_one_core()
    found = {name: _of_scan(folder / name, *place, rounds) for name, place in SCANS.items()}
    found["born_digital"] = _of_text_layer(folder / "born-digital", *BORN_DIGITAL, rounds)
    return {
        "machine": machine(),
        **{name: figures for name, (figures, _) in found.items()},
        "passed": all(checked.check for _, checked in found.values()),
    }
