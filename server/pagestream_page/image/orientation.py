"""Finds which way up a page is, by PaddleOCR's PP-LCNet classifier. In doubt, it is left alone."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from pagestream_page.runtime import Model, standardized

_SIDE = 224
# The model's probabilities end near 0.93.
# Of several views, one may show a figure and be unsure.
_SURE, _SURE_ON_AVERAGE = 0.85, 0.68
# A page has at least this share of its pixels near one shade. A photograph does not.
_PAPER = 0.5
_WORKING_EDGE = 1000
# In pixels of ink. A lone "ON" reads as well upside down.
_FEW_WORDS = 500

_load = cache(Model)


def _guess(model: Path, view: Image.Image, quarters: int = 0) -> NDArray[np.float32]:
    """Return how likely a view is to lie 0 to 3 quarters clockwise, asked with it turned back."""
    answers = _load(model)(standardized(np.rot90(np.asarray(view), quarters)))
    return np.roll(answers.ravel(), quarters)


def _views(page: Image.Image) -> list[Image.Image]:
    """Return up to three squares of the page that hold its ink, the fullest first."""
    grey = page.reduce(max(1, max(page.size) // _WORKING_EDGE)).convert("L")
    shades = np.asarray(grey, np.int16)
    paper = int(np.median(shades[::4, ::4]))
    difference = np.abs(shades - paper)
    if (difference < 40).mean() < _PAPER:
        return []
    ink = difference > difference.max() / 3
    side = round(min(grey.size) * 0.6)
    views: list[Image.Image] = []
    for _ in range(3):
        rows, columns = np.nonzero(ink)
        if len(rows) < _FEW_WORDS:
            break
        left, top = (
            int(np.clip(np.median(places) - side / 2, 0, size - side))
            for places, size in zip((columns, rows), grey.size, strict=True)
        )
        ink[top : top + side, left : left + side] = False
        box = left, top, left + side, top + side
        view = grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, box)
        views.append(ImageOps.autocontrast(view))
    return views


def rotation(page: Image.Image, model: Path) -> int:
    """Return the degrees clockwise that bring the page upright, or 0 in doubt."""
    views = _views(page)
    if not views or _guess(model, views[0])[0] > _SURE:
        return 0
    # Text gets the same answer whichever way it is shown. Other things get any answer.
    votes = np.mean([_guess(model, view, turn) for view in views for turn in range(4)], axis=0)
    enough = _SURE if len(views) == 1 else _SURE_ON_AVERAGE
    return -90 * int(votes.argmax()) % 360 if votes.max() > enough else 0


def fault_of(model: Path) -> str:
    """Run the model on an empty image, and return why it cannot be used, or "" if it can."""
    try:
        classes = len(_guess(model, Image.new("L", (_SIDE, _SIDE))))
    except Exception as error:
        # ONNX Runtime's errors share no narrower class.
        return str(error).partition("\n")[0] if model.exists() else "there is no such file"
    return "" if classes == 4 else "it does not have four classes"
