"""`pagestream mcp`, with the real MCP client."""

import asyncio
import base64
import io
import json
import os
import re
import sys
from contextlib import asynccontextmanager

import pymupdf
import pytest
from PIL import Image

from pagestream import AsyncClient, InputError
from pagestream.integrations.mcp import paging
from pagestream.integrations.mcp.folders import Folders
from tests.support import pages
from tests.support.processes import clean_environment

pytestmark = pytest.mark.xdist_group("integrations")


class Agent:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        [content] = result.content
        assert not result.is_error, content.text
        if content.type == "image":
            return Image.open(io.BytesIO(base64.b64decode(content.data)))
        return content.text

    async def refused(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return result.content[0].text


@asynccontextmanager
async def agent(server, *arguments):
    import mcp

    command = ["-m", "pagestream", "mcp", "--server", server.address, *map(str, arguments)]
    parameters = mcp.StdioServerParameters(
        command=sys.executable, args=command, env=clean_environment()
    )
    async with mcp.Client(mcp.stdio_client(parameters, errlog=sys.__stderr__)) as client:
        yield Agent(client)


@pytest.fixture
async def library(real):
    async with AsyncClient(real.address) as client:
        lease = pages.pdf(["The cover", "A lease of the boathouse"])
        assert len([page async for page in client.read(lease, "lease")]) == 2
        yield
        left = [info.id async for info in client.sessions()]
        await client.session("lease").delete()
        assert left == ["lease"]


@pytest.mark.slow
@pytest.mark.usefixtures("library")
async def test_an_agent_uses_each_tool_and_stays_in_its_folder(real, papers, tmp_path):
    (secret := tmp_path / "secret.pdf").write_bytes(pages.pdf(["The secret"]))
    (papers / "link.pdf").symlink_to(secret)
    (papers / "bad.pdf").write_text("no PDF")
    async with agent(real, papers) as call:
        tools = (await call.client.list_tools()).tools
        assert all(tool.annotations.read_only_hint for tool in tools)
        assert len(tools) == 6
        listed = (await call("list_files")).split()
        assert listed == [str(papers / name) for name in ("bad.pdf", "invoice.pdf", "letter.pdf")]

        second = await call("read", path="letter.pdf", pages="2")
        assert second.startswith("<!-- page 2 -->")
        assert "| Glass pane | 2 | 84.00 |" in second
        assert "north pier" not in second
        assert "- Parts to Order (page 2)" in await call("outline", path="letter.pdf")

        hits = [json.loads(await call("search", words=word)) for word in ("boathouse", "autumn")]
        found = [(hit["path"], hit["page"]) for hit in hits]
        assert found == [("library:lease", 2), (str(papers / "letter.pdf"), 2)]
        assert "--open-library" in await call.refused("read", path="library:lease")

        total = json.loads(await call("extract_fields", path="invoice.pdf"))["fields"]["total"]
        assert (total["value"], total["page"]) == (120, 1)
        assert (await call("view", path="letter.pdf", page=2)).height == 1568
        region = await call("view", path="invoice.pdf", region=total["box"])
        assert region.width > region.height
        assert region.convert("L").getextrema()[0] < 50

        for tool in ("read", "outline", "view", "extract_fields"):
            for path in ("link.pdf", "../secret.pdf", str(secret)):
                assert "outside the folders" in await call.refused(tool, path=path)
        assert "cannot read bad.pdf" in await call.refused("read", path="bad.pdf")
        assert "no page 9" in await call.refused("read", path="letter.pdf", pages=9)

        (papers / "invoice.pdf").write_bytes(pages.pdf(["It has been replaced"]))
        assert "replaced" in await call("read", path="invoice.pdf")


@pytest.mark.slow
@pytest.mark.usefixtures("library")
async def test_a_book_comes_in_parts_and_the_library_can_be_opened(real, papers):
    with pymupdf.open() as book:
        for first in range(0, 2400, 600):
            words = " ".join(f"word{number}" for number in range(first, first + 600))
            assert book.new_page().insert_textbox((60, 90, 540, 760), words + ".", fontsize=8) > 0
        book.save(papers / "book.pdf")
    async with agent(real, papers, "--open-library") as call:
        parts = [await call("read", path="book.pdf")]
        while more := re.search(r"offset=(\d+)", parts[-1]):
            parts.append(await call("read", path="book.pdf", offset=int(more[1])))
        assert 1 < len(parts) < 5
        assert max(map(len, parts)) < paging.MAX_CHARS + 100
        assert re.findall(r"word(\d+)", "".join(parts)) == list(map(str, range(2400)))
        text = await call("read", path="library:lease", pages="2")
        assert ("boathouse" in text, "cover" in text) == (True, False)
        assert (await call("view", path="library:lease", page=2)).width > 100


def test_only_what_really_lies_under_a_folder_is_found(tmp_path):
    root, outside = tmp_path / "papers", tmp_path / "papers-private"
    for folder in (root, outside):
        folder.mkdir()
        (folder / "a.pdf").touch()
    (root / "inner.pdf").symlink_to("a.pdf")
    (root / "out").symlink_to(outside)
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "pipe.pdf")
    (tmp_path / "alias").symlink_to(root)
    folders = Folders([tmp_path / "alias"])
    for name in ("a.pdf", "inner.pdf", str(tmp_path / "alias/a.pdf")):
        assert folders.file(name) == root / "a.pdf"
    for name in ("out/a.pdf", "out/absent.pdf", "../papers-private/a.pdf", str(outside / "a.pdf")):
        with pytest.raises(InputError, match="outside the folders"):
            folders.file(name)
    for name in ("loop/../out/a.pdf", "loop", "pipe.pdf", "absent.pdf", "a\0.pdf", ""):
        with pytest.raises(InputError):
            folders.file(name)
    with pytest.raises(InputError, match="outside the folders"):
        list(folders.documents("out"))
    assert [path.name for path in folders.documents()] == ["a.pdf", "inner.pdf"]
    with pytest.raises(InputError, match="no file may be read"):
        Folders([]).file(str(root / "a.pdf"))


async def test_an_answer_that_waits_too_long_gives_what_there_is(monkeypatch):
    monkeypatch.setattr(paging, "WAIT_SECONDS", 0)

    async def items():
        yield "first\n"
        await asyncio.Event().wait()

    answer = await paging.paged(items(), 0, "")
    assert answer == "first\n\n[The rest is still being read. Call again with offset=6.]"
