"""The pipeline engine's readings of real pages, which `verify` and `confidence` share.

They are kept in the user's cache, under a digest of the code that makes them, so each is made once.
"""

import functools
import os
import pickle
from pathlib import Path

import cv2
import platformdirs

import pagestream_page
from pagestream_page import render
from pagestream_page.inputs import InputFile, Limits
from pagestream_page.options import ReadOptions
from pagestream_page.read import read_page
from pagestream_page.revision import revision_of
from tests.support.recognizers import models_of

FOLDER = platformdirs.user_cache_path("pagestream-bench", ensure_exists=True)


@functools.cache
def _folder_for_this_code():
    code = revision_of(Path(pagestream_page.__path__[0]).rglob("*.py"))
    (FOLDER / code).mkdir(exist_ok=True)
    return FOLDER / code


def _once(name, make):
    saved = _folder_for_this_code() / f"{name}.pickle"
    if not saved.exists():
        saved.write_bytes(pickle.dumps(make()))
    return pickle.loads(saved.read_bytes())


def reading(path, recognizer, index=0):
    """Read a page of a file, whose name must be unlike that of any other."""
    options = ReadOptions(models=models_of(recognizer), confidence=True)
    return _once(
        f"{path.name}-{index}-{recognizer}", lambda: read_page(InputFile(path), index, options)
    )


def text_layer(path):
    """The blocks and lines of a PDF's first page, or None if it has no text layer."""
    return _once(f"{path.name}-layer", lambda: render.text_layer(InputFile(path), 0, 0, Limits()))


def use_one_core():
    """Read as a worker does. This must come before the first model is loaded."""
    os.environ["ORT_INTRA_OP_NUM_THREADS"] = os.environ["ORT_INTER_OP_NUM_THREADS"] = "1"
    cv2.setNumThreads(0)
