"""The rig's own SGLang plugin: shrinks the vision towers, and records each request's token ids."""

import json
import os
from pathlib import Path

SMALL_VISION = "RIG_SMALL_VISION"
RECORD = "RIG_RECORD"


def small_sam():
    from sglang.srt.models.deepseek_ocr import _build_sam

    return _build_sam(32, 1, 1, [])


def small_clip():
    from sglang.srt.models.deepseek_ocr import VitModel, vit_model_cfg

    return VitModel(cfg=vit_model_cfg | {"num_layers": 1, "ffn_hidden_size": 64})


async def record(original, manager, request, *args, **kwargs):
    sampling = dict(request.sampling_params)
    line = {"text": request.text, "sampling": sampling, "ids": []}
    sampling["custom_params"] = dict(sampling["custom_params"])
    chunks = original(manager, request, *args, **kwargs)
    try:
        async for chunk in chunks:
            line["ids"] += chunk["output_ids"]
            if finish := chunk["meta_info"].get("finish_reason"):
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

    if os.environ.get(SMALL_VISION):
        towers = "sglang.srt.models.unlimited_ocr"
        HookRegistry.register(f"{towers}.build_sam_vit_b", small_sam, HookType.REPLACE)
        HookRegistry.register(f"{towers}.build_clip_l", small_clip, HookType.REPLACE)
    if os.environ.get(RECORD):
        manager = "sglang.srt.managers.tokenizer_manager.TokenizerManager"
        HookRegistry.register(f"{manager}.generate_request", record, HookType.AROUND)
