"""Decides which field to leave out of a request when a server finds fault with it."""

import re
from collections.abc import Collection

from pagestream_engine.chat.pieces import Body

# Ollama and hosted services take the first, and vLLM, SGLang and llama.cpp the second.
NO_THINKING = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
LOGPROBS = {"logprobs": True, "top_logprobs": 1}

# How a server speaks of each field that a request can do without, the least known field first.
_MENTIONS = {
    "chat_template_kwargs": "chat_template_kwargs|enable_thinking",
    "reasoning_effort": r"reasoning|\bthink",
    "logprobs": "logprobs",
}


def without(body: Body, fields: Collection[str]) -> Body:
    """Return a request without these fields, or any that depends on them."""
    return {name: value for name, value in body.items() if name.removeprefix("top_") not in fields}


def to_blame(body: Body, said: str) -> str | None:
    """Return the optional field that a server's complaint names, or else the likeliest, if any."""
    sent = [name for name in _MENTIONS if name in body]
    named = [name for name in sent if re.search(_MENTIONS[name], said, re.IGNORECASE)]
    return next(iter(named or sent), None)
