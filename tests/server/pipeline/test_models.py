"""Which engine and recognisers a server starts with, and what it says when it cannot."""

import os
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import constants

from pagestream_engine import catalog
from pagestream_engine.protocol import EngineError
from pagestream_page import models
from pagestream_page.models import ModelError
from pagestream_page.ocr import hub
from pagestream_server import engine_flags
from pagestream_server.command import command
from pagestream_server.pipeline.models import find
from pagestream_server.settings import PipelineSettings
from tests.fakes.hub import serving_hub
from tests.support.engines import tesseract
from tests.support.local_server import running
from tests.support.recognizers import SMALL, TINY, models_of


def taken(line):
    return engine_flags.take(command.make_context("", line.split()).params, offer_all=False)


@pytest.mark.parametrize(
    ("installed", "has_gpu", "engine"),
    [(True, True, "sglang"), (False, True, "pipeline"), (True, False, "pipeline")],
)
def test_sglang_is_the_default_only_with_both_it_and_a_gpu(
    monkeypatch, tmp_path, installed, has_gpu, engine
):
    monkeypatch.setattr(catalog, "_GPU_DRIVERS", [tmp_path])
    monkeypatch.setattr(catalog, "_is_installed", lambda *names: installed or "sglang" not in names)
    monkeypatch.setattr(catalog, "_PROBE", f"raise SystemExit({not has_gpu})")
    monkeypatch.delenv("PAGESTREAM_RECOGNIZER")
    settings = taken("")["engine"]
    assert (settings.name or catalog._engine(settings)[0]) == engine


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--engine pipeline --model a/b", "takes no --model"),
        ("--engine pipeline --device cuda", "only on a CPU"),
    ],
)
def test_flags_that_cannot_work_are_named(line, message):
    with pytest.raises(EngineError, match=message):
        taken(line)


async def test_folders_add_to_the_systems_data_only_with_auto(tmp_path):
    own = shutil.copy(models_of().tesseract["eng"], tmp_path / "mine.traineddata")
    both = await find("auto", [tmp_path, SMALL, TINY])
    assert both.name == "tesseract+ppocr"
    assert {"eng", "mine"} <= both.tesseract.keys()
    assert [file.name for file in both.ppocr.recognizers] == ["rec.onnx", "PP-OCRv6_rec_small.onnx"]
    assert await find("tesseract", [tmp_path]) == models.Models({"mine": own})
    assert (await find("ppocr", [SMALL])).name == "ppocr"
    with pytest.raises(ModelError, match=r"hold \*.traineddata"):
        await find("tesseract", [SMALL])
    with pytest.raises(ModelError, match="does not exist"):
        await find("auto", [tmp_path / "absent"])


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    """An empty cache. The list has an item for each time that the hub was to be asked."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    asked, real = [], hub.command()
    monkeypatch.setattr(hub, "command", lambda: asked.append(1) or real)
    return asked


async def test_with_no_recogniser_it_says_what_to_install(downloads, monkeypatch):
    monkeypatch.setattr(models, "system_folders", list)
    with pytest.raises(ModelError, match=r"apt install tesseract-ocr-eng.*Offline.*v6_small_det"):
        await find("auto", [])


async def test_without_the_hub_it_says_what_is_lost_and_does_not_wait_again(downloads, caplog):
    assert [(await find("auto", [])).name for _ in range(2)] == ["tesseract"] * 2
    assert caplog.text.count("times as many errors") == 2
    assert len(downloads) == 1
    with pytest.raises(ModelError, match="cannot be downloaded"):
        await find("ppocr", [])
    assert len(downloads) == 2


async def test_a_download_has_a_deadline(downloads, monkeypatch):
    monkeypatch.setattr(hub, "command", lambda: ["sleep", "60"])
    monkeypatch.setattr(hub, "DEADLINE_SECONDS", 0.1)
    with pytest.raises(ModelError, match=r"took over 0\.1 s"):
        await find("ppocr", [])


@pytest.mark.slow
async def test_pp_ocr_is_downloaded_once_into_the_hubs_cache(downloads, monkeypatch, tmp_path):
    files = {
        f"{hub.DETECTOR}/inference.onnx": SMALL / "PP-OCRv6_det_small.onnx",
        f"{hub.RECOGNIZER}/inference.onnx": SMALL / "PP-OCRv6_rec_small.onnx",
        f"{hub.RECOGNIZER}/inference.yml": TINY.parent / "small/rec/inference.yml",
        f"{hub.CHEAP_RECOGNIZER}/inference.onnx": TINY / "rec/rec.onnx",
        f"{hub.CHEAP_RECOGNIZER}/inference.yml": TINY / "rec/inference.yml",
    }
    async with serving_hub(files) as address:
        variables = {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        first, second = [await find("auto", []) for _ in range(2)]
    assert (first, len(downloads)) == (second, 1)
    assert [file.read_bytes() for file in first.ppocr.recognizers] == [
        files[f"{name}/inference.onnx"].read_bytes()
        for name in (hub.CHEAP_RECOGNIZER, hub.RECOGNIZER)
    ]


async def test_damaged_data_or_a_missing_default_language_stops_the_start(tmp_path):
    (tmp_path / "eng.traineddata").write_bytes(b"cut off")
    for settings, message in [
        (PipelineSettings("tesseract", (tmp_path,)), r"cannot load .*eng.traineddata"),
        (PipelineSettings("tesseract", language="kat_old"), "tesseract-ocr-kat-old"),
    ]:
        with pytest.raises(EngineError, match=message):
            async with running(tmp_path / "data", tesseract(), pipeline=settings):
                pass


def test_only_the_cores_that_it_may_use_count():
    script = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
    script += "from pagestream_engine.cores import cores; print(cores())"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"1\n"
