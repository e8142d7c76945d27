"""Shares the server's flags out among its engines."""

import re
from pathlib import Path
from typing import Any, get_args
from urllib.parse import urlsplit

import click
from msgspec.structs import replace

from pagestream_engine import catalog
from pagestream_engine.protocol import EngineError, EngineName, EngineSettings
from pagestream_server.settings import PipelineSettings

_OWN: dict[str, tuple[str, ...]] = {
    "pipeline": (),
    "remote": ("remote_url", "remote_timeout", "profile"),
    "local": ("device",),
    "sglang": ("device",),
}
_TUNING = ("page_cap", "max_running", "kv_slots", "prefill_chunk")


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_url = False
    if not is_url:
        raise click.UsageError("--remote-url takes an address such as http://localhost:8000/v1")
    if "@" in parts.netloc:
        raise click.UsageError("--remote-url must hold no key; put it in PAGESTREAM_REMOTE_KEY")


def _why_pipeline(first: EngineSettings, has_recognizer: bool) -> str:
    """Return why the default engine is the pipeline, or "" if it is a model's."""
    if first.name == "pipeline":
        why = "chosen with --engine"
    elif first.name or first.model:
        return ""
    elif has_recognizer:
        why = "chosen with --recognizer"
    elif first.device == "cpu" or (first.device == "auto" and not catalog.has_sglang_and_a_gpu()):
        why = "the default without SGLang and a GPU"
    else:
        return ""
    if first.model:
        raise EngineError("the pipeline engine takes no --model; give it --recognizer-model")
    if first.device not in ("auto", "cpu"):
        raise EngineError("the pipeline engine runs only on a CPU; leave --device out")
    return why


def take(flags: dict[str, Any], offer_all: bool) -> dict[str, Any]:
    """Remove the engines' flags, and return the server's settings that they come to.

    Tuning is for the first engine. `--model` is for the remote engine unless that has its own, and
    otherwise for the first that takes one. With `offer_all`, a session may choose any engine.
    """
    names: list[EngineName] = list(dict.fromkeys(flags.pop("engine")))
    given = {name: flags.pop(name) for name in EngineSettings.__struct_fields__ if name != "name"}
    model, remote_model = given["model"], flags.pop("remote_model")
    if given["remote_url"]:
        _check_url(given["remote_url"])
        names = names or ["remote"]
        if "remote" not in names and not offer_all:
            raise click.UsageError("no engine takes --remote-url; add --engine remote")
    if "remote" in names and not remote_model:
        model, remote_model = None, model
    if "remote" in names and not (given["remote_url"] and remote_model):
        raise click.UsageError("the remote engine needs --remote-url URL and --model NAME")

    def own(name: EngineName) -> EngineSettings:
        takers = [other for other in names if other in ("sglang", "local")] or names
        chosen = remote_model if name == "remote" else model if name in takers[:1] else None
        return EngineSettings(name=name, model=chosen, **{flag: given[flag] for flag in _OWN[name]})

    tuning = (*_TUNING, "device") if len(names) < 2 else _TUNING
    first = own(names[0]) if names else EngineSettings(model=model)
    first = replace(first, **{flag: given[flag] for flag in tuning})
    recognizer, folders = flags.pop("recognizer"), tuple(map(Path, flags.pop("recognizer_model")))
    why = _why_pipeline(first, recognizer != "auto" or bool(folders))
    language = "+".join(re.findall(r"[^+,\s]+", flags.pop("language")))
    others = names[1:]
    if offer_all:
        others = [name for name in get_args(EngineName) if name != "remote" or remote_model]
    return {
        "engine": replace(first, name="pipeline") if why else first,
        "other_engines": tuple(map(own, others)),
        "pipeline": PipelineSettings(
            recognizer, folders, language or "auto", why or "on its first use"
        ),
    }
