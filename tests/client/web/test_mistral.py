"""/v1/ocr and /v1/files, as Mistral's own client and LiteLLM call them."""

import asyncio
import base64
import io
import json
import subprocess
from pathlib import Path

import pymupdf
import pytest
from PIL import Image

from tests.fakes.model_server import ModelServer
from tests.support import pages, paper
from tests.support.accuracy import edit_distance
from tests.support.engines import in_front_of, tesseract
from tests.support.gateways import gateway_to, tool
from tests.support.local_server import running
from tests.support.processes import ROOT, clean_environment
from tests.support.waiting import collect

PAGE = (
    "<PAGE><BLOCK>header[100, 10, 900, 40]<FORK>Annual *report*\n"
    "<BLOCK>text[100, 100, 900, 200]<FORK>| not a table\n"
    "<BLOCK>image[100, 250, 600, 500]<FORK>\n"
    "<BLOCK>table[100, 550, 900, 800]<FORK>"
    "<table><tr><td>a</td><td>&lt;b&gt;</td></tr><tr><td>1</td><td>2</td></tr></table>\n"
    "<BLOCK>page_number[480, 960, 520, 990]<FORK>7"
)


def data_url(file):
    return f"data:application/pdf;base64,{base64.b64encode(file).decode()}"


async def ocr(web, file, **fields):
    return await web.post("/v1/ocr", json={"document": {"document_url": data_url(file)}, **fields})


@pytest.mark.slow
async def test_the_official_client_and_litellm_read_a_pdf_and_an_image(tmp_path):
    letter = ROOT / "samples/letter.pdf"
    paper.image_of(pymupdf.open(letter)[0], 200).save(image := tmp_path / "a.png", dpi=(200, 200))
    async with running(tmp_path / "data", tesseract()) as app, gateway_to(app.client) as web:
        line = [tool("clients/bin/python"), Path(__file__).with_name("tools") / "clients.py"]
        variables = clean_environment(LITELLM_LOCAL_MODEL_COST_MAP="True", NO_PROXY="127.0.0.1")
        how = {"capture_output": True, "text": True, "env": variables}
        done = await asyncio.to_thread(
            subprocess.run, [*line, str(web.base_url), letter, image], **how
        )
        assert done.returncode == 0, done.stderr
        assert await collect(app.client.sessions()) == []
    truth, answers = letter.with_suffix(".txt").read_text().split("\f"), json.loads(done.stdout)
    assert answers.pop("file") == ["letter.pdf", letter.stat().st_size, True]
    assert answers.pop("errors") == [404, 422]
    assert [len(read) for read in answers.values()] == [2, 1, 2, 1, 2, 1]
    for name, read in answers.items():
        for page in read:
            assert edit_distance(page["markdown"], truth[page["index"]]) < 0.05, name
    assert answers["mistral image"][0]["dimensions"]["dpi"] == 200


@pytest.mark.parametrize(
    ("asked", "given"), [([3, 1], [1, 3]), ("0, 2-3", [0, 2, 3]), ([4], 0), ([1, 9], 0)]
)
async def test_pages_count_from_0_in_a_data_url_and_in_a_file(web, asked, given):
    file = pages.tiff([10, 11, 12, 13])
    id = (await web.post("/v1/files", files={"file": file})).json()["id"]
    stored = await web.post("/v1/ocr", json={"document": {"file_id": id}, "pages": asked})
    for answer in await ocr(web, file, pages=asked), stored:
        if given:
            found = [(page["index"], page["markdown"][:7]) for page in answer.json()["pages"]]
            assert found == [(index, f"page {10 + index}") for index in given]
        else:
            assert answer.status_code in (400, 422)


async def test_a_flagged_page_says_so_where_every_client_shows_it(web):
    [page] = (await ocr(web, pages.tiny(1, pages.LOOPING))).json()["pages"]
    assert page["status"] == "looped"
    assert page["markdown"].endswith("<!-- page 1 may be incomplete or wrong: loop -->")


async def test_figures_tables_and_margins_come_apart_on_request(tmp_path):
    file = pages.printed(1, (1000, 1000))
    async with (
        ModelServer(lambda _: PAGE, "Unlimited-OCR-2") as model,
        in_front_of(model, tmp_path) as app,
        gateway_to(app.client) as web,
    ):
        asked = {"extract_header": True, "extract_footer": True, "table_format": "html"}
        [page] = (await ocr(web, file, include_image_base64=True, **asked)).json()["pages"]
        [plain] = (await ocr(web, file, image_min_size=400)).json()["pages"]
    [image], [table] = page["images"], page["tables"]
    links = f"![{image['id']}]({image['id']})\n\n[tbl-0.html](tbl-0.html)"
    assert page["markdown"].startswith(f"\\| not a table\n\n{links}")
    assert (page["header"], page["footer"]) == ("Annual *report*", "7")
    assert "report" not in page["markdown"]
    assert "<th>&lt;b&gt;</th>" in table["content"]
    figure = Image.open(io.BytesIO(base64.b64decode(image["image_base64"].partition(",")[2])))
    assert figure.width == pytest.approx(image["bottom_right_x"] - image["top_left_x"], abs=2)
    assert [block["type"] for block in page["blocks"]] == [
        "header",
        "text",
        "image",
        "table",
        "footer",
    ]
    assert (plain["images"], plain["tables"], plain["header"]) == ([], [], None)
    assert "| 1 | 2 |" in plain["markdown"]
    assert "report" in plain["markdown"]


@pytest.mark.parametrize(
    "change",
    [lambda url: url[:40] + "\r\n" + url[40:], lambda url: url.rstrip("=").replace("+", "%2B")],
)
async def test_a_data_url_as_tools_write_it(web, change):
    answer = await web.post(
        "/v1/ocr", json={"document": {"image_url": change(data_url(pages.tiny(1)))}}
    )
    assert answer.json()["pages"][0]["markdown"].startswith("page 1")


async def test_a_session_that_is_no_file_cannot_be_deleted_as_one(web, app):
    await app.client.open("mine")
    assert (await web.delete("/v1/files/mine")).status_code == 404
    assert (await web.post("/v1/files", files={"file": b"junk"})).status_code == 415
    assert [info.id async for info in app.client.sessions()] == ["mine"]
