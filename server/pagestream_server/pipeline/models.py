"""Gathers the recognisers that the flags ask for, from folders, the system and the hub."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

from pagestream_page import models
from pagestream_page.models import ModelError, Models, PpOcrFiles
from pagestream_page.ocr import hub
from pagestream_server.settings import RecognizerName

log = logging.getLogger(__name__)

# After a failed download, a server that can do without PP-OCR does not wait for the hub so long.
_RETRY_SECONDS = 86_400
_NO_TESSERACT = (
    "Tesseract's language data is not installed; run `apt install tesseract-ocr-eng` or "
    "`conda install -c conda-forge tesseract`, or give --recognizer-model a folder with "
    "eng.traineddata"
)
_FILES = {"tesseract": "*.traineddata files", "ppocr": "PP-OCR's det and rec *.onnx files"}


async def _download() -> str:
    """Download what the cache lacks, and return why that failed, or "" if it did not."""
    log.info("downloading PP-OCR from the Hugging Face hub (%d MB)", hub.MEGABYTES)
    # Only a process can be stopped at a deadline. It draws its progress on a terminal.
    process = await asyncio.create_subprocess_exec(
        *hub.command(), stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE
    )
    try:
        cause, _ = await asyncio.wait_for(process.communicate(), hub.DEADLINE_SECONDS)
    except TimeoutError:
        return f"it took over {hub.DEADLINE_SECONDS} s"
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    return (cause.decode().strip() or "the download was ended") if process.returncode else ""


async def _from_hub(is_needed: bool) -> PpOcrFiles:
    cause, failure = "", platformdirs.user_cache_path("pagestream") / "ppocr-failure"
    if len(hub.cached()) < len(hub.REVISIONS):
        with suppress(OSError):
            if time.time() - failure.stat().st_mtime < _RETRY_SECONDS:
                cause = failure.read_text()
        if not cause or (is_needed and not hub.files()):
            cause = await _download()
            with suppress(OSError):
                failure.parent.mkdir(parents=True, exist_ok=True)
                failure.write_text(cause)
    if files := hub.files():
        return files
    raise ModelError(
        f"PP-OCR cannot be downloaded from the Hugging Face hub ({cause}); give --recognizer-model "
        f"a folder that holds {hub.DETECTOR} and {hub.RECOGNIZER}"
    )


def _in_folders(name: RecognizerName, folders: Sequence[Path]) -> Models:
    found = Models(
        {} if name == "ppocr" else models.tesseract_files(folders),
        None if name == "tesseract" else models.ppocr_files(folders),
    )
    for folder in folders:
        if not folder.is_dir():
            raise ModelError(f"the folder {folder} does not exist; check --recognizer-model")
        has_tesseract = found.tesseract and models.tesseract_files([folder])
        has_ppocr = found.ppocr and any(models.ppocr_models([folder], k) for k in ("det", "rec"))
        if not (has_tesseract or has_ppocr):
            lacking = _FILES.get(name) or " or ".join(_FILES.values())
            raise ModelError(f"{folder} does not hold {lacking}; check --recognizer-model")
    return found


async def find(name: RecognizerName, folders: Sequence[Path]) -> Models:
    """Return the models to read with, or raise ModelError. With folders, no network is used."""
    given = _in_folders(name, folders)
    if folders and name != "auto":
        return given
    system = {} if name == "ppocr" else models.tesseract_files(models.system_folders())
    tesseract, ppocr = system | given.tesseract, given.ppocr
    if name == "tesseract" and not tesseract:
        raise ModelError(_NO_TESSERACT)
    if name == "tesseract" or ppocr:
        return Models(tesseract, ppocr)
    try:
        if folders:
            if not (ppocr := hub.files()):
                raise ModelError("no --recognizer-model folder holds PP-OCR")
        else:
            ppocr = await _from_hub(is_needed=not tesseract)
    except ModelError as error:
        if not tesseract:
            raise ModelError(f"{_NO_TESSERACT}. And {error}" if name == "auto" else error) from None
        log.warning(
            "receipts and poor scans will have about three times as many errors, because %s. "
            "With --recognizer tesseract this is not said",
            error,
        )
    return Models(tesseract, ppocr)
