"""ExtractFields and CorrectField, through the SDK."""

import re
from datetime import date
from decimal import Decimal

import pymupdf
import pytest
from aiohttp import web

from pagestream import PagestreamError
from tests.fakes.text_model import text_model
from tests.support import einvoices, ollama
from tests.support.absent import absent
from tests.support.bills import PAPERS, paper
from tests.support.local_server import running
from tests.support.waiting import collect, eventually

SCHEMA = {
    "type": "object",
    "properties": {
        "tenant": {"type": "string", "description": "The tenant's name"},
        "rent": {"type": "number", "description": "The monthly rent"},
    },
}
FILLER = "The parties shall keep the stairs and the yard clean, and free of all their things.\n"
LEASE = paper(f"Tenant: Inga Larsen\n{FILLER * 14}---\n{FILLER * 14}Rent: 950 a month")


async def read(app, *files, **options):
    await collect(app.client.read(files, "s", text_layer="auto", **options))
    return app.client.session("s")


async def test_each_document_has_typed_fields_that_cite_its_pages(app):
    session = await read(app, PAPERS["fr-invoice"].pdf(), PAPERS["en-two-pages"].pdf())
    french, english = await collect(session.fields("file"))
    assert (french.kind, french.values()["date"]) == ("invoice", date(2024, 6, 4))
    assert french.values()["items"][0]["amount"] == Decimal("1050.00")
    total = english.fields["total"]
    assert (total.value, total.text, total.page) == (Decimal("559.90"), "559.90", 3)
    assert [(run.numbers, run.in_file) for run in english.files] == [(range(2, 4), range(1, 3))]
    with pymupdf.open(stream=PAPERS["en-two-pages"].pdf()) as pdf:
        box = pymupdf.Rect(total.box) * pymupdf.Matrix(*pdf[1].rect[2:])
        assert pdf[1].get_textbox(box).split() == ["559.90"]


async def test_a_correction_is_stored_survives_a_new_reading_and_can_be_withdrawn(app):
    session = await read(app, PAPERS["en-two-pages"].changed("559.90", "659.90").pdf())

    async def total():
        [found] = await collect(session.fields())
        field = found.fields["total"]
        return field.value, field.source, field.doubtful, all(c.passed for c in found.checks)

    assert await total() == (Decimal("659.90"), "page", True, False)
    await session.correct_field(1, "total", "1,00")
    await session.correct_field(2, "total", "$559.90")
    await session.replace(1, PAPERS["en-two-pages"].pdf(), pages=1)
    assert await total() == (Decimal("559.90"), "correction", False, True)
    for page in 1, 2:
        await session.correct_field(page, "total", None)
    assert await total() == (Decimal("659.90"), "page", True, False)


async def test_a_deleted_session_keeps_no_correction(app):
    session = await read(app, PAPERS["en-invoice"].pdf())
    await session.correct_field(1, "vendor", "Secret Ltd")
    key = await app.server.database.read(lambda tx: tx.session_by_id("default", "s").key)
    await session.delete()
    record = await app.server.database.read(lambda tx: tx.session(key))
    assert record is None or record.fields == {}


@pytest.mark.parametrize(
    ("page", "name", "value", "cause"),
    [
        (1, "totl", "1", "no field that can be corrected"),
        (1, "total", "1.234", "could be two amounts"),
        (1, "total", "lots", "is no amount"),
        (1, "date", "03/04/2024", "could be two days"),
        (1, "currency", "$", "names no one currency"),
        (1, "vendor", "x" * 300, "up to 256"),
        (2, "total", "1", "has no page 2"),
    ],
    ids=lambda value: str(value)[:12],
)
async def test_a_correction_that_makes_no_sense_is_refused(app, page, name, value, cause):
    session = await app.client.open()
    await session.skip("lost")
    with pytest.raises(PagestreamError, match=cause):
        await session.correct_field(page, name, value)


async def test_an_e_invoice_is_read_from_a_locked_pdf(app):
    lock = {"encryption": pymupdf.PDF_ENCRYPT_AES_256, "user_pw": "key", "owner_pw": "other"}
    session = await read(app, einvoices.with_attachment(**lock), password="key")
    [found] = await collect(session.fields())
    assert (found.fields["total"].source, found.notes) == ("e-invoice", [])


