"""CPU time and peak memory of each text export for a long document, against one a tenth as long.

A third of the document is chapters, a third one table and a third one paragraph. The parsers and
the Markdown are then timed in the same way, on single pages of the worst input known.
"""

import asyncio
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

from pagestream.v1 import service_pb2
from pagestream.v1.document_pb2 import Page
from pagestream_page.results import Picture
from pagestream_server.document.export.writers import WRITERS
from tests.server.document.readings import (
    DOCTAGS,
    FOLIO,
    FOOT,
    HEAD,
    MIDDLE,
    NOTE,
    TOP,
    V1,
    V2,
    WHOLE,
    block,
    read,
    table,
)
from tests.support import pages as images

FLAGS = {"pages": 10_000, "formats": "MARKDOWN,MARKDOWN_TAR,TEXT,JSON,JSONL"}
MOST_RATIO, MOST_MORE_MIB = 12, 2
PROSE = "the gauges on the western bank were read twice a day by " * 12
# A start, and what is repeated after it.
WORST = [
    *(
        (V2, "<BLOCK>text<FORK>", unit)
        for unit in ("<", "[", "$a", "$ ", "`", " ", "\n", "&", "w.")
    ),
    *((V2, "", unit) for unit in ("<FORK>", "[1,", "text[1,2,3,4]<FORK>", "<MERGE>a-")),
    *((V2, "<BLOCK>table<FORK>", unit) for unit in ("<tr><td rowspan=99>", "<td><table>", "<td ")),
    *((V1, "", unit) for unit in ("\\(", "\\(\\)", "<|det|>")),
    *((DOCTAGS, "", unit) for unit in ("<loc_1>", "<fcel>a<lcel>", "<fcel><nl>", "<text>a")),
]


@cache
def sheets():
    margins = block("Tide tables", HEAD, "header") + block("vii", FOLIO, "page_number")
    state = margins + block("Heights are on the survey datum.", NOTE, "page_footnote") * 4
    chapter = block(f"{PROSE}him.", TOP) + block("Gauges", MIDDLE, "title")
    chapter += block("", MIDDLE, "image") + block(f"Then {PROSE}", FOOT) + margins
    rows = ["Station,Opened,Months", *(f"Station {n},1962-03-01,{n}" for n in range(20))]
    raws = chapter, table(rows) + state, block(PROSE, WHOLE) + state
    return [read(raw).SerializeToString() for raw in raws]


class Generated:
    """Decodes each page as it is asked for, as the store does."""

    session, model, figure_folder, state = "long", "none", "figures", "complete"
    omit_margins, starts = False, ()

    def __init__(self, count):
        self._count, self._picture = count, Picture(images.blank(), 64, 64, 72)

    async def pages(self):
        for number in range(1, self._count + 1):
            page = Page.FromString(sheets()[3 * (number - 1) // self._count])
            page.number = page.position = number
            page.context = page.source = 1
            yield page

    async def picture(self, page, max_edge):
        return self._picture


async def _export(format, count):
    write = WRITERS[service_pb2.ExportFormat.Value(f"EXPORT_FORMAT_{format}")]
    started, size = time.process_time(), 0
    async for part in write(Generated(count)):
        size += len(part)
    peak = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return time.process_time() - started, int(peak[1]) / 1024, size


def export(format, count):
    """Short, long and short again, in a fresh process, whose peak memory can only rise."""
    sizes = (30, count // 10, count // 10, count, count // 10, count // 10)
    _, first, second, long, third, fourth = (asyncio.run(_export(format, n)) for n in sizes)
    short = (first[0] + second[0] + third[0] + fourth[0]) / 4
    return {
        "seconds": [round(short, 2), round(long[0], 2)],
        "ratio": round(long[0] / short, 1),
        "peak_mib": [round(first[1], 1), round(long[1], 1)],
        "written_mib": round(long[2] / 2**20, 1),
    }


def parsing_ratio(grammar, start, unit):
    def seconds(length):
        raw = start + "a" + unit * (length // len(unit)) + "a"
        started = time.process_time()
        read(raw, grammar)
        return time.process_time() - started

    short, long = zip(*((seconds(10_000), seconds(100_000)) for _ in range(3)), strict=True)
    return round(min(long) / min(short), 1), round(min(long), 2), unit


async def run(folder, pages, formats):
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        exports = {name: pool.submit(export, name, pages).result() for name in formats.split(",")}
    ratios = [parsing_ratio(*case) for case in WORST]
    return {
        **exports,
        "page_of_100_kb": {"worst_ratio": max(ratios), "slowest": max(ratios, key=lambda r: r[1])},
        # Quadratic time would give 100.
        "passed": max(ratios)[0] <= 30
        and all(
            one["ratio"] <= MOST_RATIO and one["peak_mib"][1] - one["peak_mib"][0] <= MOST_MORE_MIB
            for one in exports.values()
        ),
    }
