"""What `pagestream_engine.sglang.pixels` must give, from Pillow and NumPy.

It takes that module's place in the GPU bundle, which has no room for Numba and OpenCV.
"""

import numpy as np
from PIL import Image

Pixels = np.ndarray


def resize(image, size):
    return np.asarray(Image.fromarray(image).resize(size))


def look_up(image, table, planes):
    planes[:] = table[np.atleast_3d(image).transpose(2, 0, 1)]