async def test_an_e_invoice_that_cannot_be_had_is_noted(app):
    huge = einvoices.with_attachment(einvoices.CII + b" " * (9 << 20))
    [found] = await collect((await read(app, huge)).fields())
    assert (found.fields["total"].source, "over 8 MiB" in found.notes[0]) == ("page", True)
    await collect(app.client.read(huge, "dropped", text_layer="auto", drop_inputs=True))
    await eventually(lambda: len(app.blobs("inputs")) == 1)
    [found] = await collect(app.client.session("dropped").fields())
    assert "no longer kept" in found.notes[0]


async def test_without_a_text_model_a_schema_can_only_choose_built_in_fields(app):
    with pytest.raises(PagestreamError, match="PAGESTREAM_TEXT_MODEL_URL"):
        await collect((await app.client.open()).fields(schema=SCHEMA))
    session = await read(app, PAPERS["en-invoice"].pdf())
    [found] = await collect(session.fields(schema={"properties": {"number": {}}}))
    assert found.values() == {"number": "HJ-20417"}


def as_printed(text):
    name, rent = re.search(r"Tenant: (\w+ \w+)", text), re.search(r"Rent: (\d+)", text)
    return {"tenant": name[1] if name else "John Doe", "rent": rent and int(rent[1])}


async def lease_fields(folder, **settings):
    async with running(folder, **settings) as app:
        [found] = await collect((await read(app, LEASE.pdf())).fields(schema=SCHEMA))
    return found


async def test_a_document_longer_than_the_context_is_asked_in_parts(tmp_path, monkeypatch):
    monkeypatch.setenv("PAGESTREAM_TEXT_MODEL_KEY", "key")
    async with text_model(as_printed) as model:
        found = await lease_fields(tmp_path, text_model_context=768, **model.settings)
    assert [(f.value, f.page, f.doubtful) for f in found.fields.values()] == [
        ("Inga Larsen", 1, False),
        (950, 2, False),
    ]
    assert len(model.requests) > 1
    assert model.requests[0]["response_format"]["json_schema"]["schema"]["required"]
    assert model.headers[0]["Authorization"] == "Bearer key"


async def test_a_part_that_the_server_finds_too_long_is_halved(tmp_path):
    def answer(text):
        refusal = web.Response(status=400, text="exceeds the available context size")
        return refusal if len(text) > 1000 else as_printed(text)

    async with text_model(answer) as model:
        found = await lease_fields(tmp_path, **model.settings)
    assert (found.values(), found.checks) == ({"tenant": "Inga Larsen", "rent": 950}, [])


async def test_an_answer_that_is_no_json_fails_a_check(tmp_path):
    async with text_model(lambda _: "Certainly! The tenant is") as model:
        found = await lease_fields(tmp_path, **model.settings)
    assert found.values() == {"tenant": None, "rent": None}
    assert [(check.name, check.passed) for check in found.checks] == [("model", False)]


async def test_a_refusal_is_an_error_without_the_key(tmp_path, monkeypatch):
    monkeypatch.setenv("PAGESTREAM_TEXT_MODEL_KEY", "sesame")
    async with text_model(lambda _: web.Response(status=404, text="no model for sesame")) as model:
        with pytest.raises(PagestreamError, match=r"404 \(no model for \.\.\.\)") as caught:
            await lease_fields(tmp_path, **model.settings)
    assert caught.value.reason == "TEXT_MODEL_FAILED"


@pytest.mark.slow
async def test_a_real_models_values_are_cited_or_doubtful(tmp_path):
    """The model is too small to be always right, and its answers may differ between CPUs."""
    if not ollama.PROGRAM:
        absent("ollama not found; .ci/run shows how to install it")
    short = paper("Lease\nTenant: Inga Larsen\nMonthly rent: 950")
    with ollama.serving_text(tmp_path, 768) as url:
        settings = {"text_model_url": url, "text_model": "text", "text_model_context": 768}
        async with running(tmp_path / "data", **settings) as app:
            session = await read(app, short.pdf(), LEASE.pdf())
            documents = await collect(session.fields("file", schema=SCHEMA))
    cited = 0
    for found, text in zip(documents, (short.text, LEASE.text), strict=True):
        assert list(found.fields) == ["tenant", "rent"]
        for field in found.fields.values():
            if field.page:
                cited += 1
                assert field.text in " ".join(text.split())
            elif field.value is not None:
                assert (field.doubtful, field.box) == (True, None)
    assert cited
