"""The local engine against Transformers' `generate`, with one model, dtype and set of threads.

Transformers reads a page at a time, and also all the pages as one batch.
"""

import asyncio
import functools
import statistics
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
from PIL import Image

from pagestream.v1.document_pb2 import Page
from pagestream_engine import catalog
from pagestream_engine.local.engine import MODE, load
from pagestream_engine.local.prompt import prompt_text
from pagestream_engine.protocol import EngineSettings, PageText, Window
from pagestream_page import render
from pagestream_page.decode import files
from pagestream_page.inputs import InputFile
from pagestream_page.options import RenderOptions
from pagestream_server.document.page import fill
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import alternate, compare, machine, timed
from tests.support.accuracy import edit_distance
from tests.support.limits import LIMITS
from tests.support.processes import engine_process

FLAGS = {
    "model": catalog.CPU_MODEL,
    "device": "auto",
    "document": str(DOCUMENTS / "scan-colonial-florida.pdf"),
    "pages": 10,
    "rounds": 3,
}


def draw_pages(document, folder):
    """As the server gives them to an engine."""
    file = InputFile(document)
    paths = [folder / f"page-{n}" for n in range(files.count_pages(file, LIMITS))]
    for index, path in enumerate(paths):
        render.render_page(file, index, path, RenderOptions(rotation=0))
    return [str(path) for path in paths if path.exists()]


def distance(texts, truth):
    pages = [Page() for _ in texts]
    for page, text in zip(pages, texts, strict=True):
        fill(page, PageText(0, text, False, 0), "doctags")
    return round(edit_distance("\n\n".join(page.markdown for page in pages), truth), 4)


@functools.cache
def loaded(choice):
    folder = catalog.fetch(choice.model, ["config.json"], show_progress=False)
    return load(choice.model, folder, choice.device)


def generate(choice, paths, cap):
    """The texts of one batch by Transformers alone, and the dtype and the threads that it had."""
    model, processor = loaded(choice)
    inputs = processor(
        text=[prompt_text(processor)] * len(paths),
        images=[[Image.open(path).convert("RGB")] for path in paths],
        padding=True,
        padding_side="left",
        return_tensors="pt",
    ).to(model.device, model.dtype)
    # The checkpoint's own settings turn the KV cache off, which would be no contest.
    rows = model.generate(**inputs, max_new_tokens=cap, use_cache=True)
    end = model.generation_config.eos_token_id
    written = ([*row, end] for row in rows[:, inputs["input_ids"].shape[1] :].tolist())
    texts = [processor.decode(ids[: ids.index(end)]) for ids in written]
    return texts, {"dtype": str(model.dtype), "threads": torch.get_num_threads()}


class Sides:
    """Each has a process to itself: in one, their OpenMP workers would slow each other down."""

    def __init__(self, choice, engine, process):
        self._choice, self._engine, self._process = choice, engine, process
        self.texts = {"unbatched": {}, "batched": {}, "pagestream": {}}
        self.unbatched_seconds = {}

    async def generate(self, paths, cap=None):
        cap = cap or self._engine.info.page_cap
        return await asyncio.wrap_future(self._process.submit(generate, self._choice, paths, cap))

    async def unbatched(self, pages):
        for path in pages:
            started = time.perf_counter()
            (self.texts["unbatched"][path],), _ = await self.generate([path])
            self.unbatched_seconds.setdefault(path, []).append(time.perf_counter() - started)

    async def batched(self, pages):
        texts, _ = await self.generate(pages)
        self.texts["batched"].update(zip(pages, texts, strict=True))

    async def pagestream(self, pages):
        window = Window(id=uuid.uuid4().hex, mode=MODE, index=0, pages=pages)
        async for event in self._engine.read(window):
            if isinstance(event, PageText):
                self.texts["pagestream"][pages[event.offset]] = event.text

    async def race(self, label, pages, rounds, *baselines):
        async def rate(side):
            return 60 * len(pages) / await timed(getattr(self, side)(pages))

        sides = {name: functools.partial(rate, name) for name in (*baselines, "pagestream")}
        rates = await alternate(label, rounds, **sides)
        return {
            name: compare(f"{label}, {name}", rates[name], rates["pagestream"])
            for name in baselines
        }


def has_passed(whole, single, distances):
    return (
        whole["unbatched"]["ratio"] >= 3
        and whole["batched"]["ratio"] >= 1
        and single["unbatched"]["ratio"] >= 2
        and distances["pagestream"] <= distances["unbatched"] + 0.005
    )


async def run(folder, model, device, document, pages, rounds):
    truth = " ".join(existing(document).with_suffix(".txt").read_text().split("\f")[:pages])
    paths = draw_pages(existing(document), folder)[:pages]
    settings = EngineSettings(model=model, device=device)
    choice = catalog.choose(settings)
    assert choice.engine == "local", f"{model} is for SGLang; see the throughput benchmark"
    async with engine_process(settings) as (engine, _):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            sides = Sides(choice, engine, process)
            _, setting = await sides.generate(paths[:1], 8)
            await sides.pagestream(paths[:1])
            label = f"pages a minute over {len(paths)} pages"
            whole = await sides.race(label, paths, rounds, "unbatched", "batched")
            distances = {
                name: distance([texts[path] for path in paths], truth)
                for name, texts in sides.texts.items()
            }
            # The page on which Transformers takes its median time.
            by_time = sorted(paths, key=lambda p: statistics.median(sides.unbatched_seconds[p]))
            page = by_time[len(paths) // 2]
            label = f"pages a minute on page {paths.index(page) + 1} alone"
            single = await sides.race(label, [page], rounds, "unbatched")
    return {
        "model": model,
        "machine": machine(),
        "device": choice.device,
        **setting,
        "pages_a_minute": whole,
        "pages_a_minute_one_page": single,
        "edit_distance": distances,
        "passed": has_passed(whole, single, distances),
    }
