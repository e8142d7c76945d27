"""An OpenAI-compatible server that costs nothing, and that a test can make misbehave."""

import asyncio
import base64
import contextlib
import io
import json

from aiohttp import web
from PIL import Image

from pagestream_engine.chat.model import QUESTION
from tests.support import pages

DONE = b"data: [DONE]\n\n"


def images_of(body):
    content = body["messages"][0]["content"]
    urls = [] if isinstance(content, str) else [p["image_url"]["url"] for p in content[:-1]]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


def identities_of(body):
    return [image.width - pages.BASE for image in images_of(body)]


def event(text="", finish=None, logprob=None, **delta):
    choice = {"delta": {"content": text, **delta}, "finish_reason": finish}
    if logprob is not None:
        choice["logprobs"] = {"content": [{"logprob": logprob}]}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def refusal(status, message, **headers):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def by_identity(body):
    return " ".join(f"page {identity}" for identity in identities_of(body))


class ModelServer:
    """`answer` gives a request's text, a response, or an async iterator of the stream's bytes."""

    def __init__(self, answer=by_identity, model="some-vlm", owner="vllm", key=None):
        self.answer, self.model, self.owner, self.key = answer, model, owner, key
        self.requests, self.headers = [], []
        self.in_flight = self.most_in_flight = self.port = 0
        self.delay = 0
        # What the model writes when it is tested for thoughts. That is not among `requests`.
        self.reply = "OK"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def _refusal(self, request):
        given = request.headers.get("Authorization")
        if self.key and given != f"Bearer {self.key}":
            return refusal(401, f"{given} is not a key")
        return None

    async def _models(self, request):
        models = web.json_response({"data": [{"id": self.model, "owned_by": self.owner}]})
        refused = self._refusal(request)
        return models if refused is None else refused

    async def _events(self, text):
        await asyncio.sleep(self.delay)
        pieces = (text[at : at + 4] for at in range(0, len(text), 4))
        yield b"".join(event(piece, logprob=-0.01) for piece in pieces)
        yield event(finish="stop") + DONE

    async def _complete(self, request):
        body, answer = await request.json(), self._refusal(request)
        if body["messages"][0]["content"] == QUESTION:
            answer = self.reply
        else:
            self.requests.append(body)
            self.headers.append(request.headers)
        answer = self.answer(body) if answer is None else answer
        if isinstance(answer, web.Response):
            return answer
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await response.prepare(request)
            with contextlib.suppress(ConnectionError):
                async for data in self._events(answer) if isinstance(answer, str) else answer:
                    await response.write(data)
            return response
        finally:
            self.in_flight -= 1

    async def __aenter__(self):
        app = web.Application(client_max_size=1 << 28)
        app.add_routes(
            [web.get("/v1/models", self._models), web.post("/v1/chat/completions", self._complete)]
        )
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
