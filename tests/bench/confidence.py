"""On degraded scans, how many of the local engine's wrong words are marked as doubtful.

With --keep FOLDER each page's result is saved there, and taken from there if it is already.
"""

import functools
import io
import random
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

import msgspec
from PIL import Image, ImageFilter
from rapidfuzz.distance import Levenshtein

from pagestream.v1.document_pb2 import Page
from pagestream_engine import catalog
from pagestream_engine.protocol import EngineSettings, PageText, Window
from pagestream_server.document.page import fill, words
from pagestream_server.document.verify import verdict
from tests.bench.corpus import DOCUMENTS, existing
from tests.support.recognizers import recognized

FLAGS = {
    "source": str(DOCUMENTS.parent / "pages"),
    "pages": "book-novel,book-ruled-border,book-text-around-figure",
    "recognizer": "ppocr",
    "keep": "",
}


def degrade(page, seed):
    """A poor copy: low resolution, skewed, blurred, faint, noisy and heavily compressed."""
    rng = random.Random(seed)
    page = page.convert("L")
    page.thumbnail((900, 900), Image.Resampling.LANCZOS)
    page = page.rotate(rng.uniform(-1, 1), Image.Resampling.BICUBIC, fillcolor=255)
    page = page.filter(ImageFilter.GaussianBlur(1.1))
    greys = (
        min(max(round(60 + 0.68 * grey + rng.gauss(0, 14)), 0), 255) for grey in page.tobytes()
    )
    Image.frombytes("L", page.size, bytes(greys)).save(jpeg := io.BytesIO(), "JPEG", quality=25)
    return jpeg.getvalue()


@functools.cache
def engine():
    settings = EngineSettings(model=catalog.CPU_MODEL)
    return catalog.load(catalog.choose(settings), settings)


async def read(scan, folder):
    saved = folder / f"{scan.stem}.json"
    if not saved.exists():
        image = saved.with_suffix(".jpg")
        image.write_bytes(degrade(Image.open(scan), seed=scan.stem))
        window = Window(id="bench", mode="page", index=0, pages=[str(image)], confidence=True)
        [page] = [event async for event in engine().read(window) if isinstance(event, PageText)]
        saved.write_bytes(msgspec.json.encode(page))
    return msgspec.json.decode(saved.read_bytes(), type=PageText)


def letters(word):
    """Transcriptions differ in their quotes, dashes and capitals, so those do not count."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", word).casefold())


class Word(NamedTuple):
    text: str
    confidence: float
    is_marked: bool
    is_wrong: bool = False


async def words_of(result, image, recognizer):
    width, height = Image.open(image).size
    fill(page := Page(width=width, height=height), result, "doctags")
    if recognizer:
        verdict.verify(page, recognized(image, recognizer))
    doubtful = {(word.text, word.offset) for block in page.blocks for word in block.doubtful}
    found = words(result, "doctags")
    return [Word(w.text, w.confidence, (w.text, w.offset) in doubtful) for w in found]


def mended(read_words, truth):
    """A word that the print breaks at a line's end is one word, and not an error."""
    known, joined = set(letters(truth)), []
    for word in read_words:
        if joined and joined[-1].text.endswith("-"):
            stem = joined[-1]
            whole = stem.text[:-1] + word.text
            if known.issuperset(letters(whole)):
                confidence = stem.confidence * word.confidence
                joined[-1] = Word(whole, confidence, stem.is_marked or word.is_marked)
                continue
        joined.append(word)
    return joined


def judge(read_words, truth):
    """The words that were read, each right or wrong, and how many true ones were left out."""
    parts = [(at, part) for at, word in enumerate(read_words) for part in letters(word.text)]
    edits = Levenshtein.editops([part for _, part in parts], letters(truth))
    wrong = {parts[edit.src_pos][0] for edit in edits if edit.tag != "insert"}
    judged = [read_words[at]._replace(is_wrong=at in wrong) for at in dict(parts)]
    return judged, sum(edit.tag == "insert" for edit in edits)


async def run(folder, source, pages, recognizer, keep):
    folder = Path(keep or folder)
    folder.mkdir(parents=True, exist_ok=True)
    judged, left_out = [], 0
    for name in pages.split(","):
        scan = existing(Path(source) / f"{name}.tif")
        result, truth = await read(scan, folder), scan.with_suffix(".txt").read_text()
        found = await words_of(result, folder / f"{name}.jpg", recognizer)
        on_page, missing = judge(mended(found, truth), truth)
        judged += on_page
        left_out += missing
    wrong = sum(word.is_wrong for word in judged)
    least_sure = sorted(judged, key=lambda word: word.confidence)[: len(judged) // 10]
    caught = sum(word.is_wrong for word in least_sure)
    marked = [word for word in judged if word.is_marked]
    rightly = sum(word.is_wrong for word in marked)
    return {
        "words": len(judged),
        "wrong": wrong,
        "left_out": left_out,
        "wrong_in_least_sure_tenth": caught,
        "share_of_wrong": round(caught / max(wrong, 1), 3),
        "doubtful": len(marked),
        "wrong_and_doubtful": rightly,
        "passed": rightly >= 0.8 * wrong and len(marked) <= len(judged) / 10,
    }
