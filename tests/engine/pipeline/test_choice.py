"""Which engine and recogniser a server starts with, and what it says when it cannot."""

import os
import shutil
import subprocess
import sys
from unittest import mock

import pytest
from huggingface_hub import constants

from pagestream_engine import catalog
from pagestream_engine.pipeline.engine import PipelineEngine
from pagestream_engine.protocol import EngineError, EngineSettings
from pagestream_page.ocr import choice, ppocr, ppocr_files, tessdata
from tests.support.recognizers import PPOCR_MODELS


@pytest.mark.parametrize(
    ("installed", "has_gpu", "engine"),
    [(True, True, "sglang"), (False, True, "pipeline"), (True, False, "pipeline")],
)
def test_sglang_is_the_default_only_with_both_it_and_a_gpu(
    monkeypatch, tmp_path, installed, has_gpu, engine
):
    monkeypatch.setattr(catalog, "_GPU_DRIVERS", [tmp_path])
    monkeypatch.setattr(catalog, "_is_installed", lambda *names: installed or "sglang" not in names)
    monkeypatch.setattr(catalog, "_device", lambda _: "cuda" if has_gpu else "cpu")
    assert catalog._engine(EngineSettings())[0] == engine


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "pipeline", "model": "a/b"}, "takes no --model"),
        ({"name": "local", "recognizer": "ppocr"}, "has no --recognizer"),
        ({"name": "pipeline", "device": "cuda"}, "only on a CPU"),
        ({"recognizer_model": "/no/such"}, "does not exist"),
        (
            {"recognizer": "tesseract", "recognizer_model": str(PPOCR_MODELS)},
            r"hold \*.traineddata",
        ),
    ],
)
def test_flags_that_cannot_work_are_named(settings, message):
    with pytest.raises(EngineError, match=message):
        catalog.choose(EngineSettings(**settings))


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(tessdata, "_usual_folders", list)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def test_with_no_recogniser_it_says_what_to_install(bare_machine):
    with pytest.raises(EngineError, match=r"apt install tesseract-ocr-eng.*PP-OCRv6_small_det"):
        catalog.choose(EngineSettings(device="cpu"))


def test_pp_ocr_is_taken_from_the_hubs_cache_when_tesseract_has_no_data(bare_machine, tmp_path):
    for repository, kind in (ppocr_files.DETECTOR, "det"), (ppocr_files.READER, "rec"):
        cached = tmp_path / f"models--{repository.replace('/', '--')}/snapshots"
        (cached := cached / ppocr_files._REVISIONS[repository]).mkdir(parents=True)
        shutil.copy(PPOCR_MODELS / f"PP-OCRv6_{kind}_small.onnx", cached / "inference.onnx")
        (cached / "inference.yml").touch()
    assert "recognizer ppocr" in catalog.choose(EngineSettings(device="cpu")).announcement


def test_the_makers_list_of_characters_is_read_as_text(tmp_path):
    reader = mock.Mock()
    reader.get_modelmeta().custom_metadata_map = {}
    reader.get_outputs.return_value = [mock.Mock(shape=[1, 1, 7])]

    (tmp_path / "inference.yml").write_text(
        "PostProcess:\n  character_dict:\n  - '#'\n  - 0\n  - =\n  - y\n  - \u3000\n"
    )
    assert ppocr._characters(reader, tmp_path / "inference.onnx") == ["", *"#0=y\u3000 "]


async def test_damaged_language_data_stops_the_start(tmp_path):
    (tmp_path / "eng.traineddata").write_bytes(b"cut off")
    with pytest.raises(EngineError, match=r"cannot load .*eng.traineddata"):
        await PipelineEngine(choice.recognizer(None, str(tmp_path)), EngineSettings()).warm_up()


def test_only_the_cores_that_it_may_use_count():
    script = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
    script += "from pagestream_engine.cores import cores; print(cores())"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"1\n"
