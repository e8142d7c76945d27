"""Tests that import SGLang, with the hooks of a GPU. `test_parts` runs them in a process."""

import fnmatch
import functools
import os
import pickle
from array import array
from types import SimpleNamespace as Stub

import msgspec
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sglang.srt.configs import unlimited_ocr
from sglang.srt.hf_transformers.config import get_config
from sglang.srt.hf_transformers.processor import get_processor
from sglang.srt.layers.attention.unlimited_dash_ops import page_state
from sglang.srt.managers.io_struct import GenerateReqInput
from sglang.srt.managers.mm_utils import ShmPointerMMData
from sglang.srt.models.unlimited_ocr_v2_support import crop_transfer
from sglang.srt.multimodal.processors.unlimited_ocr import UnlimitedOCRProcessor
from sglang.srt.multimodal.processors.unlimited_ocr_v2 import UnlimitedOCRV2Processor
from sglang.srt.plugins import load_plugins
from sglang.srt.sampling import custom_logit_processor as theirs
from sglang.srt.server_args import ServerArgs, set_global_server_args_for_tokenizer
from sglang.srt.utils.stale_shm_cleanup import make_shm_name

from pagestream_engine.child import LEFTOVERS, SHARED_MEMORY
from pagestream_engine.footprint import tile_grid
from pagestream_engine.sglang import handoff, hooks
from pagestream_engine.sglang.model_inputs import WindowProcessor
from pagestream_engine.sglang.profiles.v1 import V1
from pagestream_engine.sglang.profiles.v2 import V2
from pagestream_engine.sglang.scheduler.sampling_hooks import repeats
from pagestream_engine.sglang.scheduler.tail_hooks import fault
from tests.engine.sglang.test_parts import arguments, hopper  # noqa: F401
from tests.rig import checkpoint

load_plugins()


def test_every_hook_applies():
    assert hooks.missing_hooks() == []
    assert not any("dispatch" in target for target in hooks._targets)


@pytest.mark.usefixtures("hopper")
def test_sglang_knows_every_argument():
    known = {field.name for field in msgspec.structs.fields(ServerArgs)}
    assert {*arguments("v1"), *arguments("v2")} <= known


def test_its_shared_memory_has_the_names_that_are_cleaned_up():
    assert fnmatch.fnmatch(make_shm_name("mm"), LEFTOVERS.format(pid=os.getpid()))


def test_a_backend_that_would_write_wrong_text_is_refused():
    def with_backend(runtime=None, **flags):
        runner = Stub(attn_backend=Stub(**flags))
        return fault(Stub(uocr_runtime=runtime, tp_worker=Stub(model_runner=runner)))

    assert "does not compute R-SWA" in with_backend(has_swa=True)
    assert not with_backend(has_swa=True, is_prefill_aware_swa=True)
    assert "image_bucket_constraint" in with_backend("v2", image_bucket_constraint=False)
    assert not with_backend("v2", image_bucket_constraint=True)


# Few ids, so that runs repeat. Their bytes also match one another out of step.
IDS = st.sampled_from([0, 1, 256, 257, 65536])
RUNS = st.lists(st.tuples(st.lists(IDS, min_size=1, max_size=6), st.integers(1, 40)), max_size=6)


def test_our_ban_forbids_the_tokens_that_sglangs_does():
    bans = []

    @settings(derandomize=True, max_examples=600, deadline=None)
    @given(RUNS, st.integers(0, 2), st.sampled_from([1, 2, 8, 35]), st.sampled_from([9, 128, 1024]))
    def check(runs, flying, size, window):
        ids = array("q", [token for run, copies in runs for token in run * copies])
        landed = max(len(ids) - flying, 0)
        params = {"ngram_size": size, "window_size": window, "ngram_output_only": True}
        expected = theirs._ngram_banned_tokens(None, ids, params, vocab_size=129_280)
        assert set(repeats(Stub(output_ids=ids[:landed]), params, ids[landed:])) == set(expected)
        bans.append(len(expected))

    check()
    assert {0, 1, 2} <= set(bans)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.tuples(st.integers(100, 5000), st.integers(100, 5000)), st.sampled_from([16, 32]))
def test_we_predict_the_tiles_that_sglang_cuts(size, most):
    page = torch.empty(3, size[1], size[0], device="meta")
    _, grid = unlimited_ocr.dynamic_preprocess(page, max_num=most)
    assert tile_grid(size, most) == (grid if max(size) > 640 else (0, 0))


def test_no_mask_is_kept_for_each_shape():
    def addresses(stable):
        results = [stable("mask", torch.zeros(3, 5)) for _ in range(2)]
        return len({result.data_ptr() for result in results})

    assert (addresses(page_state._stable.__wrapped__), addresses(page_state._stable)) == (1, 2)


