"""Chooses the engine and the model, finds the checkpoint, and loads it."""

import importlib.util
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pagestream_engine.protocol import EngineError, EngineSettings, LoadedEngine

GPU_MODEL = "baidu/Unlimited-OCR-2"
CPU_MODEL = "ibm-granite/granite-docling-258M"
_CHECKPOINT_FILES = ["*.json", "*.safetensors", "*.jinja", "*.txt", "*.model"]


@dataclass(frozen=True)
class Choice:
    engine: Literal["sglang", "local"]
    model: str
    device: str
    why: str
    is_downloaded: bool

    @property
    def announcement(self) -> str:
        line = f"engine {self.engine}, model {self.model}, on {self.device}: {self.why}"
        return line if self.is_downloaded else f"{line} (downloading it first)"


def choose(settings: EngineSettings) -> Choice:
    if importlib.util.find_spec("torch") is None or not importlib.util.find_spec("transformers"):
        raise EngineError(
            "no engine is installed; install Pagestream with its `local` extra, "
            "or with its `sglang` extra on a GPU host"
        )
    device = _device(settings.device)
    if settings.model:
        model, why = settings.model, "chosen with --model"
    elif device == "cuda":
        model, why = GPU_MODEL, "the default with a GPU"
    else:
        model, why = (
            CPU_MODEL,
            "the default without a GPU" if device == "cpu" else "the default without CUDA",
        )
    if Path(model).is_dir():
        model = str(Path(model).resolve())
    folder = fetch(model, ["config.json"], show_progress=False)
    engine = _engine_for(model, read_config(folder))
    if engine == "sglang" and device == "mps":
        if settings.device == "mps":
            raise EngineError(f"{model} cannot run on MPS; use --model {CPU_MODEL}")
        device = "cpu"
    return Choice(engine, model, device, why, is_downloaded=_has_weights(folder))


def _device(wanted: str) -> str:
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return next(device for device, is_present in present.items() if is_present)
    if not present[wanted]:
        raise EngineError(
            f"torch finds no {wanted.upper()} device; check the driver, or use --device cpu"
        )
    return wanted


def _has_weights(folder: Path) -> bool:
    return any(folder.glob("*.safetensors"))


def _engine_for(model: str, config: dict[str, Any]) -> Literal["sglang", "local"]:
    kind = config.get("model_type")
    if kind == "idefics3":
        return "local"
    if kind in ("unlimited-ocr", "unlimited_ocr"):
        return "sglang"
    raise EngineError(
        f"{model} is a {kind} model, which Pagestream cannot run; "
        f"use --model {GPU_MODEL} or --model {CPU_MODEL}"
    )


def read_config(folder: Path) -> dict[str, Any]:
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise EngineError(
            f"{folder} has no readable config.json ({error}); give --model a checkpoint's folder"
        ) from error
    if not isinstance(config, dict):
        raise EngineError(f"{folder}/config.json is not a model's configuration")
    return config


def fetch(model: str, patterns: list[str], show_progress: bool) -> Path:
    """The folder of a checkpoint given as a folder or as a Hugging Face name."""
    if Path(model).is_dir():
        return Path(model)
    if model.startswith(("/", ".", "~")):
        raise EngineError(f"the model folder {model} does not exist; check --model")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars, enable_progress_bars

    (enable_progress_bars if show_progress else disable_progress_bars)()
    try:
        return Path(snapshot_download(model, allow_patterns=patterns))
    except Exception as error:
        # The hub client raises its own errors, those of its HTTP library, and OSError.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise EngineError(
            f"cannot download the model {model} ({cause}); check the name, the network and "
            "HF_TOKEN, or give --model a folder that holds it"
        ) from error


def load(choice: Choice, settings: EngineSettings) -> LoadedEngine:
    if choice.engine == "sglang":
        from pagestream_engine.sglang import launch

        # Before the download, which is several gigabytes.
        launch.require_tested_version()
    folder = fetch(
        choice.model, _CHECKPOINT_FILES, sys.stderr.isatty() and not choice.is_downloaded
    )
    if not _has_weights(folder):
        raise EngineError(f"{folder} holds no weights (*.safetensors); download the model again")
    if choice.engine == "sglang":
        return launch.start(choice.model, folder, read_config(folder), choice.device, settings)
    from pagestream_engine.local.engine import LocalEngine

    return LocalEngine(choice.model, folder, choice.device, settings)
