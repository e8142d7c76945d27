"""Which faults the second reader catches in the text of real pages, and which good pages it flags.

The text is a model's own, or else the page's ground truth, which stands in for a faultless model.
The thresholds were set on every other page of each set, and `--half odd` gives the rest.
"""

import json
import random
from collections import Counter

import pymupdf

from pagestream.v1.document_pb2 import PAGE_STATUS_OK, Block, Page
from pagestream_engine.protocol import PageText
from pagestream_server.document.page import fill
from pagestream_server.document.verify import readings
from tests.bench import kept, remote
from tests.bench.corpus import DOCUMENTS, existing
from tests.support import faults, real_paper

FLAGS = {
    "recognizers": "auto,tesseract",
    "sets": "unlimited-ocr,granite,books,tables,receipts,born-digital",
    "half": "both",
    "faults-a-page": 10,
    "seed": 1,
}
SHARED = DOCUMENTS.parents[1]
BOOK = DOCUMENTS / "scan-colonial-florida.pdf"
# The model takes up to half a minute of two cores for each.
GRANITE_PAGES = 4
HALVES = {"both": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}
# The marks, but for that of refusals, are for a model's real readings.
REAL_READINGS = "unlimited-ocr", "granite"


def _scan(path, recognizer, blocks, index=0):
    reading = kept.reading(path, recognizer, index)
    page = Page(width=reading.rendered.width, height=reading.rendered.height, blocks=blocks)
    return faults.Reading(f"{path.stem}-{index}", page, reading.recognition)


def _paragraphs(texts):
    return [Block(label="text", text=text) for text in texts if text.strip()]


def _parsed(raw, grammar):
    fill(page := Page(), PageText(0, raw, False, 0), grammar)
    return page.blocks


async def _unlimited_ocr(_folder, recognizer):
    for image in sorted((SHARED / "model-outputs/v1").glob("*.png")):
        raw = image.with_suffix(".raw.txt").read_text()
        yield _scan(image, recognizer, _parsed(raw, "unlimited-ocr"))


async def _granite(folder, recognizer):
    if not (saved := kept.FOLDER / f"granite-{GRANITE_PAGES}.json").exists():
        part, _ = remote.part_of(BOOK, f"1-{GRANITE_PAGES}", folder)
        saved.write_text(json.dumps(await remote.reading(folder / "local", part, "local", "")))
    for index, page in enumerate(json.loads(saved.read_text())["pages"]):
        yield _scan(BOOK, recognizer, _parsed(page["raw"], "doctags"), index)


async def _books(_folder, recognizer):
    for scan in sorted((DOCUMENTS.parent / "pages").glob("*.tif")):
        truth = scan.with_suffix(".txt").read_text()
        yield _scan(scan, recognizer, _paragraphs(truth.split("\n\n")))
    for index, truth in enumerate(BOOK.with_suffix(".txt").read_text().split("\f")):
        yield _scan(BOOK, recognizer, _paragraphs(truth.split("\n\n")), index)


async def _receipts(_folder, recognizer):
    for name, truth in sorted(
        json.loads((SHARED / "real-paper/receipts.json").read_text()).items()
    ):
        scan = SHARED / f"real-paper/receipts/{name}.jpg"
        yield _scan(scan, recognizer, _paragraphs(truth["lines"]))


def _layers():
    """Each PDF of tables whose first page has a text layer, with that layer."""
    for path in sorted((SHARED / "real-paper/tables").glob("*.pdf")):
        if layer := kept.text_layer(path):
            yield path, layer


async def _tables(folder, recognizer):
    scans = kept.FOLDER / "tables"
    for path, layer in _layers():
        if not (scans / path.name).exists():
            (source := folder / path.stem).mkdir()
            first = pymupdf.open(path)
            first.select([0])
            first.save(source / path.name)
            real_paper.scorer(SHARED / "real-paper").scan(source, scans)
        yield _scan(scans / path.name, recognizer, layer.blocks)


async def _born_digital(_folder, _recognizer):
    """Another program's text of the page stands in for the model."""
    for path, layer in _layers():
        sheet = pymupdf.open(path)[0]
        width, height = round(sheet.rect.width), round(sheet.rect.height)
        blocks = _paragraphs(block[4] for block in sheet.get_text("blocks"))
        second = readings.of_text_layer(layer, width, height)
        yield faults.Reading(path.stem, Page(width=width, height=height, blocks=blocks), second)


SETS = {
    "unlimited-ocr": _unlimited_ocr,
    "granite": _granite,
    "books": _books,
    "tables": _tables,
    "receipts": _receipts,
    "born-digital": _born_digital,
}


def _faulty(one, others, count, rng):
    """Yield each kind of fault with a page that has it, or with None if this page cannot."""
    yield "refused", faults.refused(one.page)
    for _ in range(count):
        yield "changed_digit", faults.changed_digit(one.page, rng)
        yield "dropped_word", faults.dropped_word(one.page, rng)
    for other in others:
        yield "shifted", faults.shifted(one.page, other.page)
    for _ in range(count if others else 0):
        yield "dropped_line", faults.dropped(one.page, rng)
        yield "invented_line", faults.invented(one.page, rng.choice(others).page, rng)


def _score(pages, partners, count, rng):
    """Count the flagged and all cases of each kind. Faults are put only into unflagged pages."""
    flagged, cases = Counter(), Counter()
    for one in pages:
        page = faults.checked(one.page, one.second)
        is_flagged = page.status != PAGE_STATUS_OK
        cases.update(["good", "unchecked"])
        flagged.update(good=is_flagged, unchecked=not is_flagged and not page.check)
        if page.reason:
            print(f"  {one.name}: {page.reason}: {page.detail}")
        others = [other for other in partners if other is not one]
        for kind, faulty in () if is_flagged else _faulty(one, others, count, rng):
            if faulty:
                cases[kind] += 1
                flagged[kind] += faults.checked(faulty, one.second).status != PAGE_STATUS_OK
    return {kind: [flagged[kind], cases[kind]] for kind in cases}


def _is_sharp(by_set):
    def share(kind, names=REAL_READINGS):
        counts = [by_set[name][kind] for name in names if name in by_set]
        return sum(flagged for flagged, _ in counts) / max(sum(cases for _, cases in counts), 1)

    catches_lines = min(share("dropped_line"), share("invented_line")) >= 0.95
    is_exact = share("shifted") == share("refused", SETS) == 1
    return is_exact and catches_lines and share("good") < 0.02


async def run(folder, recognizers, sets, half, faults_a_page, seed):
    existing(SHARED / "real-paper/score.py")
    kept.use_one_core()
    figures = {}
    for recognizer in recognizers.split(","):
        rng, by_set = random.Random(seed), figures.setdefault(recognizer, {})
        chosen = {
            name: [one async for one in SETS[name](folder, recognizer)][HALVES[half]]
            for name in sets.split(",")
        }
        real = [one for name in REAL_READINGS for one in chosen.get(name, ())]
        for name, pages in chosen.items():
            partners = real if name in REAL_READINGS else []
            by_set[name] = _score(pages, partners, faults_a_page, rng)
            print(recognizer, name, json.dumps(by_set[name]), flush=True)
    return figures | {"passed": all(map(_is_sharp, figures.values()))}
