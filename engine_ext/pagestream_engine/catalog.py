"""Chooses the engine and the model, finds the checkpoint, and loads it."""

import importlib.util
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pagestream_engine import hub
from pagestream_engine.protocol import EngineError, EngineName, EngineSettings, LoadedEngine

GPU_MODEL = "baidu/Unlimited-OCR-2"
CPU_MODEL = "ibm-granite/granite-docling-258M"
_REVISIONS = {CPU_MODEL: "cfc93c2fafd4b19bc7ea2f4206d4579d0ab9de6a"}
_CHECKPOINT_FILES = ["*.json", "*.safetensors", "*.jinja", "*.txt", "*.model"]
# NVIDIA's, the same under WSL, and AMD's.
_GPU_DRIVERS = Path("/dev/nvidiactl"), Path("/dev/dxg"), Path("/dev/kfd")
_LIBRARIES = {"local": ("torch", "transformers"), "sglang": ("torch", "transformers", "sglang")}
_PROBE = "import sys, torch; sys.exit(not torch.cuda.is_available())"


@dataclass(frozen=True)
class Choice:
    """Records which engine, model and device will be used, and why."""

    engine: EngineName
    model: str
    device: str
    why: str
    is_downloaded: bool = True

    @property
    def announcement(self) -> str:
        """The log line that tells the operator what is about to load, and why."""
        line = f"engine {self.engine}, model {self.model}, on {self.device}: {self.why}"
        return line if self.is_downloaded else f"{line} (downloading it first)"


def _is_installed(*modules: str) -> bool:
    return all(map(importlib.util.find_spec, modules))


def is_installed(engine: str) -> bool:
    """Return whether this install has the libraries that an engine needs."""
    return _is_installed(*_LIBRARIES.get(engine, ()))


def has_sglang_and_a_gpu() -> bool:
    """Return whether SGLang is installed and torch finds a GPU, without importing either here."""
    # Importing torch takes seconds, so first: is there a driver at all?
    if not (any(map(Path.exists, _GPU_DRIVERS)) and _is_installed("sglang", "torch")):
        return False
    return subprocess.run([sys.executable, "-P", "-c", _PROBE], check=False).returncode == 0


def unnamed_engine(device: str) -> EngineName:
    """Name the engine for a GPU, if neither an engine nor a model has been chosen."""
    return "sglang" if device in ("auto", "cuda") and _is_installed("sglang") else "local"


def _engine(settings: EngineSettings) -> tuple[EngineName | None, str]:
    """Return the engine, or None if the model is to decide, and why."""
    if settings.name == "remote" and not (settings.remote_url and settings.model):
        raise EngineError("the remote engine needs --remote-url URL and --model NAME")
    if settings.model:
        return settings.name, "chosen with --model"
    if settings.name:
        return settings.name, "chosen with --engine"
    given = "SGLang and a GPU" if settings.device == "auto" else f"--device {settings.device}"
    return unnamed_engine(settings.device), f"the default with {given}"


def choose(settings: EngineSettings) -> Choice:
    """Choose the engine, model and device, or raise `EngineError` if the settings cannot be met.

    It fetches only a model's config.json.
    """
    name, why = _engine(settings)
    if name == "remote":
        return Choice(name, settings.model or "", "a model server", why)
    if not _is_installed("torch", "transformers"):
        raise EngineError(
            f"{settings.model or f'the {name} engine'} needs torch; install Pagestream with its "
            "`local` extra, or with its `sglang` extra on a GPU host"
        )
    device = _device(settings.device)
    model = settings.model or (GPU_MODEL if name == "sglang" else CPU_MODEL)
    if Path(model).is_dir():
        model = str(Path(model).resolve())
    folder = fetch(model, ["config.json"], show_progress=False)
    engine = _engine_for(model, read_config(folder))
    if name not in (None, engine):
        raise EngineError(f"{model} runs on the {engine} engine; leave --engine out")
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


def _engine_for(model: str, config: dict[str, Any]) -> EngineName:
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
    """Parse a checkpoint's config.json. Raises `EngineError` if it is missing or malformed."""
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
    """Return the folder of a checkpoint given as a folder or as a Hugging Face name.

    For a name, it downloads the files that match `patterns`. Raises `EngineError` on failure.
    """
    if Path(model).is_dir():
        return Path(model)
    if model.startswith(("/", ".", "~")):
        raise EngineError(f"the model folder {model} does not exist; check --model")
    return hub.snapshot(model, patterns, _REVISIONS.get(model), show_progress)


def load(choice: Choice, settings: EngineSettings) -> LoadedEngine:
    """Load the chosen engine, downloading its weights first if needed."""
    if choice.engine == "remote":
        from pagestream_engine.remote.engine import RemoteEngine

        return RemoteEngine(settings)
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
