"""Describes how each kind of model is asked for a page."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pagestream_engine.protocol import EngineError, Grammar, ProfileName, Window

# A retry is read at this much more temperature than the try before.
_WARMER, _WARMEST = 0.2, 0.8
# Baidu bans a repeat of 35 tokens. Later retries shorten it.
_NGRAM_SIZES = (35, 20, 12, 8)
# SGLang takes the pickle of a class, which for one of its own is only the name.
_NGRAM_BAN = (
    b"csglang.srt.sampling.custom_logit_processor\nDeepseekOCRNoRepeatNGramLogitProcessor\n."
)
_MARKDOWN = (
    "Transcribe this page exactly, as Markdown, in reading order. Write tables as HTML and "
    "formulas as LaTeX between dollar signs. Add nothing of your own."
)
_TASKS = {"text": "Text", "table": "Table", "equation": "Formula"}


class Ask(NamedTuple):
    """Says what a request is for."""

    model: str
    # Who the server says owns the model: "vllm", "sglang", "llamacpp" or another.
    owner: str
    window: Window
    images: int = 1
    # The label of a region.
    label: str = ""


class Prompt(NamedTuple):
    """Holds a request's text, and the fields that go beside its messages."""

    text: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class Profile:
    """Describes one kind of model."""

    grammar: Grammar
    prompt: Callable[[Ask], Prompt]
    # The longest side of an image that is sent. With None, a page is sent as it is, without loss.
    edge: int | None = 2048
    modes: dict[str, int] = field(default_factory=lambda: {"page": 0})
    single_page_modes: tuple[str, ...] = ()
    auto_window: int = 1
    # Without these in its text, the server has dropped the model's special tokens.
    markup: str = ""
    # Whether models of this kind can think before they answer.
    may_think: bool = False


def _sampling(ask: Ask) -> dict[str, Any]:
    if not (retry := ask.window.retry):
        return {"temperature": 0}
    return {"temperature": min(retry * _WARMER, _WARMEST), "seed": retry}


def _unlimited_ocr(ask: Ask, text: str, ban_window: int, may_tile: bool) -> Prompt:
    """As on the SGLang engine, odd retries take the other mode, and even ones ban more."""
    retry, mode = ask.window.retry, ask.window.mode
    if retry % 2:
        mode = "base" if mode == "gundam" else "gundam"
    ban = {"ngram_size": _NGRAM_SIZES[min(retry // 2, 3)], "window_size": ban_window}
    fields: dict[str, Any] = {"temperature": 0, "skip_special_tokens": False}
    if ask.owner == "sglang":
        images = {"image_mode": mode if may_tile else "base"}
        return Prompt(text, fields | {"custom_params": ban, "images_config": images})
    if ask.owner == "vllm":
        # It tiles one image and never several, so a retry can differ only in its ban.
        ban["ngram_size"] = _NGRAM_SIZES[min(retry, 3)]
        return Prompt(text, fields | {"vllm_xargs": ban})
    raise EngineError(
        f"Unlimited-OCR needs fields that differ between vLLM and SGLang, and {ask.model} is "
        f"served by {ask.owner or 'neither'}; give --remote-url the address of the server itself"
    )


def _v2(ask: Ask) -> Prompt:
    """SGLang adds its own ban and cap to this model's requests."""
    return _unlimited_ocr(ask, "<PAGE><image>" * ask.images + "Multi page parsing.", 1024, True)


def _v1(ask: Ask) -> Prompt:
    is_one = ask.images == 1
    text = "document parsing." if is_one else "Multi page parsing."
    prompt = _unlimited_ocr(ask, text, 128 if is_one else 1024, may_tile=is_one)
    if ask.owner == "vllm":
        return prompt._replace(text="<image>" * ask.images + text)
    prompt.fields["custom_logit_processor"] = json.dumps({"callable": _NGRAM_BAN.hex()})
    return prompt


def _keeping_tags(ask: Ask) -> dict[str, Any]:
    """Other servers have no such field, and some refuse what they do not know."""
    return _sampling(ask) | (
        {"skip_special_tokens": False} if ask.owner in ("vllm", "sglang") else {}
    )


def _granite_docling(ask: Ask) -> Prompt:
    return Prompt("Convert this page to docling.", _keeping_tags(ask))


def _region(ask: Ask) -> Prompt:
    text = f"{_TASKS.get(ask.label, 'Text')} Recognition:"
    if text.startswith("Text") and "paddle" in ask.model.lower():
        text = "OCR:"
    # The cells of OTSL may be special tokens.
    return Prompt(text, _keeping_tags(ask) if ask.label == "table" else _sampling(ask))


def _markdown(ask: Ask) -> Prompt:
    return Prompt(_MARKDOWN, _sampling(ask))


_MODES = {"gundam": 0, "base": 0}
PROFILES: dict[ProfileName, Profile] = {
    "unlimited-ocr-2": Profile("unlimited-ocr-2", _v2, None, _MODES, auto_window=10),
    "unlimited-ocr": Profile("unlimited-ocr", _v1, None, _MODES, single_page_modes=("gundam",)),
    "granite-docling": Profile("doctags", _granite_docling, markup=r"<(?!loc_)\w+><loc_"),
    "regions": Profile("regions", _region, may_think=True),
    "markdown": Profile("markdown", _markdown, may_think=True),
}
_NAMES: dict[str, ProfileName] = {
    r"unlimitedocr[v]?2(?!\d)": "unlimited-ocr-2",
    "unlimitedocr": "unlimited-ocr",
    "docling": "granite-docling",
    "minicpmocr|paddleocrvl|glmocr": "regions",
}


def profile_name(model: str) -> ProfileName:
    """Choose a profile by the model's name. An unknown model is asked for Markdown."""
    plain = re.sub(r"[-_ ]", "", model.lower())
    return next((name for found, name in _NAMES.items() if re.search(found, plain)), "markdown")
