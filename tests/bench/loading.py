"""`load` against pymupdf4llm, its memory over many files, and OCRmyPDF with the plugin."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time

import pymupdf

from tests.bench.corpus import DOCUMENTS, existing
from tests.support.processes import ServerProcess, clean_environment

FLAGS = {
    "only": "speed,memory,ocrmypdf",
    # Of the manual. 0 is all of them.
    "pages": 0,
    "files": 1000,
    # The scan has 10 pages.
    "copies": 5,
    "rounds": 3,
}
OURS = """
import sys, pagestream
print(sum(len(document.chunks()) for document in pagestream.load(sys.argv[1])))
"""
THEIRS = "import sys, pymupdf4llm; print(len(pymupdf4llm.to_chunks(sys.argv[1], use_ocr=False)))"
# The memory of the script, the server and its workers after each file.
MEMORY = """
import json, sys, pagestream, psutil
me, sizes = psutil.Process(), []
for document in pagestream.load(sys.argv[1]):
    assert document.chunks()
    sizes.append(sum(one.memory_info().rss for one in [me, *me.children(recursive=True)]))
print(json.dumps(sizes))
"""
MOST_GROWTH, LEAST_OCRMYPDF_GAIN = 1.1, 1.5


async def _timed(*arguments, **variables):
    """A whole process, with its imports and any server that it starts."""
    started, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    done = await asyncio.to_thread(
        subprocess.run, command, env=clean_environment(**variables), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started, done.stdout


async def speed(folder, pages, **_):
    manual = existing(DOCUMENTS / "long-riscv-spec.pdf")
    if pages:
        with pymupdf.open(manual) as whole:
            whole.select(range(0, len(whole), len(whole) // pages)[:pages])
            whole.save(manual := folder / "part.pdf")
    ours, our_chunks = await _timed("-c", OURS, manual)
    theirs, their_chunks = await _timed("-c", THEIRS, manual)
    figures = {
        "load_seconds": round(ours, 1),
        "load_chunks": int(our_chunks),
        "pymupdf4llm_seconds": round(theirs, 1),
        "pymupdf4llm_chunks": int(their_chunks.split()[-1]),
    }
    return figures, ours <= theirs


async def memory(folder, files, **_):
    """Every fifth file is a scan, and the others were born digital. No two are the same."""
    (many := folder / "many").mkdir()
    prose = "The lamp on the north pier was inspected in calm weather, and the tower is sound. "
    for number in range(files):
        with pymupdf.open() as document:
            page = document.new_page(width=420, height=300)
            page.insert_textbox((40, 40, 380, 260), f"Report {number}\n\n{prose * 6}")
            if number % 5:
                document.save(many / f"{number}.pdf")
            else:
                page.get_pixmap(dpi=200).save(many / f"{number}.png")
    sizes = json.loads((await _timed("-c", MEMORY, many))[1])
    assert len(sizes) == files
    # The peak until each point, since the last file comes after the server has stopped.
    early, late = max(sizes[: files // 10]), max(sizes)
    figures = {"early_mib": early >> 20, "late_mib": late >> 20, "growth": round(late / early, 3)}
    return figures, late <= MOST_GROWTH * early


async def _gain(folder, copies, rounds, **variables):
    with pymupdf.open() as book:
        for _ in range(copies):
            book.insert_pdf(pymupdf.open(existing(DOCUMENTS / "scan-colonial-florida.pdf")))
        book.save(folder / "book.pdf")
        count = len(book)
    command = "-m", "ocrmypdf", folder / "book.pdf", folder / "out.pdf"
    flags = {"with": ("--plugin", "pagestream.integrations.ocrmypdf"), "without": ()}
    times, words = {name: [] for name in flags}, {}
    for _ in range(rounds):
        for name, added in flags.items():
            times[name].append((await _timed(*command, *added, **variables))[0])
            with pymupdf.open(folder / "out.pdf") as result:
                words[name] = sum(len(page.get_text("words")) for page in result)
    seconds = {name: round(statistics.median(each), 2) for name, each in times.items()}
    assert words["with"] > 0.95 * words["without"]
    gain = seconds["without"] / seconds["with"]
    return {"pages": count, "seconds": seconds, "words": words, "gain": round(gain, 2)}


async def ocrmypdf(folder, copies, rounds, **_):
    """With its defaults, and no server running. The short scan shows what the start costs."""
    short, long = await _gain(folder, 1, rounds), await _gain(folder, copies, rounds)
    cores = "--render-workers", len(os.sched_getaffinity(0))
    with ServerProcess(["pagestream_server"], folder / "server", *cores) as server:
        served = await _gain(folder, 1, rounds, PAGESTREAM_SERVER=server.address)
    figures = {"long": long, "short": short, "short_with_a_running_server": served}
    return figures, long["gain"] >= LEAST_OCRMYPDF_GAIN


async def run(folder, only, **flags):
    parts = {part.__name__: part for part in (speed, memory, ocrmypdf)}
    results = {name: await parts[name](folder, **flags) for name in only.split(",")}
    figures = {name: found | {"passed": passed} for name, (found, passed) in results.items()}
    return figures | {"passed": all(passed for _, passed in results.values())}
