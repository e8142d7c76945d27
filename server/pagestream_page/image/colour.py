"""Turns a page's colours into the grey in which its ink is found."""

import numpy as np
from PIL import Image

from pagestream_page.image.ink import Grey


def to_grey(image: Image.Image) -> Grey:
    """Return a page in grey."""
    return np.asarray(image.convert("L"))
