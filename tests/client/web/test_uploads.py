"""What an upload costs the gateway, and what it leaves behind."""

import asyncio
import tempfile
import tracemalloc

import pytest

from pagestream.cli.filing import Filing
from pagestream.cli.output.screen import Screen
from pagestream.names import Template
from tests.support import pages
from tests.support.waiting import collect

PARTS, PART_BYTES = 60, 1_000_000


async def form(disposition):
    for _ in range(PARTS):
        yield f"--edge\r\nContent-Disposition: form-data; {disposition}\r\n\r\n".encode()
        yield bytes(PART_BYTES)
        yield b"\r\n"
    yield b"--edge--\r\n"


@pytest.mark.parametrize(
    ("path", "disposition", "status"),
    [
        ("/v1/read", 'name="file"; filename="a.bin"', 415),
        ("/v1/files", 'name="file"; filename="a.bin"', 415),
        ("/v1/read", 'name="note"', 400),
    ],
)
async def test_a_form_of_many_parts_is_not_held_in_memory(web, path, disposition, status):
    headers = {"content-type": "multipart/form-data; boundary=edge"}
    tracemalloc.start()
    try:
        answer = await web.post(path, content=form(disposition), headers=headers)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert answer.status_code == status
    assert peak < PARTS * PART_BYTES / 4


async def test_an_upload_has_no_name_that_a_kill_could_leave(web, tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    file, seen = pages.tiny(1), []

    async def slowly():
        for start in range(0, len(file), 20):
            yield file[start : start + 20]
            await asyncio.sleep(0.05)
            seen.extend(folder.glob("pagestream-*"))
            seen.extend(folder.glob("tmp*"))

    await web.post("/v1/sessions", json={"id": "slow"})
    assert (await web.put("/v1/sessions/slow/inputs/1", content=slowly())).status_code == 200
    assert seen == []


async def test_a_deletion_drops_the_record_of_filed_documents(app, web, home):
    await collect(app.client.read(pages.tiny(1), "filed"))
    await Filing(home, "md", Template("{title}")).write(
        app.client.session("filed"), Screen(), False
    )
    assert list(home.glob("state/pagestream/filed/*"))
    assert (await web.delete("/v1/sessions/filed")).status_code == 204
    assert not list(home.glob("state/pagestream/filed/*"))