def test_no_pinned_buffer_is_kept_for_each_shape(monkeypatch):
    empty = torch.empty
    monkeypatch.setattr(crop_transfer, "is_pin_memory_available", lambda *_: True)
    monkeypatch.setattr(torch, "empty", lambda shape, dtype, **_: empty(shape, dtype=dtype))

    def kept(stack):
        transfer = crop_transfer.UnlimitedOcrCropTransfer()
        for tiles in (2, 6, 12):
            stack(transfer, [torch.zeros(tiles, 3)], torch.bfloat16, "meta")
        return len(transfer.pinned_slots)

    stack = crop_transfer.UnlimitedOcrCropTransfer._native_stack
    assert (kept(stack.__wrapped__), kept(stack)) == (3, 0)


@functools.cache
def processor_of(variant):
    """SGLang's processor, with what it needs to work alone."""
    folder = checkpoint.ensure(variant)
    given = ServerArgs(model_path="dummy", mm_process_config={})
    set_global_server_args_for_tokenizer(given)
    kind = UnlimitedOCRV2Processor if variant == "v2" else UnlimitedOCRProcessor
    return kind(get_config(str(folder), False), given, get_processor(str(folder)), "default")


def arrive(items):
    """Take the tensors through shared memory, as the scheduler does."""

    def received(sent):
        is_shared = isinstance(sent, ShmPointerMMData)
        return pickle.loads(pickle.dumps(sent)).materialize() if is_shared else sent

    handoff.share(items, segments := [])
    paths = [SHARED_MEMORY / segment.shm_name for segment in segments]
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o600}
    for item in items:
        item.feature = received(item.feature)
        item.model_specific_data["images_crop"] = received(item.images_crop)
    assert not any(path.exists() for path in paths)


@pytest.mark.parametrize(
    ("variant", "mode", "images"),
    [
        ("v2", "base", [("L", 827, 1169), ("RGB", 1700, 1100), ("L", 301, 200)]),
        ("v2", "gundam", [("L", 1240, 1754), ("RGB", 1275, 1650), ("RGB", 640, 333)]),
        ("v2", "gundam", [("RGB", 500, 600)]),
        ("v2", "gundam", [("L", 1275, 1650), ("L", 1023, 1024), ("RGB", 2048, 1021)]),
        ("v1", "base", [("RGB", 827, 1169), ("L", 1024, 1024)]),
        ("v1", "gundam", [("L", 650, 4000)]),
    ],
)
async def test_a_window_has_the_tensors_that_sglang_would_give_it(variant, mode, images, tmp_path):
    noise, paths = np.random.default_rng(0), []
    for kind, width, height in images:
        paths.append(str(tmp_path / f"{len(paths)}.pnm"))
        pixels = noise.integers(0, 256, (height, width, 3), np.uint8)
        Image.fromarray(pixels).convert(kind).save(paths[-1])
    processor, dtype = processor_of(variant), torch.bfloat16 if variant == "v2" else torch.float32
    request = GenerateReqInput(images_config={"image_mode": mode}, sampling_params={})
    text = "<PAGE><image>" * len(paths) + "Multi page parsing."
    most = {"v1": V1, "v2": V2}[variant].max_tiles
    ours = await WindowProcessor(processor, dtype, most).process(paths, text, request)
    opened = [Image.open(path).convert("RGB") for path in paths]
    expected = await processor.process_mm_data_async(opened, text, request_obj=request)

    arrive(ours.mm_items)
    assert (type(ours), ours.input_ids) == (type(expected), expected.input_ids)
    assert len({item.cache_key for item in ours.mm_items}) == len(paths)
    for item, other in zip(ours.mm_items, expected.mm_items, strict=True):
        assert (item.offsets, item.has_local_crops) == (other.offsets, other.has_local_crops)
        assert torch.equal(item.feature, other.feature.to(dtype))
        assert torch.equal(item.images_crop.bfloat16(), other.images_crop.bfloat16())
        assert torch.equal(item.images_spatial_crop[0, 0], other.images_spatial_crop[0, 0])


async def test_a_page_that_is_written_again_is_scaled_again(tmp_path):
    processor, path = WindowProcessor(processor_of("v2"), torch.bfloat16, 16), tmp_path / "page"
    request = GenerateReqInput(images_config={"image_mode": "base"}, sampling_params={})
    centres = []
    for shade in ("white", "black"):
        Image.new("L", (100, 100), shade).save(path, "PPM")
        (item,) = (await processor.process([str(path)], "<image>", request)).mm_items
        centres.append(item.feature()[0, 0, 512, 512].item())
    assert centres == [1, -1]
