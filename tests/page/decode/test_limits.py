import asyncio
import contextlib
import signal
import struct
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import psutil
import pymupdf
import pytest

from pagestream import AsyncClient, InputError
from pagestream_page.decode.pdf import pages as pdf
from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_page.options import RenderOptions
from pagestream_server.fair_queue import Requester
from pagestream_server.workers.jobs import Jobs
from pagestream_server.workers.pool import Pool
from pagestream_server.workers.process import Worker
from tests.fakes.engine import identities
from tests.page.sheets import count, prepare
from tests.support import pages
from tests.support.limits import LIMITS
from tests.support.processes import FAKE, ServerProcess
from tests.support.waiting import collect, eventually

MEMORY_CAP = 2_000_000_000


def huge_png():
    body = b"IHDR" + struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0)
    small = pages.tiny(1)
    return small[:12] + body + struct.pack(">I", zlib.crc32(body)) + small[33:]


@contextlib.contextmanager
def capped_server(folder):
    """Its processes, and those that they start, cannot map more than the cap."""
    with ServerProcess(FAKE, folder) as server:
        for process in server.family():
            process.rlimit(psutil.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        yield server


@pytest.mark.slow
async def test_a_png_that_declares_a_huge_size_is_refused_and_the_session_goes_on(tmp_path):
    with capped_server(tmp_path) as server:
        async with AsyncClient(server.address) as client:
            session = await client.open()
            await session.push(pages.tiny(1))
            with pytest.raises(InputError, match="50000 x 50000 pixels, over the limit"):
                await session.push(huge_png())
            await session.push(pages.tiny(2))
            await session.push(pages.printed(1))
            await session.finish()
            assert identities(await collect(session.pages())) == [1, 2, 700 - pages.BASE]
        assert server.resident_bytes() < MEMORY_CAP


def test_only_the_page_that_is_over_the_limit_is_refused(saved):
    path, limits = saved(pages.tiff([1, 900, 2])), replace(LIMITS, page_pixels=2000)
    assert count(path, limits=limits) == 3
    with pytest.raises(UnreadableError, match="932 x 32 pixels, over the limit of 2,000"):
        prepare(path, 1, limits=limits)
    assert [prepare(path, n, limits=limits).page.width - pages.BASE for n in (0, 2)] == [1, 2]


@pytest.mark.parametrize("where", ["image", "mask", "inline"])
def test_an_image_in_a_pdf_is_measured_before_it_is_decoded(saved, where):
    document = pymupdf.open(stream=pages.pdf(["a", "b"]))
    page = document[0]
    image = page.insert_image(page.rect, stream=pages.tiny(1), mask=pages.tiny(1))
    if where == "inline":
        data = zlib.compress(bytes(2000 * 2000)).hex().encode()
        header = b"BI /W 2000 /H 2000 /BPC 8 /CS /G /F [/AHx /Fl] ID "
        document.update_stream(page.get_contents()[0], header + data + b"> EI")
    else:
        xref = image if where == "image" else page.get_images()[0][1]
        for side in "Width", "Height":
            document.xref_set_key(xref, side, "50000")
    path, limits = saved(document.tobytes()), replace(LIMITS, page_pixels=1_000_000)
    with pytest.raises(UnreadableError, match="an image on the page is") as caught:
        prepare(path, limits=limits)
    assert caught.value.reason == "INPUT_TOO_LARGE"
    assert prepare(path, 1, limits=limits).image


def test_a_long_file_is_opened_once(saved, monkeypatch):
    opened, real = [], pdf.PdfFile
    monkeypatch.setattr(pdf, "PdfFile", lambda *given: opened.append(given) or real(*given))
    path = saved(pages.pdf("abc"))
    assert all(prepare(path, index).image for index in range(3))
    assert len(opened) == 1
    path.write_bytes(pages.pdf(["", ""]))
    assert prepare(path).page.blank


def endless_second_page():
    """Each form draws the one before it twice."""
    document = pymupdf.open(stream=pages.pdf("abc"))
    inner = None
    for _ in range(40):
        form = document.get_new_xref()
        resources = f"/Resources<</XObject<</F {inner} 0 R>>>>" if inner else ""
        document.update_object(form, f"<</Subtype/Form/BBox[0 0 9 9]{resources}>>")
        document.update_stream(form, b"/F Do /F Do" if inner else b"q Q")
        inner = form
    page = document[1]
    document.xref_set_key(page.xref, "Resources", f"<</XObject<</F {inner} 0 R>>>>")
    document.update_stream(page.get_contents()[0], b"/F Do")
    return document.tobytes()


def holders(path):
    """This test's render processes that have the file open, under its name or deleted."""
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error, OSError):
            links = (link.readlink() for link in Path(f"/proc/{child.pid}/fd").iterdir())
            if any(str(link).startswith(str(path.resolve())) for link in links):
                found.append(child)
    return found


async def crash_whatever_reads(path):
    while True:
        await asyncio.sleep(0.3)
        for process in holders(path):
            process.kill()


@pytest.mark.parametrize(("fault", "reason"), [("hang", "too_large"), ("crash", "unreadable")])
@pytest.mark.slow
async def test_a_renderer_that_fails_costs_one_page(app, monkeypatch, fault, reason):
    jobs, one_at_a_time = app.server.jobs, asyncio.Lock()
    render, limits = jobs.render, jobs._limits

    async def strict_on_the_second_page(who, file, index, *rest):
        async with one_at_a_time, contextlib.AsyncExitStack() as stack:
            hurry = index == 1 and fault == "hang"
            jobs._limits = replace(limits, render_seconds=0.5) if hurry else limits
            if index == 1 and fault == "crash":
                stack.callback(asyncio.create_task(crash_whatever_reads(file.path)).cancel)
            return await render(who, file, index, *rest)

    monkeypatch.setattr(jobs, "render", strict_on_the_second_page)
    session = await app.client.open()
    await session.push(endless_second_page())
    await session.finish()
    results = [(page.status, page.reason) for page in await collect(session.pages())]
    assert results == [("ok", ""), ("failed", reason), ("ok", "")]


async def test_a_worker_lets_go_of_a_deleted_file_and_may_be_killed_while_idle(saved, tmp_path):
    with contextlib.closing(Worker()) as renderer:
        jobs = Jobs(Pool([renderer]), LIMITS, "off")
        path = saved(pages.tiff([1, 2]))
        await jobs.render(Requester("a"), InputFile(path), 0, tmp_path / "page", RenderOptions())
        (process,) = holders(path)
        path.unlink()
        await eventually(lambda: not holders(path))
        process.kill()
        assert await jobs.count_pages("a", InputFile(saved(pages.tiny(1)))) == 1


def test_a_job_that_no_server_is_left_to_stop_ends_its_own_process():
    job = "Job('builtins:sum', [range(10**15)], 0)"
    code = f"from pagestream_server.workers.main import Job, run; run({job}, None, None)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == -signal.SIGALRM
