"""An OpenAI-compatible server on loopback, whose answers the test writes."""

import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class TextModelServer:
    # From the document's text to an object, a string or a whole response.
    answer: object
    url: str = ""
    requests: list = field(default_factory=list)
    headers: list = field(default_factory=list)

    async def _complete(self, request):
        self.requests.append(body := await request.json())
        self.headers.append(request.headers)
        answer = self.answer(json.loads(body["messages"][-1]["content"]))
        if isinstance(answer, web.Response):
            return answer
        message = {"content": answer if isinstance(answer, str) else json.dumps(answer)}
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

    async def _models(self, _):
        return web.json_response({"data": [{"id": "text"}]})

    @property
    def settings(self):
        return {"text_model_url": self.url, "text_model": "text"}


@asynccontextmanager
async def text_model(answer):
    server, app = TextModelServer(answer), web.Application()
    app.router.add_post("/v1/chat/completions", server._complete)
    app.router.add_get("/v1/models", server._models)
    await (runner := web.AppRunner(app)).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        server.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield server
    finally:
        await runner.cleanup()
