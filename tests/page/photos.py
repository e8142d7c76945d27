"""Sheets as a camera sees them: on a desk, at an angle, and bent in a book."""

import cv2
import numpy as np
import pymupdf
from PIL import Image

from tests.page.sheets import PROSE

FRAME = 1200, 1500
# The corners of a sheet in the frame, clockwise from its top left.
POSES = {
    "square on": [(0.1, 0.08), (0.9, 0.085), (0.895, 0.93), (0.095, 0.925)],
    "tilted": [(0.2, 0.1), (0.86, 0.15), (0.93, 0.88), (0.07, 0.92)],
    "steep": [(0.3, 0.2), (0.75, 0.18), (0.97, 0.8), (0.04, 0.85)],
    "askew": [(0.42, 0.08), (0.96, 0.33), (0.58, 0.93), (0.03, 0.67)],
    "upside down": [(0.88, 0.9), (0.1, 0.93), (0.17, 0.1), (0.84, 0.07)],
    "sideways": [(0.93, 0.28), (0.97, 0.76), (0.04, 0.78), (0.08, 0.25)],
    "a corner out": [(0.14, 0.06), (0.88, 0.1), (1.06, 0.93), (0.05, 0.96)],
    "a side out": [(0.14, 0.1), (0.88, 0.12), (0.95, 1.15), (0.06, 1.12)],
}


def page(text=PROSE * 5, font="helv", size=11, dpi=170):
    """An A5 page of prose, in grey."""
    sheet = pymupdf.open().new_page(width=420, height=595)
    assert (
        sheet.insert_textbox((50, 70, 370, 540), text, fontname=font, fontsize=size, lineheight=1.5)
        > 0
    )
    return sheet.get_pixmap(dpi=dpi, colorspace=pymupdf.csGRAY).pil_image()


def _pattern(across, down, size):
    """Noise with a deviation of 1, whose blobs are about so many pixels wide and high."""
    noise = np.random.default_rng(0).normal(size=(size[1] // down + 2, size[0] // across + 2))
    return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)[..., None]


def desk(kind, size=FRAME):
    plain = np.ones((size[1], size[0], 1))
    x, y = np.meshgrid(*map(np.arange, size))
    return {
        "dark": lambda: plain * (30, 32, 38),
        "pale": lambda: plain * (212, 208, 200),
        "white": lambda: plain * (250, 250, 250),
        "wood": lambda: (1 + 0.15 * _pattern(400, 6, size)) * (160, 115, 70),
        "granite": lambda: (1 + 0.3 * _pattern(7, 7, size)) * (110, 110, 115),
        "checked": lambda: (1 + 0.3 * (x // 70 % 2 + y // 70 % 2))[..., None] * (60, 80, 130),
    }[kind]()


def laid(sheet, corners, under):
    """Lay a sheet of slightly grey paper on a desk."""
    size = under.shape[1::-1]
    own = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]) * sheet.size
    matrix = cv2.getPerspectiveTransform(np.float32(own), np.float32(np.array(corners) * size))
    pixels = cv2.GaussianBlur(np.asarray(sheet.convert("RGB"), np.float32), (0, 0), 0.6)
    paper = cv2.warpPerspective(pixels * 0.82 + 20, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    cover = cv2.warpPerspective(np.ones(sheet.size[::-1], np.float32), matrix, size)[..., None]
    return paper * cover + under * (1 - cover)


def photo(scene):
    """A scene under uneven light, with a sensor's noise."""
    light = np.linspace(1, 0.88, len(scene))[:, None, None]
    noise = np.random.default_rng(1).normal(0, 2, (*scene.shape[:2], 1))
    return Image.fromarray((scene * light + noise).clip(0, 255).astype(np.uint8))


def curled(sheet, side="left", depth=0.04, fan=0):
    """Bend the lines towards a spine. With `fan`, the upper ones bend up and the lower down."""
    x, y = np.meshgrid(*(np.arange(length, dtype=np.float32) for length in sheet.size))
    across = x / sheet.width if side == "right" else 1 - x / sheet.width
    drop = depth * sheet.height * across**4 * (1 - fan + fan * (2 * y / sheet.height - 1))
    return Image.fromarray(
        cv2.remap(np.asarray(sheet), x, y - drop, cv2.INTER_CUBIC, borderValue=(255,) * 3)
    )


def spread(left, right, degrees):
    """Two facing pages, each skewed by its own angle, with no shadow between them."""
    both = Image.new("L", (2 * left.width, left.height))
    for index, (half, angle) in enumerate(zip((left, right), degrees, strict=True)):
        both.paste(
            half.rotate(angle, Image.Resampling.BICUBIC, fillcolor=255), (index * left.width, 0)
        )
    return both
