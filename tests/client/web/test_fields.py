"""The gateway's routes for fields, Mistral's annotations, and the app's view of them."""

import base64
import io
import json

import openpyxl
import pytest
from jsonschema import Draft202012Validator
from playwright.async_api import expect

from tests.fakes.text_model import text_model
from tests.support.bills import PAPERS
from tests.support.browsing import press, visiting
from tests.support.gateways import gateway_to
from tests.support.local_server import running
from tests.support.waiting import collect

INVOICE = PAPERS["en-invoice"]


async def read(app, name, paper=INVOICE):
    await collect(app.client.read(paper.pdf(), name, text_layer="auto"))


async def test_one_request_gives_a_ledger_and_keeps_nothing(web, app):
    files = [("file", ("a.pdf", INVOICE.pdf())), ("file", ("b.pdf", b"no")), ("file", ("c", b"x"))]
    files.append(("file", ("d.pdf", PAPERS["de-swiss"].pdf())))
    answer = await web.post("/v1/extract?text_layer=auto", files=files)
    found = [(d["fields"]["total"]["value"], bool(d["error"])) for d in answer.json()["documents"]]
    assert found == [(1488, False), (None, True), (None, True), (2531, False)]
    assert await collect(app.client.sessions()) == []
    refused = await web.post("/v1/extract", files=[*files, ("schema", ("s.json", b"[]"))])
    assert (refused.status_code, "no JSON object" in refused.text) == (400, True)


async def test_a_sessions_fields_fit_their_schema_and_can_be_corrected(web, app):
    await read(app, "s")
    route = "/v1/sessions/s/pages/1/fields/date"
    assert (await web.put(route, json={"value": "1 May 2024"})).status_code == 204
    answer = (await web.get("/v1/sessions/s/fields")).json()
    assert answer["documents"][0]["fields"]["date"]["value"] == "2024-05-01"
    components = (await web.get("/openapi.json")).json()["components"]
    schema = {"$ref": "#/components/schemas/Fields", "components": components}
    assert list(Draft202012Validator(schema).iter_errors(answer)) == []
    await web.delete(route)
    wanted = {"schema": {"properties": {"date": {}}}}
    [found] = (await web.post("/v1/sessions/s/fields", json=wanted)).json()["documents"]
    assert [field["value"] for field in found["fields"].values()] == ["2024-03-14"]


async def test_mistrals_annotation_has_the_values_and_their_doubts_beside_it(tmp_path):
    url = "data:application/pdf;base64," + base64.b64encode(INVOICE.pdf()).decode()
    wanted = {"name": "x", "schema": {"properties": {"first": {}, "second": {}}}, "strict": True}
    asked = {
        "document": {"type": "document_url", "document_url": url},
        "document_annotation_format": {"type": "json_schema", "json_schema": wanted},
        "document_annotation_prompt": "Be brief.",
    }
    async with (
        text_model(lambda text: {"first": text.split()[0], "second": "Zanzibar"}) as model,
        running(tmp_path, **model.settings) as app,
        gateway_to(app.client) as web,
    ):
        answer = (await web.post("/v1/ocr", json=asked)).json()
    values = json.loads(answer["document_annotation"])
    assert (values["first"] in answer["pages"][0]["markdown"], values["second"]) == (1, "Zanzibar")
    assert [field["doubtful"] for field in answer["document_fields"].values()] == [False, True]
    assert "Be brief." in model.requests[0]["messages"][0]["content"]


@pytest.mark.slow
async def test_the_app_shows_fields_points_to_their_print_corrects_them_and_saves_a_ledger(
    browser, web, app
):
    await read(app, "first", INVOICE.changed("1,488.00", "1,438.00"))
    await read(app, "second", PAPERS["nl-shop"])
    [found] = await collect(app.client.session("first").fields())
    async with visiting(browser, f"{str(web.base_url).rstrip('/')}/#/documents/first") as tab:
        total = tab.locator('.fields [data-field="total"]')
        await expect(total).to_have_class("unsure")
        await total.hover()
        await tab.wait_for_function("() => document.querySelector('figure img').complete")
        scan, mark = [await tab.locator(each).bounding_box() for each in ("figure", ".print")]
        left, top = found.fields["total"].box[:2]
        assert (mark["x"] - scan["x"]) / scan["width"] == pytest.approx(left, abs=0.005)
        assert (mark["y"] - scan["y"]) / scan["height"] == pytest.approx(top, abs=0.005)
        await total.click()
        await tab.locator("dialog input").fill("1488")
        await press(tab, "Save")
        await expect(total).to_have_text("1488.00")
        await tab.get_by_role("link", name="All documents").click()
        await tab.locator('.list li:has([href*="/first"]) input').check()
        async with tab.expect_download() as download:
            await press(tab, "Download the ledger", "Workbook")
        data = (await (await download.value).path()).read_bytes()
    sheet = openpyxl.load_workbook(io.BytesIO(data)).active
    assert [row[5] for row in sheet.values] == ["total", 1488]
