"""Starts SGLang with the arguments that the model needs."""

import os
import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

from pagestream_engine.protocol import EngineError, EngineSettings, LoadedEngine
from pagestream_engine.sglang import DEVICE_VARIABLE
from pagestream_engine.sglang.profiles import profile_for
from pagestream_engine.sglang.profiles.base import PAGE_CAP

TESTED_VERSION = "1.0.1"
# The server keeps two of these for urgent windows.
_CPU_RUNNING = 6
_GPU_RUNNING = 128
# An urgent window waits for the step that is under way, which is then two pages at most.
CPU_PREFILL_CHUNK = 512
# A message for every token passes through three processes, and beside a GPU would take a core.
STREAM_INTERVAL = 4
# oneDNN compiles a kernel for each number of tokens that an expert gets. Its default of 1,024 takes
# half a gigabyte over a document's first 500 pages, and is no faster.
_CPU_KERNELS_CACHED = 64


def require_tested_version() -> None:
    """Raise `EngineError` unless SGLang is installed at exactly `TESTED_VERSION`."""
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


def arguments(
    folder: Path, config: dict[str, Any], device: str, settings: EngineSettings
) -> dict[str, Any]:
    """Build the arguments of SGLang's engine: our defaults, the model's, then the operator's."""
    given: dict[str, Any] = {
        "model_path": str(folder),
        "chat_template": "unlimited-ocr",
        "incremental_streaming_output": True,
        "stream_interval": STREAM_INTERVAL,
        "grammar_backend": "none",
        "sleep_on_idle": True,
        # --engine-timeout decides what is a hang. SGLang's watchdog would log the pages' tokens.
        "watchdog_timeout": 86400,
        "max_running_requests": _GPU_RUNNING,
    }
    if device != "cuda":
        given["device"] = "cpu"
        given["max_running_requests"] = _CPU_RUNNING
        given["chunked_prefill_size"] = CPU_PREFILL_CHUNK
        if config.get("dtype") == "float32":
            # SGLang would make it float16, which a CPU is slow at.
            given["dtype"] = "float32"
    # On a CPU this sizes the KV pool, for which SGLang would take most of the host's memory.
    given |= profile_for(config).arguments(config, device, settings.page_cap or PAGE_CAP)
    chosen = {
        "max_running_requests": settings.max_running,
        "max_total_tokens": settings.kv_slots,
        "chunked_prefill_size": settings.prefill_chunk,
    }
    return given | {name: value for name, value in chosen.items() if value}


def environment(device: str) -> dict[str, str]:
    """Return the environment variables that must be set before SGLang is imported."""
    variables = {
        DEVICE_VARIABLE: device,
        "SGLANG_EXTERNAL_MODEL_PACKAGE": "pagestream_engine.sglang.models",
    }
    if device == "cpu":
        variables |= {"CUDA_VISIBLE_DEVICES": "", "TORCHDYNAMO_DISABLE": "1"}
        # One is for oneDNN's own cache, and one for torch's in front of it.
        for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            variables[cache] = str(_CPU_KERNELS_CACHED)
        # Notices that Triton and GPU quantisation are missing, from every process.
        variables["PYTHONWARNINGS"] = "ignore::UserWarning"
    return variables


def start(
    name: str, folder: Path, config: dict[str, Any], device: str, settings: EngineSettings
) -> LoadedEngine:
    """Start SGLang with Pagestream's plugin, and return it as an engine that is not yet warmed up.

    Raises `EngineError` if a hook is missing or SGLang cannot start.
    """
    # SGLang reads these as it is imported, here and in the processes that it starts.
    os.environ.update(environment(device))
    given = arguments(folder, config, device, settings)
    if device == "cpu":
        warnings.simplefilter("ignore", UserWarning)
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
    try:
        sglang = SGLang(**given)
    except (RuntimeError, ValueError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise EngineError(f"SGLang could not start {name} ({cause}); see its output") from error
    # When cores are short, the scheduler comes before the threads here that prepare pixels.
    os.nice(5)
    # Only SGLang's HTTP server reads this file, and only an orderly exit would remove it.
    Path(shm_path_for(sglang.port_args.instance_id)).unlink(missing_ok=True)
    context = sglang.tokenizer_manager.max_req_input_len
    profile = profile_for(config)(config, settings.page_cap or PAGE_CAP, context)
    return SGLangEngine(sglang, name, folder, device, profile)
