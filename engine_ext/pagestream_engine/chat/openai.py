"""Writes requests for OpenAI's chat API, and reads the lines of its event stream."""

from typing import Any

from msgspec import Struct, field, json

from pagestream_engine.chat.pieces import Body, Failure, Piece

PATH = "chat/completions"
CONTENT_TYPE = "text/event-stream"


class _Logprob(Struct):
    logprob: float | None = None


class _Logprobs(Struct):
    content: list[_Logprob] | None = None


class _Delta(Struct):
    content: str | None = None
    # Ollama and vLLM use the first name, and llama.cpp and SGLang the second.
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(Struct):
    delta: _Delta = field(default_factory=_Delta)
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Chunk(Struct):
    choices: list[_Choice] = []
    error: Any = None


_decode = json.Decoder(_Chunk).decode


def request(body: Body) -> Body:
    """Return the request that streams the answer to `body`."""
    return body | {"stream": True}


def event(line: bytes) -> Piece | Failure | None:
    """Return what a line of the stream holds, if anything."""
    data = line.removeprefix(b"data:").strip()
    if not (data and line.startswith(b"data:")):
        return None
    if data == b"[DONE]":
        return Piece(finish="unknown")
    chunk = _decode(data)
    if chunk.error:
        code = chunk.error.get("code") if isinstance(chunk.error, dict) else None
        return Failure(code if isinstance(code, int) else 500, chunk.error)
    if not chunk.choices:
        return None
    choice = chunk.choices[0]
    if choice.finish_reason in ("abort", "error"):
        return Failure(500, "the request was aborted")
    tokens = choice.logprobs and choice.logprobs.content
    return Piece(
        text=choice.delta.content or "",
        logprob=sum(token.logprob or 0 for token in tokens) if tokens else None,
        finish=choice.finish_reason,
        thought=choice.delta.reasoning or choice.delta.reasoning_content or "",
    )
