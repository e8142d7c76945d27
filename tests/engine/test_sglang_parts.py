"""The parts of the SGLang engine that need no running SGLang."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import torch

from pagestream_engine.protocol import Delta, EngineError, EngineSettings, PageText, Window
from pagestream_engine.sglang import DEVICE_VARIABLE, cpu, launch, plugin, profile, tail_file
from pagestream_engine.sglang.attribution import PageSplitter
from tests.rig.checkpoint import EOS, PAGE, byte_tokenizer
from tests.rig.oracle import verified_flags

PROFILE = profile.Profile(page_token=PAGE, eos_token=EOS, page_cap=4, context=100_000)
TOKENIZER = byte_tokenizer()


def window(count=2, **fields):
    return Window(id="w", mode="base", index=5, pages=["page"] * count, **fields)


def split(output, count=2, **fields):
    splitter = PageSplitter(window(count, **fields), PROFILE, TOKENIZER)
    ids = TOKENIZER.encode(output).ids if isinstance(output, str) else output
    events = [event for token in ids for event in splitter.feed([token], 0)]
    return splitter, [(e.text, e.truncated) for e in events if isinstance(e, PageText)], events


def test_text_before_the_first_marker_joins_the_first_page_and_costs_no_other():
    assert split("ab<PAGE>cde<PAGE>f<eos>")[1] == [("abcde", False), ("f", False)]


def test_a_carried_window_starts_inside_its_first_page():
    assert split("<PAGE>abcd<PAGE><eos>", tail_in="t")[1] == [("", False), ("abcd", True)]


def test_the_overlap_page_is_discarded():
    _, results, events = split("x<PAGE>old<PAGE>a<PAGE>b<eos>", overlap="page")
    assert results == [("a", False), ("b", False)]
    deltas = [(event.offset, event.text) for event in events if isinstance(event, Delta)]
    assert deltas == [(0, "")] * 4 + [(0, "a"), (1, "b")]


def test_a_marker_spelt_in_letters_is_text():
    spelt = [*TOKENIZER.encode("<PAGE").ids, *TOKENIZER.encode(">").ids]
    assert split([PAGE, *spelt, EOS], count=1)[1] == [("<PAGE>", True)]


def test_a_character_is_never_split():
    ids = TOKENIZER.encode("\u4e2d\u6587").ids
    _, results, events = split([PAGE, *ids[:4], EOS], count=1)
    assert results == [("\u4e2d", True)]
    assert [event.text for event in events if isinstance(event, Delta)] == ["\u4e2d"]


def test_running_out_of_context_leaves_a_later_page_unread_but_not_the_first():
    assert list(split("<PAGE>a<PAGE>b")[0].cut(0)) == []
    assert list(split("<PAGE>a")[0].cut(0)) == [PageText(0, "a", True, 0)]


def test_on_a_gpu_it_launches_as_sglangs_verified_command_does():
    given = launch.arguments(Path("model"), "cuda", EngineSettings())
    verified = {name.replace("-", "_"): value for name, value in verified_flags().items()}
    assert verified["cuda_graph_backend_decode"] == "full"
    for name in verified.keys() - {"model_path", "host", "port"}:
        assert str(given[name]) == str(verified[name])
    assert not given.keys() & {"context_length", "trust_remote_code", "device", "tp_size"}


def test_sglang_knows_every_gpu_argument_and_takes_every_hook_there():
    check = """
import fnmatch, os, pathlib, msgspec
from sglang.srt.utils.stale_shm_cleanup import make_shm_name
from pagestream_engine.child import LEFTOVERS
assert fnmatch.fnmatch(make_shm_name("mm"), LEFTOVERS.format(pid=os.getpid()))
from sglang.srt.plugins import load_plugins
from sglang.srt.server_args import ServerArgs
from pagestream_engine.protocol import EngineSettings
from pagestream_engine.sglang import hooks, launch
load_plugins()
assert not hooks.missing_hooks(), hooks.missing_hooks()
assert not any("dispatch" in target for target in hooks._targets)
given = launch.arguments(pathlib.Path("model"), "cuda", EngineSettings())
assert given.keys() <= {field.name for field in msgspec.structs.fields(ServerArgs)}
"""
    subprocess.run([sys.executable, "-c", check], env=launch.environment("cuda"), check=True)


@pytest.mark.parametrize("device", [None, "cuda"])
def test_the_cpu_platform_is_inert_unless_asked_for(monkeypatch, device):
    monkeypatch.delenv(DEVICE_VARIABLE, raising=False)
    if device:
        monkeypatch.setenv(DEVICE_VARIABLE, device)
    else:
        plugin.register()
        assert "pagestream_engine.sglang.hooks" not in sys.modules
    assert cpu.activate() is None


def test_an_untested_sglang_is_refused(monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda _: "1.0.2")
    with pytest.raises(EngineError, match=r"SGLang 1\.0\.2 is installed.*install sglang==1\.0\.1"):
        launch.require_tested_version()


def test_a_window_always_fits_the_context_with_its_pages_at_the_cap():
    pages = launch.arguments(Path("model"), "cuda", EngineSettings())["uocr_doc_page_window"]
    context = (pages + 1) * 2034 + pages * profile.PAGE_CAP + 1024 - 6
    largest = Window(id="w", mode="gundam", index=1, pages=["p"] * 10, lookahead="p", overlap="p")
    budget = profile.Profile(PAGE, EOS, profile.PAGE_CAP, context).sampling(largest, "d", None)
    assert 11 * (profile.PAGE_CAP + 1) < budget["max_new_tokens"] < context - 12 * 2034 - 32


def test_a_small_pool_gives_smaller_windows_or_a_refusal():
    def max_window(context):
        return profile.Profile(PAGE, EOS, 8000, context).max_window

    assert (max_window(113_000), max_window(20_000)) == (10, 3)
    with pytest.raises(EngineError, match="raise --kv-slots"):
        max_window(12_000)


@pytest.fixture
def tail(tmp_path):
    keys = torch.arange(4096, dtype=torch.bfloat16)
    tail_file.write(str(tmp_path / "tail"), tail_file.Tail({"keys": keys}, "model", 7, 1))
    return tmp_path / "tail"


def test_a_tail_is_refused_for_another_model_or_page(tail):
    tail_file.check(str(tail), "model", 7)
    with pytest.raises(tail_file.BadTailError, match="another model"):
        tail_file.check(str(tail), "other", 7)
    with pytest.raises(tail_file.BadTailError, match="ends before page index 7, not 8"):
        tail_file.check(str(tail), "model", 8)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "cannot be read"),
        (lambda data: data[:-1] + b"\0", "corrupt"),
        (lambda data: data.replace(b'"lookahead":"1"', b'"lookahead":"0"'), "corrupt"),
        (lambda data: data.replace(b'"version":"1"', b'"version":"9"'), "format version 9"),
    ],
)
def test_a_damaged_tail_is_refused(tail, damage, message):
    tail.write_bytes(damage(tail.read_bytes()))
    with pytest.raises(tail_file.BadTailError, match=message):
        tail_file.check(str(tail), "model", 7)
