"""The searchable copy of a locked PDF is locked too."""

import asyncio
import subprocess

import pymupdf
import pytest

from pagestream import PagestreamError
from tests.support import pages
from tests.support.waiting import collect

PASSWORD = "s\u00e9same"


def locked(password=PASSWORD):
    return pages.pdf(["Salary"], encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw=password)


async def exported(session, **options):
    return b"".join(await collect(session.export("pdf", **options)))


async def test_it_opens_only_with_the_same_password(app, tmp_path, program):
    async with await app.client.open() as session:
        await session.push(pages.tiny(1))
        await session.push(locked(), password=PASSWORD)
        await session.finish()
        await collect(session.pages())
        (path := tmp_path / "copy.pdf").write_bytes(await exported(session))
        assert not pymupdf.open(stream=await exported(session, pages=range(1, 2))).needs_pass
    copy = pymupdf.open(path)
    assert copy.needs_pass
    assert not copy.authenticate("sesame")
    assert copy.authenticate(PASSWORD)
    assert "page 1 chain" in copy[0].get_text()
    assert not copy[1].get_pixmap().is_unicolor
    subprocess.run([program("qpdf"), f"--password={PASSWORD}", "--check", path], check=True)
    text = subprocess.check_output([program("pdftotext"), "-upw", PASSWORD, path, "-"], text=True)
    assert "page 1 chain" in text


async def test_an_export_that_follows_a_session_is_locked_by_a_file_that_comes_later(app):
    async with await app.client.open() as session:
        await session.push(pages.tiny(1))
        following = asyncio.create_task(exported(session, follow=True))
        await collect(session.pages(until=await session.flush()))
        await session.push(locked(), password=PASSWORD)
        await session.finish()
        assert pymupdf.open(stream=await following).needs_pass


async def test_one_password_does_not_open_what_another_guarded(app):
    async with await app.client.open() as session:
        for password in "one", "two":
            await session.push(locked(password), password=password)
        await session.finish()
        await collect(session.pages())
        with pytest.raises(PagestreamError, match="export from position 2 by itself"):
            await exported(session)
        assert pymupdf.open(stream=await exported(session, pages=range(2, 3))).authenticate("two")
