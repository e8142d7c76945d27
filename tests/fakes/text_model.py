"""A text model on loopback, whose answers the test writes."""

import json

from tests.fakes.model_server import ModelServer


class TextModelServer(ModelServer):
    @property
    def settings(self):
        return {"text_model_url": self.url, "text_model": self.model}


def text_model(answer):
    """`answer` takes the document's text, and gives an object or what a `ModelServer` takes."""

    def to_request(body):
        content = body["messages"][-1]["content"]
        # A request with no schema only checks that the server is up.
        given = answer(json.loads(content)) if "response_format" in body else "OK"
        return json.dumps(given) if isinstance(given, dict) else given

    return TextModelServer(to_request, model="text")
