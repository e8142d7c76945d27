"""Writes requests for Ollama's own chat API, and reads the lines of its stream.

Through OpenAI's API, Ollama silently cuts a prompt that does not fit its context, which can drop
the whole image, and forgets the prompt's start as the answer grows. Only here can that be refused.
"""

from collections.abc import Iterator

from msgspec import Struct, field, json

from pagestream_engine.chat.pieces import Body, Failure, Piece

# Both are beside /v1.
PATH = "../api/chat"
VERSION_PATH = "../api/version"
CONTENT_TYPE = "application/x-ndjson"

_OPTIONS = {"temperature": "temperature", "seed": "seed", "max_tokens": "num_predict"}


class Version(Struct):
    """Holds the answer by which Ollama is known."""

    version: str


class _Logprob(Struct):
    logprob: float = 0


class _Message(Struct):
    content: str = ""
    thinking: str = ""


class _Chunk(Struct):
    message: _Message = field(default_factory=_Message)
    logprobs: list[_Logprob] = []
    done: bool = False
    done_reason: str = ""
    error: str = ""
    status: int = 500


_decode = json.Decoder(_Chunk).decode


def _messages(body: Body) -> Iterator[Body]:
    """Yield a message for each part, as Ollama does for OpenAI's API, to get the same prompt."""
    for message in body["messages"]:
        if isinstance(message["content"], str):
            yield message
            continue
        for part in message["content"]:
            if part["type"] == "text":
                yield {"role": message["role"], "content": part["text"]}
            else:
                image = part["image_url"]["url"].partition(",")[2]
                yield {"role": message["role"], "images": [image]}


def request(body: Body) -> Body:
    """Return the request that streams the answer to `body`, with none of the prompt lost."""
    options = {theirs: body[ours] for ours, theirs in _OPTIONS.items() if ours in body}
    translated = {
        "model": body["model"],
        "messages": list(_messages(body)),
        # OpenAI's API has this default.
        "options": options | {"top_p": 1},
        "logprobs": body.get("logprobs", False),
        "truncate": False,
        "shift": False,
    }
    if body.get("reasoning_effort") == "none":
        translated["think"] = False
    if "response_format" in body:
        translated["format"] = body["response_format"]["json_schema"]["schema"]
    return translated


def event(line: bytes) -> Piece | Failure | None:
    """Return what a line of the stream holds, if anything."""
    if not line.strip():
        return None
    chunk = _decode(line)
    if chunk.error:
        return Failure(chunk.status, chunk.error)
    return Piece(
        text=chunk.message.content,
        logprob=sum(token.logprob for token in chunk.logprobs) if chunk.logprobs else None,
        finish=(chunk.done_reason or "unknown") if chunk.done else None,
        thought=chunk.message.thinking,
    )
