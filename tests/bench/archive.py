"""The searchable PDFs of real scans: their size, their pixels, and where their words lie."""

import html
import io
import re
import subprocess

import numpy as np
import pymupdf
from PIL import Image

from pagestream import AsyncClient
from tests.bench import peers
from tests.bench.corpus import DOCUMENTS, existing
from tests.support import recognizers
from tests.support.processes import ServerProcess
from tests.support.waiting import collect

FLAGS = {"recognizer": "tesseract"}
SCANS = [
    *("corpus/documents/scan-colonial-florida.pdf", "corpus/formats/scan-skewed.pdf"),
    *("corpus/formats/pdf-jbig2.pdf", "corpus/formats/pdf-ccitt.pdf"),
    *("corpus/pages/book-novel.tif", "corpus/pages/magazine-two-column-scan.tif"),
    *("field-cases/size-stamped-scan.pdf", "field-cases/size-fax.tif"),
]
_WORD = re.compile(r'<word xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)<')
_DPI = 200


def drawn(page):
    pixels = page.get_pixmap(dpi=_DPI, colorspace=pymupdf.csGRAY)
    return np.frombuffer(pixels.samples, np.uint8).reshape(pixels.height, pixels.width)


def has_the_same_pixels(scan, ours):
    if scan.suffix == ".pdf":
        pairs = zip(pymupdf.open(scan), ours, strict=True)
        return all(np.array_equal(drawn(a), drawn(b)) for a, b in pairs)
    stored = ours.extract_image(ours[0].get_images()[0][0])["image"]
    return np.array_equal(*(Image.open(f).convert("L") for f in (scan, io.BytesIO(stored))))


def on_ink(path, shift=0.0):
    """For each word: whether ink fills its box from side to side, and is centred in its height."""
    listed = subprocess.run(["pdftotext", "-bbox", path, "-"], capture_output=True, text=True)
    for page, words in zip(pymupdf.open(path), listed.stdout.split("<page ")[1:], strict=True):
        ink = (grey := drawn(page)) < 0.75 * np.median(grey)
        for *box, text in _WORD.findall(words):
            left, top, right, bottom = (float(edge) * _DPI / 72 for edge in box)
            top, bottom = (max(round(y + shift * (bottom - top)), 0) for y in (top, bottom))
            rows, columns = np.nonzero(ink[top:bottom, max(round(left), 0) : round(right)])
            if any(map(str.isalnum, html.unescape(text))):
                is_wide = len(rows) and np.ptp(columns) + 2 >= 0.7 * (right - left)
                yield bool(is_wide and abs(np.median(rows) / (bottom - top) - 0.5) < 0.25)


async def run(folder, recognizer):
    peers.install()
    flags, files, found, control = (
        ("--engine", "pipeline", *recognizers.FLAGS[recognizer]),
        {},
        [],
        [],
    )
    with ServerProcess(["pagestream_server"], folder, *flags) as server:
        async with AsyncClient(server.address) as client:
            for scan in (existing(DOCUMENTS.parents[1] / name) for name in SCANS):
                await collect(client.read(scan, scan.name))
                data = b"".join(await collect(client.session(scan.name).export("pdf")))
                (ours := folder / "ours.pdf").write_bytes(data)
                await peers.ocrmypdf(
                    scan,
                    theirs := folder / f"{scan.stem}-theirs.pdf",
                    "--redo-ocr",
                    "--image-dpi",
                    300,
                )
                found += (words := list(on_ink(ours)))
                control += on_ink(ours, shift=0.5)
                files[scan.name] = {
                    "input": scan.stat().st_size,
                    "ours": len(data),
                    "ocrmypdf": theirs.stat().st_size,
                    "same_pixels": has_the_same_pixels(scan, pymupdf.open(ours)),
                    "on_ink": round(float(np.mean(words)), 4),
                }
                print(scan.name, files[scan.name], flush=True)
    is_small = all(
        f["ours"] <= min(1.3 * f["input"] + 15_000, f["ocrmypdf"]) for f in files.values()
    )
    is_same = all(file["same_pixels"] for file in files.values())
    return {
        "words": len(found),
        "on_ink": round(float(np.mean(found)), 4),
        "on_ink_if_half_a_line_lower": round(float(np.mean(control)), 4),
        "passed": bool(is_small and is_same and np.mean(found) >= 0.98),
    }
