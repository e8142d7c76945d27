"""Other programs, as their users run them. Python's go into an environment of their own."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.support.processes import ROOT

_ENVIRONMENT = ROOT / ".cache/peers"
_PACKAGES = "ocrmypdf==17.13.0", "rapidocr==3.10.0", "onnxruntime", "camelot-py==2.1.*"
_RAPIDOCR = """
import sys, time, rapidocr
engine = rapidocr.RapidOCR()
engine(sys.argv[1])
started = time.process_time()
assert all(engine(page).txts for page in sys.argv[1:])
print(time.process_time() - started)
"""


_READERS = {
    "rapidocr": """
import rapidocr
engine, suffix = rapidocr.RapidOCR(), ".txt"
read = lambda file: "\\n".join(engine(file).txts or ())
""",
    "pymupdf4llm": """
import pymupdf4llm
suffix = ".md"
read = lambda file: pymupdf4llm.to_markdown(file, use_ocr=False)
""",
    "camelot": """
import camelot
suffix = ".md"
def read(file):
    tables = camelot.read_pdf(file, "all") or camelot.read_pdf(file, "all", flavor="stream")
    frames = (table.df.replace("\\n", " ", regex=True) for table in tables)
    return "\\n\\n".join(frame.to_html(header=False, index=False) for frame in frames)
""",
}
_READ_EACH = """
import pathlib, sys
for file in sys.argv[2:]:
    pathlib.Path(sys.argv[1], pathlib.Path(file).stem + suffix).write_text(read(file))
"""


def install():
    uv = Path(sys.executable).with_name("uv")
    subprocess.run(
        [uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, _ENVIRONMENT],
        check=True,
    )
    subprocess.run(
        [
            uv,
            "pip",
            "install",
            "--quiet",
            "--compile-bytecode",
            "--python",
            _ENVIRONMENT,
            *_PACKAGES,
        ],
        check=True,
    )
    # RapidOCR asks for the OpenCV that needs a desktop's libraries.
    subprocess.run(
        [
            uv,
            "pip",
            "install",
            "--quiet",
            "--python",
            _ENVIRONMENT,
            "--reinstall-package",
            "opencv-python-headless",
            "opencv-python-headless",
        ],
        check=True,
    )


async def _run(*command, **variables):
    process = await asyncio.create_subprocess_exec(
        *map(str, command),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | variables,
    )
    output, errors = await process.communicate()
    assert process.returncode == 0, errors.decode()
    return output.decode()


async def tesseract(pages):
    """The seconds that the command takes, with one thread, run once on each core."""
    cores, started = asyncio.Semaphore(len(os.sched_getaffinity(0))), time.perf_counter()

    async def read(page):
        async with cores:
            await _run("tesseract", page, "-", OMP_THREAD_LIMIT="1")

    await asyncio.gather(*map(read, pages))
    return time.perf_counter() - started


async def ocrmypdf(document, output, *flags):
    """Without the conversion to PDF/A and the optimiser, which Pagestream has not either."""
    started = time.perf_counter()
    await _run(
        _ENVIRONMENT / "bin/ocrmypdf",
        "--output-type",
        "pdf",
        "--optimize",
        0,
        *flags,
        document,
        output,
    )
    return time.perf_counter() - started


async def rapidocr(pages):
    """Its CPU time with its defaults, which use every core, once it has loaded and read a page."""
    return float(await _run(_ENVIRONMENT / "bin/python", "-c", _RAPIDOCR, *pages))


async def read(peer, files, output):
    """Write a peer's reading of each file, with its defaults, into a folder."""
    if peer == "tesseract":
        for file in files:
            language = "deu" if file.parent.name.startswith("german") else "eng"
            await _run("tesseract", file, output / file.stem, "-l", language, OMP_THREAD_LIMIT="1")
    else:
        python = sys.executable if peer == "pymupdf4llm" else _ENVIRONMENT / "bin/python"
        await _run(python, "-c", _READERS[peer] + _READ_EACH, output, *files)
