"""Decides whether a page with a barcode is nothing but a separator. In doubt the page is kept."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from pagestream.labels import FIGURES
from pagestream.v1 import document_pb2 as pb
from pagestream_page.terms import terms

# What paperless-ngx's separator sheets say.
PATCH = "PATCHT"
# Our own sheet prints this many characters of its code.
_CAPTION_LENGTH = 40
# One in so many of a caption's characters may be misread, beside those that look alike.
_CHARACTERS_PER_MISREADING = 5
_LOOK_ALIKE = str.maketrans("oilsbg", "011586")
# A recogniser may make this many letters of the barcode itself.
_STRAY_LETTERS = 2
# A printed PATCHT sheet may say what it is, in up to this many letters.
_EXPLANATION_LETTERS = 300
_EXPLAINS_ITSELF = re.compile(
    r"\b(?:separat(?:or|ion)|separador|separateur|divider|paperless|patch (?:t|code|sheet)"
    r"|trenn(?:blatt|seite)|scheidingsblad)"
)
# As a share of the page. A barcode that was taken for a figure is smaller than this.
_LARGEST_BARCODE = 0.15


def _letters(text: str) -> str:
    return terms(text).replace(" ", "").translate(_LOOK_ALIKE)


def _is_caption(text: str, codes: Sequence[str]) -> bool:
    captions = (_letters(code[:length]) for code in codes for length in (_CAPTION_LENGTH, None))
    return any(
        Levenshtein.distance(text, caption) <= len(caption) // _CHARACTERS_PER_MISREADING
        for caption in captions
    )


def _has_picture(page: pb.Page) -> bool:
    boxes = [block.box for block in page.blocks if block.label in FIGURES]
    areas = [(box.right - box.left) * (box.bottom - box.top) for box in boxes]
    return len(areas) > len(page.barcodes) or max(areas, default=0) > _LARGEST_BARCODE


def is_only_separator(page: pb.Page) -> bool:
    """Return whether a page has only barcodes and their captions, or calls itself a separator."""
    if page.beside_barcodes == pb.BESIDE_BARCODES_NOTHING and not page.corrections:
        return True
    # A page that could not be read may have anything on it.
    is_unread = page.status == pb.PAGE_STATUS_FAILED and page.reason != "empty"
    if is_unread or _has_picture(page):
        return False
    texts = [block.text for block in page.blocks if block.label not in FIGURES]
    if PATCH in page.barcodes and _EXPLAINS_ITSELF.search(terms(" ".join(texts))):
        return len(_letters(" ".join(texts))) <= _EXPLANATION_LETTERS
    if page.beside_barcodes == pb.BESIDE_BARCODES_MORE:
        return False
    others = [text for text in map(_letters, texts) if not _is_caption(text, page.barcodes)]
    if page.beside_barcodes == pb.BESIDE_BARCODES_CAPTION and len(others) == len(texts):
        # What stands below the barcode was not read as its code, and may be handwriting.
        return False
    return sum(map(len, others)) <= _STRAY_LETTERS
