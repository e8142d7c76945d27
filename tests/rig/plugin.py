"""The rig's own SGLang plugin: small vision towers, a record of token ids, and ways to steer."""

import json
import os
from pathlib import Path

from tests.rig.towers import small_clip, small_sam

SMALL_VISION = "RIG_SMALL_VISION"
RECORD = "RIG_RECORD"
ORACLE = "RIG_ORACLE"
PAGE_LENGTHS = "RIG_PAGE_LENGTHS"


def end_pages(_processor, logits, requests=None):
    """Make the model want to end each page at a given length, as trained weights would.

    This biases the logits before SGLang's page guard sees them, and the guard still decides.
    """
    from sglang.srt.sampling.custom_logit_processor import output_ids_with_uncommitted

    lengths = json.loads(os.environ[PAGE_LENGTHS])
    for row, params in enumerate(requests or ()):
        marker, ids = (
            params["page_token_id"],
            output_ids_with_uncommitted(params["__req__"], params),
        )
        marks = [at for at, token in enumerate(ids) if token == marker]
        page = params["uocr_doc_page_base"] + len(marks) - 1
        if not marks or len(ids) - marks[-1] > lengths[page % len(lengths)]:
            logits[row, marker] += 200
            logits[row, params["eos_token_id"]] += 100


def retract_if_asked(_result, scheduler):
    """A file beside the record asks for one retraction, early in a carried window."""
    from sglang.srt.managers.io_struct import ContinueGenerationReqInput, PauseGenerationReqInput

    trigger = Path(os.environ[RECORD]).with_suffix(".retract")
    for req in scheduler.running_batch.reqs:
        spliced = req.uocr_doc.forced_len if req.uocr_doc else 0
        if spliced and len(req.output_ids) == spliced + 8 and trigger.exists():
            trigger.unlink()
            scheduler.pause_generation(PauseGenerationReqInput(mode="retract"))
            scheduler.continue_generation(ContinueGenerationReqInput())
            return


async def record(original, manager, request, *args, **kwargs):
    # Another file asks that the next request run out of budget.
    if (trigger := Path(os.environ[RECORD]).with_suffix(".short")).exists():
        request.sampling_params["max_new_tokens"] = int(trigger.read_text())
        trigger.unlink()
    sampling = dict(request.sampling_params)
    line = {"text": request.text, "sampling": sampling, "ids": []}
    sampling["custom_params"] = dict(sampling.get("custom_params") or {})
    chunks = original(manager, request, *args, **kwargs)
    try:
        async for chunk in chunks:
            line["ids"] += chunk["output_ids"]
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


def register():
    from sglang.srt.plugins.hook_registry import HookRegistry, HookType

    if os.environ.get(ORACLE):
        # The CPU operators alone: the oracle runs none of Pagestream's scheduler hooks.
        from pagestream_engine.sglang import hooks
        from pagestream_engine.sglang.cpu import operators

        hooks.install(operators.HOOKS)
    if os.environ.get(SMALL_VISION):
        towers = "sglang.srt.models.unlimited_ocr"
        HookRegistry.register(f"{towers}.build_sam_vit_b", small_sam, HookType.REPLACE)
        HookRegistry.register(f"{towers}.build_clip_l", small_clip, HookType.REPLACE)
    if os.environ.get(PAGE_LENGTHS):
        guard = "sglang.srt.sampling.custom_logit_processor.DeepseekOCRNoRepeatNGramLogitProcessor"
        HookRegistry.register(f"{guard}.__call__", end_pages, HookType.BEFORE)
    if os.environ.get(RECORD):
        manager = "sglang.srt.managers.tokenizer_manager.TokenizerManager"
        HookRegistry.register(f"{manager}.generate_request", record, HookType.AROUND)
        scheduler = "sglang.srt.managers.scheduler.Scheduler"
        HookRegistry.register(f"{scheduler}.ingest_requests", retract_if_asked, HookType.AFTER)
