"""The searchable PDF of a form that was born digital is still that form."""

import pymupdf
import pytest

from tests.page.decode.test_forms import NOTES, add_field, filled_in
from tests.server.document.export.sessions import exported, looks, read
from tests.support.pdf_readers import texts

pytestmark = pytest.mark.slow


def values(data):
    return [widget.field_value for widget in pymupdf.open(stream=data)[0].widgets()]


async def test_a_form_keeps_its_fields_and_each_word_is_found_once(client, program):
    program("pdftotext")
    document = filled_in()
    add_field(document[0], (60, 400, 160, 418), NOTES.replace("warden", "bosun"))
    session = await read(client, sent := document.tobytes())
    assert "- [x] Water\n\n- [ ] Power\n\n- [x] Waste" in await session.markdown()
    data = await exported(session)
    assert (values(data), looks(data), texts(data)) == (values(sent), looks(sent), texts(sent))
    archived = pymupdf.open(stream=await exported(session, "pdfa"))[0].get_text()
    assert [archived.count(word) for word in ("Petrel", "Mooring", "Power")] == [1, 1, 1]


async def test_a_corrected_value_replaces_the_old_one(client):
    session = await read(client, filled_in().tobytes())
    await session.correct(1, "Petrel", "Fulmar")
    text = pymupdf.open(stream=await exported(session))[0].get_text()
    assert [text.count(word) for word in ("Petrel", "Fulmar", "Power")] == [0, 1, 1]
