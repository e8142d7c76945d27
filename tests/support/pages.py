"""Pages for tests."""

import io
import random

from PIL import Image, ImageDraw

# The fake engine takes a page's identity from its width, and what to do from its height.
BASE = 32
PLAIN, POISON, HANG, STALL, SILENT = range(32, 37)
# These loop, loop until a retry, run into the cap, and end their window unless they are alone.
LOOPING, LOOPS_ONCE, ENDLESS, EVASIVE = range(37, 41)
# The engine raises an exception that quotes this page's text.
INDISCREET = 41


def encode(image, format="PNG", **options):
    image.save(data := io.BytesIO(), format, **options)
    return data.getvalue()


def tiny_image(identity, kind=PLAIN):
    image = Image.new("L", (BASE + identity, kind), 255)
    image.paste(0, (4, 4, 20, 12))
    return image


def tiny(identity, kind=PLAIN):
    return encode(tiny_image(identity, kind))


def blank():
    return encode(Image.new("L", (64, 64), 250))


def tiff(identities):
    return as_tiff(map(tiny, identities))


def printed(seed, size=(700, 900), format="PNG"):
    """A page for a real model. Over 640 pixels, so that gundam mode cuts it into tiles."""
    noise = random.Random(seed)
    image = Image.new("L", size, 255)
    draw = ImageDraw.Draw(image)
    for top in range(30, size[1] - 60, 45):
        words = (f"{noise.getrandbits(noise.randint(8, 28)):x}" for _ in range(noise.randint(1, 6)))
        draw.text((noise.randint(10, 80), top), " ".join(words), fill=0, font_size=32)
    left, top = noise.randrange(size[0] // 2), noise.randrange(size[1] // 2)
    draw.rectangle((left, top, left + size[0] // 3, top + size[1] // 4), noise.randrange(200))
    return encode(image, format)


def pdf(texts, **options):
    # Not above, since the GPU bundle has no room for it.
    import pymupdf

    document = pymupdf.open()
    for text in texts:
        document.new_page(width=200, height=100).insert_text((20, 50), text)
    return document.tobytes(**options)


def as_tiff(files):
    first, *rest = (Image.open(io.BytesIO(file)) for file in files)
    return encode(first, "TIFF", save_all=True, append_images=rest)


def with_attachment():
    import pymupdf

    document = pymupdf.open(stream=pdf(["An invoice"]))
    document.embfile_add("invoice.xml", b"<invoice/>")
    return document.tobytes()
