"""The rig's own SGLang plugin: small vision towers, a record of token ids, and ways to steer."""

import gc
import json
import multiprocessing
import os
import threading
from pathlib import Path

from pagestream_engine.sglang.report import REPORT, Report
from tests.rig import steering
from tests.rig.towers import small_clip, small_sam

SMALL_VISION = "RIG_SMALL_VISION"
RECORD = "RIG_RECORD"
# The oracle's device.
ORACLE = "RIG_ORACLE"
# A file that gets a line from the scheduler whenever it is asked for its usage.
FACTS = "RIG_FACTS"
# SGLang's three processes each take half a minute to import it. Forked, they import it once.
FORK = "RIG_FORK"
IMAGE_WORK = (
    "pagestream_engine.sglang.model_inputs._scale",
    "pagestream_engine.sglang.model_inputs._as_tensor",
    "sglang.srt.managers.mm_utils.ShmPointerMMData._create_posix_segment",
)
TAIL_READ = "pagestream_engine.sglang.scheduler.tail_writer.TailWriter.read"


async def record(original, manager, request, *args, **kwargs):
    if request.sampling_params.get("custom_params"):
        steering.apply_next(Path(os.environ[RECORD]), request.sampling_params)
    sampling = dict(request.sampling_params)
    line = {"text": request.text, "images": request.images_config, "sampling": sampling}
    line |= {"ids": [], "spliced": 0}
    sampling["custom_params"] = dict(sampling.get("custom_params") or {})
    chunks = original(manager, request, *args, **kwargs)
    try:
        async for chunk in chunks:
            line["ids"] += chunk["output_ids"]
            reports = (Report(*fields) for fields in chunk["meta_info"].get(REPORT, ()))
            line["spliced"] += sum(report.cause == "tail" for report in reports)
            # The warm-up is no window.
            if sampling["custom_params"] and (finish := chunk["meta_info"].get("finish_reason")):
                line["finish"] = finish["type"]
                line["prompt_tokens"] = chunk["meta_info"].get("prompt_tokens")
                line["forced"] = max(chunk["meta_info"].get("uocr_doc_forced_tokens") or [0])
                with Path(os.environ[RECORD]).open("a") as log:
                    print(json.dumps(line, default=str), file=log)
            yield chunk
    finally:
        await chunks.aclose()


def off_the_loop(*_, **__):
    assert threading.current_thread() is not threading.main_thread(), "image work holds the loop"


def tail_read_off_the_loop(_writer, path):
    """Only the tail of a window that was sent early may come too late for the thread."""
    from pagestream_engine.sglang.scheduler.request_state import state_of

    scheduler = steering.scheduler()
    if scheduler.uocr_runtime and threading.current_thread() is threading.main_thread():
        (req,) = (r for r in scheduler.waiting_queue if state_of(r).window.tail_in == path)
        assert "uocr_doc_after" in req.sampling_params.custom_params, "a tail holds the loop"


def note_facts(_usage, scheduler):
    import torch
    from sglang.srt.runtime_context import get_schedule

    runner = scheduler.tp_worker.model_runner
    if runner.device == "cuda":
        held = torch.cuda.memory_allocated()
    else:
        storages = (o.untyped_storage() for o in gc.get_objects() if type(o) is torch.Tensor)
        # A page's pixels are shared, and counted apart.
        held = sum({s.data_ptr(): s.nbytes() for s in storages if s.resizable()}.values())
    graphs = runner.decode_cuda_graph_runner is not None
    with Path(os.environ[FACTS]).open("a") as log:
        facts = {"bytes": held, "overlap": get_schedule().launches_before_result, "graphs": graphs}
        print(json.dumps(facts), file=log)


def fork_from_here(*_, **__):
    multiprocessing.set_start_method("fork", force=True)
    gc.freeze()
    gc.enable()


def register():
    from sglang.srt.plugins.hook_registry import HookRegistry, HookType

    if os.environ.get(ORACLE) == "cpu":
        # The CPU operators alone: the oracle runs none of Pagestream's scheduler hooks.
        from pagestream_engine.sglang import hooks
        from pagestream_engine.sglang.cpu import operators

        hooks.install(operators.HOOKS)
    if os.environ.get(FORK):
        launching = "sglang.srt.entrypoints.engine._set_envs_and_config"
        HookRegistry.register(launching, fork_from_here, HookType.AFTER)
    if os.environ.get(SMALL_VISION):
        towers = "sglang.srt.models.unlimited_ocr"
        HookRegistry.register(f"{towers}.build_sam_vit_b", small_sam, HookType.REPLACE)
        HookRegistry.register(f"{towers}.build_clip_l", small_clip, HookType.REPLACE)
    if os.environ.get(FACTS):
        usage = "pagestream_engine.sglang.scheduler.tail_hooks._usage"
        HookRegistry.register(usage, note_facts, HookType.AFTER)
    if os.environ.get(RECORD):
        manager = "sglang.srt.managers.tokenizer_manager.TokenizerManager"
        HookRegistry.register(f"{manager}.generate_request", record, HookType.AROUND)
        if not os.environ.get(ORACLE):
            for target in IMAGE_WORK:
                HookRegistry.register(target, off_the_loop, HookType.BEFORE)
            HookRegistry.register(TAIL_READ, tail_read_off_the_loop, HookType.BEFORE)
        for target, hook, kind in steering.HOOKS:
            if not (os.environ.get(ORACLE) and target.startswith("pagestream")):
                HookRegistry.register(target, hook, HookType[kind])
