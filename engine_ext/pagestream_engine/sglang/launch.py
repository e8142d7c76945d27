"""Starts SGLang with the arguments that Unlimited-OCR-2 needs."""

import os
import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

from pagestream_engine.protocol import EngineError, EngineSettings, LoadedEngine
from pagestream_engine.sglang import DEVICE_VARIABLE, profile

TESTED_VERSION = "1.0.1"
_CPU_RUNNING = 4
_GPU_RUNNING = 128
# SGLang keeps this many preprocessed pages, 64 by default, at up to 90 MB each. Only a lookahead
# page is ever asked for again.
_PAGES_CACHED = 8


def require_tested_version() -> None:
    try:
        version = metadata.version("sglang")
    except metadata.PackageNotFoundError:
        raise EngineError(
            "this model needs SGLang, which is not installed; install Pagestream with its "
            "`sglang` extra on a GPU host, or run `make setup` in a checkout"
        ) from None
    if version.partition("+")[0] != TESTED_VERSION:
        raise EngineError(
            f"SGLang {version} is installed, but Pagestream extends its internals and is tested "
            f"only with {TESTED_VERSION}; install sglang=={TESTED_VERSION}"
        )


def arguments(folder: Path, device: str, settings: EngineSettings) -> dict[str, Any]:
    cap = settings.page_cap or profile.PAGE_CAP
    # A window without a tail reads one page more. SGLang sizes its context from this and the cap.
    pages = profile.MAX_WINDOW + 1
    given: dict[str, Any] = {
        "model_path": str(folder),
        "chat_template": "unlimited-ocr",
        "uocr_doc_split": True,
        "enable_streaming_session": True,
        "uocr_max_page_tokens": cap,
        "uocr_doc_page_window": pages,
        "incremental_streaming_output": True,
        "grammar_backend": "none",
        "sleep_on_idle": True,
        "max_running_requests": settings.max_running or _GPU_RUNNING,
        "max_total_tokens": settings.kv_slots,
        "chunked_prefill_size": settings.prefill_chunk,
    }
    if device == "cuda":
        given["cuda_graph_backend_decode"] = "full"
    else:
        # Left alone, SGLang would take most of the host's memory for KV.
        largest_window = (pages + 2) * max(profile.MODES.values()) + pages * cap + 1024
        given["device"] = "cpu"
        # One step can take many minutes here, so --engine-timeout alone decides what is a hang.
        given["watchdog_timeout"] = 86400
        given["attention_backend"] = "unlimited_ocr_v2"
        given["max_running_requests"] = settings.max_running or _CPU_RUNNING
        given["max_total_tokens"] = settings.kv_slots or largest_window
    return {name: value for name, value in given.items() if value is not None}


def environment(device: str) -> dict[str, str]:
    variables = {
        DEVICE_VARIABLE: device,
        "SGLANG_EXTERNAL_MODEL_PACKAGE": "pagestream_engine.sglang.models",
    }
    if device == "cpu":
        variables |= {"CUDA_VISIBLE_DEVICES": "", "TORCHDYNAMO_DISABLE": "1"}
        # Notices that Triton and GPU quantisation are missing, from every process.
        variables["PYTHONWARNINGS"] = "ignore::UserWarning"
    return variables


def start(name: str, folder: Path, device: str, settings: EngineSettings) -> LoadedEngine:
    # SGLang reads these as it is imported, here and in the processes that it starts.
    os.environ.update(environment(device))
    if device == "cpu":
        warnings.simplefilter("ignore", UserWarning)
    from sglang.srt.configs import unlimited_ocr
    from sglang.srt.entrypoints.engine import Engine as SGLang
    from sglang.srt.managers.load_snapshot import shm_path_for
    from sglang.srt.plugins import load_plugins

    from pagestream_engine.sglang.engine import SGLangEngine
    from pagestream_engine.sglang.hooks import missing_hooks

    load_plugins()
    if missing := missing_hooks():
        raise EngineError(
            f"Pagestream's SGLang plugin has no hook on {', '.join(missing)}; "
            "reinstall Pagestream and SGLang, and leave SGLANG_PLUGINS unset"
        )
    unlimited_ocr._PAGE_CACHE_SIZE = _PAGES_CACHED
    given = arguments(folder, device, settings)
    try:
        sglang = SGLang(**given)
    except (RuntimeError, ValueError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise EngineError(f"SGLang could not start {name} ({cause}); see its output") from error
    # Only SGLang's HTTP server reads this file, and only an orderly exit would remove it.
    Path(shm_path_for(sglang.port_args.instance_id)).unlink(missing_ok=True)
    return SGLangEngine(sglang, name, folder, device, given["uocr_max_page_tokens"])
