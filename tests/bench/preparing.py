"""The host's CPU time for an A4 page at 300 dpi, from its file to the model's input.

It is that of every process but SGLang's scheduler, which runs the model, against SGLang's own path.
"""

import io
import itertools

import numpy as np
import pymupdf
from PIL import Image

from tests.bench import rivals
from tests.bench.rounds import alternate, compare, machine
from tests.support.waiting import collect

KINDS = "pdf,jpeg,png_grey,tiff_g4"
FLAGS = rivals.FLAGS | {"mode": "gundam", "kinds": KINDS, "pages": 10, "rounds": 3}
A4_POINTS = 595.2, 841.92
MARK = 0.5


def on_a4(document, count, stamp):
    """Pages from the body of the document, past its title and contents."""
    source, pdf = pymupdf.open(stream=rivals.stamped(document, 2 * count, stamp)), pymupdf.open()
    for number in range(count, 2 * count):
        page = pdf.new_page(-1, *A4_POINTS)
        page.show_pdf_page(page.rect, source, number)
    return pdf


def scanned(page, kind):
    """The file that a scanner gives, with a sensor's noise."""
    ink = np.asarray(page.get_pixmap(dpi=300).pil_image(), np.float32)
    noise = np.random.default_rng(page.number).standard_normal(ink.shape[:2], np.float32)
    scan = Image.fromarray((ink * 0.85 + 20 + 2 * noise[..., None]).clip(0, 255).astype(np.uint8))
    file = io.BytesIO()
    if kind == "jpeg":
        scan.save(file, "JPEG", quality=85, dpi=(300, 300))
    elif kind == "png_grey":
        scan.convert("L").save(file, "PNG", compress_level=1, dpi=(300, 300))
    else:
        bits = scan.convert("L").convert("1", dither=Image.Dither.NONE)
        bits.save(file, "TIFF", compression="group4", dpi=(300, 300))
    return file.getvalue()


async def host_seconds(both, kind, pages, rounds):
    def side(name, start, read):
        stamps = itertools.count()

        async def cost():
            served = await start()
            pdf = on_a4(both.document, pages, f"{kind}, round {next(stamps)}")
            files = [pdf.tobytes()] if kind == "pdf" else [scanned(page, kind) for page in pdf]
            return (await both.measure(name, read(served, files))).host / pages

        return cost

    async def whole(request, files):
        # SGLang takes any image file as it is, but no PDF.
        await request(await both.draw(files[0]) if kind == "pdf" else files)

    async def streamed(client, files):
        results = await collect(client.read(files, window=rivals.WINDOW, mode=both.mode))
        rivals.check_carried(results, pages)

    label = f"CPU-seconds a page, {kind}"
    figures = await alternate(
        label,
        rounds,
        baseline=side("baseline", both.sglang, whole),
        pagestream=side("pagestream", both.pagestream, streamed),
    )
    return compare(label, **figures)


async def run(folder, model, mode, document, kinds, pages, rounds):
    async with rivals.Rivals(folder, model, mode, document) as both:
        figures = {kind: await host_seconds(both, kind, pages, rounds) for kind in kinds.split(",")}
    return {
        "model": rivals.name_of(model),
        "machine": machine(),
        "mode": mode,
        "host_seconds_a_page": figures,
        "passed": all(figure["ratio"] <= MARK for figure in figures.values()),
    }
