"""The OpenAPI document describes what the gateway answers, and a page has one JSON form."""

import pytest
from jsonschema import Draft202012Validator

from tests.support import pages
from tests.support.waiting import collect

SESSION = "/v1/sessions/{id}"


async def test_every_answer_has_a_schema(web):
    openapi = (await web.get("/openapi.json")).json()
    for path, methods in openapi["paths"].items():
        for described in methods.values():
            responses = described["responses"]
            assert responses.keys() in ({"200", "default"}, {"204", "default"}), path
            if "200" in responses:
                for content in responses["200"]["content"].values():
                    assert content["schema"].keys() & {"$ref", "type", "anyOf"}, path


@pytest.mark.parametrize(
    ("route", "query", "status"),
    [
        ("/v1/info", "", "200"),
        ("/v1/sessions", "", "200"),
        ("/v1/search", "q=page", "200"),
        ("/v1/documents", "", "200"),
        ("/v1/documents", "q=pag", "200"),
        (f"{SESSION}/positions/{{position}}/matches", "q=pag", "200"),
        (SESSION, "", "200"),
        (f"{SESSION}/documents", "", "200"),
        (f"{SESSION}/doubt", "", "200"),
        (f"{SESSION}/positions/{{position}}", "", "200"),
        (f"{SESSION}/export", "format=none", "default"),
    ],
)
async def test_an_answer_has_the_keys_and_types_of_its_schema(web, app, route, query, status):
    await collect(app.client.read(pages.tiff([1, 2]), "s", ttl=600, labels={"box": "7"}))
    openapi = (await web.get("/openapi.json")).json()
    if status == "200":
        for schema in openapi["components"]["schemas"].values():
            schema["additionalProperties"] = False
    content = openapi["paths"][route]["get"]["responses"][status]["content"]
    schema = content["application/json"]["schema"] | {"components": openapi["components"]}
    answer = await web.get(f"{route.format(id='s', position=1)}?{query}")
    assert answer.is_success == (status == "200")
    assert list(Draft202012Validator(schema).iter_errors(answer.json())) == []


async def test_a_page_is_the_same_in_an_answer_and_in_an_export(web, app):
    await collect(app.client.read(pages.tiny(1), "s", confidence=True))
    exported = (await web.get("/v1/sessions/s/export?format=jsonl")).json()
    answered = (await web.get("/v1/sessions/s/positions/1")).json()
    assert exported["blocks"]
    assert answered == exported | {"event_id": 0, "lines": []}
