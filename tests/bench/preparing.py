"""What a 300-dpi A4 page costs in CPU time before the model sees it."""

import asyncio
import contextlib
import statistics
import time
import uuid

import numpy as np
import pymupdf
from PIL import Image

from pagestream_engine.child import WORKER
from pagestream_engine.protocol import EngineError, EngineSettings, Window
from pagestream_page import render
from pagestream_page.decode.files import count_pages
from pagestream_page.inputs import InputFile
from pagestream_page.options import RenderOptions
from tests.bench import rivals
from tests.rig import checkpoint
from tests.rig.checkpoint import PAGE_CAP
from tests.rig.environment import rig_environment
from tests.support.limits import LIMITS
from tests.support.processes import engine_process
from tests.support.waiting import collect

A4 = 2480, 3508
PAGES = 10


def as_a4(document):
    """Born-digital pages, and the same as a colour scanner gives them, with a sensor's noise."""
    source = pymupdf.open(stream=rivals.stamped(document, 2 * PAGES, "A4"))
    noise = np.random.default_rng(0)
    for number in range(PAGES, 2 * PAGES):
        pdf = pymupdf.open()
        page = pdf.new_page(width=A4[0] * 72 / 300, height=A4[1] * 72 / 300)
        page.show_pdf_page(page.rect, source, number)
        ink = np.asarray(page.get_pixmap(dpi=300).pil_image().crop((0, 0, *A4)), np.float32)
        paper = ink * 0.85 + 20 + noise.normal(0, 2, ink.shape[:2])[..., None]
        yield pdf, Image.fromarray(paper.clip(0, 255).astype(np.uint8))


def files_by_kind(folder, document):
    kinds = {"pdf": [], "jpeg": [], "png_grey": [], "tiff_g4": []}
    for number, (pdf, scan) in enumerate(as_a4(document)):
        for kind, files in kinds.items():
            files.append(folder / f"{kind}-{number}")
        pdf.save(kinds["pdf"][-1])
        scan.save(kinds["jpeg"][-1], "JPEG", quality=85, dpi=(300, 300))
        grey = scan.convert("L")
        grey.save(kinds["png_grey"][-1], "PNG", compress_level=1, dpi=(300, 300))
        bits = grey.convert("1", dither=Image.Dither.NONE)
        bits.save(kinds["tiff_g4"][-1], "TIFF", compression="group4", dpi=(300, 300))
    return kinds


def ingest_seconds(files, rounds):
    """The check at upload, the drawing, the tests for a blank and a turned page, and the write."""

    def once():
        started = time.process_time()
        for path in files:
            file, target = InputFile(path), path.with_suffix(".page")
            count_pages(file, LIMITS)
            render.render_page(file, 0, target, RenderOptions())
        return (time.process_time() - started) / len(files)

    return statistics.median(once() for _ in range(rounds))


def sglang_engine(model):
    if model:
        return engine_process(EngineSettings(model=model))
    settings = EngineSettings(model=str(checkpoint.ensure("v2")), page_cap=PAGE_CAP)
    variables = (f"{name}={value}" for name, value in rig_environment("v2").items())
    return engine_process(settings, ("env", *variables, *WORKER))


async def engine_costs(engine, process, images, mode):
    """For a window: the CPU seconds a page of the process in front of SGLang's scheduler, and the
    longest that its event loop left a request unanswered."""

    def window(**fields):
        return Window(id=uuid.uuid4().hex, index=0, pages=images, **fields)

    used, longest = sum(process.cpu_times()[:2]), 0
    reading = asyncio.create_task(collect(engine.read(window(mode=mode))))
    while not reading.done():
        started = time.perf_counter()
        # Refused by the loop itself, with no word to the scheduler, which may be busy.
        with contextlib.suppress(EngineError):
            await collect(engine.read(window(mode="none")))
        longest = max(longest, time.perf_counter() - started)
        await asyncio.wait([reading], timeout=0.02)
    assert not reading.result()[-1].shortfall
    return (sum(process.cpu_times()[:2]) - used) / len(images), longest
