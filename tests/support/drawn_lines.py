"""Lines of real words in any language, as a scanner would give them, and their readings.

The words are the names of countries, languages and months in Unicode's CLDR, which Babel has.
"""

import random
import unicodedata

import numpy as np
import pymupdf
from babel import Locale, UnknownLocaleError
from babel.core import get_global
from PIL import Image, ImageFilter
from rapidfuzz.distance import Levenshtein
from tesserocr import OEM, PSM, PyTessBaseAPI

from pagestream_page.image.ink import Ink
from pagestream_page.ocr import loaded, text_lines
from pagestream_page.ocr.bidi import in_reading_order
from pagestream_page.ocr.page_lines import PageLines
from pagestream_page.ocr.vocabulary import Vocabulary

_LOCALES = {"chi_sim": "zh_Hans", "chi_tra": "zh_Hant", "srp_latn": "sr_Latn", "nor": "nb"}


def locale_of(language):
    try:
        alias = _LOCALES.get(language) or get_global("language_aliases").get(language, language)
        return Locale.parse(alias)
    except (UnknownLocaleError, ValueError):
        return None


def texts(language, letters, count):
    """Lines that have only characters which the language's model has."""
    locale, chance = locale_of(language), random.Random(language)
    names = {*locale.territories.values(), *locale.languages.values()}
    names |= {*locale.months["format"]["wide"].values()}
    names = sorted(name for name in names if len(name) < 22 and set(name) <= letters)
    lines = []
    for _ in range(count if len(names) > 20 else 0):
        parts = chance.sample(names, 4)
        parts.insert(chance.randrange(1, 4), str(chance.randrange(2030)))
        lines.append(" ".join(parts))
    return lines


def drawn(text, direction, seed):
    chance = np.random.default_rng(seed)
    page = pymupdf.open().new_page(width=700, height=60)
    family, size = chance.choice(["serif", "sans-serif"]), chance.integers(9, 13)
    style = f"font-family: {family}; font-size: {size}px"
    page.insert_htmlbox((20, 15, 680, 58), f'<p dir="{direction}" style="{style}">{text}</p>')
    image = page.get_pixmap(dpi=int(chance.choice([200, 300])), colorspace="gray").pil_image()
    left, top, right, bottom = image.point(lambda v: v < 128).getbbox()
    image = image.crop((left - 20, top - 12, right + 20, bottom + 12))
    grey = np.asarray(image.filter(ImageFilter.GaussianBlur(chance.uniform(0.4, 1.1)))) * 0.85 + 20
    return (grey + chance.normal(0, 4, grey.shape)).clip(0, 255).astype(np.uint8)


def ours(file, grey):
    ink = Ink.of(grey)
    line = text_lines.TextLine.joined(text_lines.find(ink, []))
    vocabulary = Vocabulary([loaded.trained_data(file)])
    words = PageLines(ink, [line]).read(line, loaded.tesseract(file), vocabulary)
    return " ".join(word.text for word in in_reading_order(words))


def _plain(text):
    """Without spaces, which Tesseract puts anywhere in Chinese, and without marks of direction."""
    kept = (c for c in text if not c.isspace() and unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFKC", "".join(kept))


def errors(file, count, language=None):
    """Our wrong characters, Tesseract's, and how many characters there are."""
    language = language or file.stem
    direction, totals = locale_of(language).text_direction, np.zeros(3, int)
    with PyTessBaseAPI(str(file.parent), file.stem, PSM.SINGLE_LINE, oem=OEM.LSTM_ONLY) as oracle:
        for seed, text in enumerate(texts(language, loaded.trained_data(file).letters, count)):
            oracle.SetImage(Image.fromarray(grey := drawn(text, direction, seed)))
            truth = _plain(text)
            readings = ours(file, grey), oracle.GetUTF8Text()
            totals += *(Levenshtein.distance(_plain(one), truth) for one in readings), len(truth)
    return totals.tolist()
