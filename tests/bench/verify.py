"""Which faults the second reader catches, when they are put into real readings of real pages.

The readings are Unlimited-OCR's published ones, and granite-docling's of a scanned book. With
--keep FOLDER the second are saved there, and taken from there if they are already.
"""

import itertools
import random
from pathlib import Path

import pymupdf

from tests.bench import remote
from tests.bench.corpus import DOCUMENTS, existing
from tests.support import faults, paper

FLAGS = {"recognizer": "ppocr", "faults-a-page": 30, "seed": 1, "keep": ""}


async def of_granite(folder, keep, recognizer):
    book = existing(DOCUMENTS / "scan-colonial-florida.pdf")
    read = await remote.reading(keep / "local.json", folder / "data", book, "--engine", "local")
    for scan, page in zip(pymupdf.open(book), read["pages"], strict=True):
        dpi = round(72 * page["height"] / scan.rect.height)
        paper.image_of(scan, dpi).save(image := folder / f"book-{page['number']}.png")
        yield await faults.reading(image, page["raw"], "doctags", recognizer)


async def run(folder, recognizer, faults_a_page, seed, keep):
    rng, outputs = random.Random(seed), DOCUMENTS.parents[1] / "model-outputs/v1"
    existing(outputs / "NOTICE.md")
    readings = await faults.of_unlimited_ocr(outputs, recognizer)
    readings += [one async for one in of_granite(folder, Path(keep or folder), recognizer)]
    cases = {"good": [(one, one.page) for one in readings], "dropped": [], "invented": []}
    pairs = itertools.permutations(readings, 2)
    cases["shifted"] = [(one, faults.shifted(one.page, other.page)) for one, other in pairs]
    for one in readings * faults_a_page:
        other = rng.choice([other for other in readings if other is not one])
        cases["dropped"].append((one, faults.dropped(one.page, rng)))
        cases["invented"].append((one, faults.invented(one.page, other.page, rng)))
    figures, share = {}, {}
    for kind, pages in cases.items():
        found = [(one.name, faults.reason(page, one.second)) for one, page in pages]
        odd = sorted(name for name, reason in found if bool(reason) == (kind == "good"))
        print(kind, "judged wrongly:", {name: odd.count(name) for name in odd})
        figures[kind] = {"pages": len(found), "flagged": sum(bool(reason) for _, reason in found)}
        share[kind] = figures[kind]["flagged"] / len(found)
    is_sharp = share["shifted"] == 1 and min(share["dropped"], share["invented"]) >= 0.95
    return figures | {"passed": is_sharp and share["good"] < 0.02}
