"""The parser, called as paperless-ngx's consumer calls it. That program is not on PyPI."""

import pkgutil
import sys
import tomllib
import types

import pikepdf
import pymupdf
import pytest
from PIL import Image

from pagestream import Client
from tests.support.processes import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("integrations")]
PDF = "application/pdf"


class ParseError(Exception):
    """The one name that the parser imports from paperless-ngx."""


@pytest.fixture
def parser(real, monkeypatch):
    monkeypatch.setenv("PAGESTREAM_SERVER", real.address)
    monkeypatch.setitem(sys.modules, "documents", types.ModuleType("documents"))
    monkeypatch.setitem(
        sys.modules, "documents.parsers", types.SimpleNamespace(ParseError=ParseError)
    )
    entry_points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    yield pkgutil.resolve_name(entry_points["paperless_ngx.parsers"]["pagestream"])
    with Client(real.address) as client:
        assert not list(client.sessions())


def test_a_scan_gives_text_an_archive_and_a_thumbnail(parser, papers):
    path = papers / "letter.pdf"
    assert all(isinstance(getattr(parser, n), str) for n in ("name", "version", "author", "url"))
    assert parser.supported_mime_types()[PDF] == ".pdf"
    assert parser.score(PDF, path.name, path) > 10
    with parser() as one:
        one.configure(None)
        one.parse(path, PDF, produce_archive=True)
        assert "Glass pane\t2\t84.00" in one.get_text()
        assert (one.get_date(), one.get_page_count(path, PDF)) == (None, 2)
        with Image.open(one.get_thumbnail(path, PDF)) as thumbnail:
            assert (thumbnail.format, thumbnail.height) == ("WEBP", 700)
        archive = one.get_archive_path()
        assert "seaward" in pymupdf.open(archive)[0].get_text()
        metadata = {(e["prefix"], e["key"]): e["value"] for e in one.extract_metadata(archive, PDF)}
        assert metadata["pdfaid", "part"] == "2"
    assert not archive.parent.exists()


def test_a_thumbnail_needs_no_parse_and_an_archive_can_be_declined(parser, papers):
    with parser() as one:
        assert one.get_thumbnail(papers / "invoice.pdf", PDF).stat().st_size
        one.parse(papers / "invoice.pdf", PDF, produce_archive=False)
        assert one.get_archive_path() is None


def test_a_damaged_file_is_an_error_and_a_locked_one_is_left_to_another_parser(parser, papers):
    with pikepdf.open(papers / "invoice.pdf") as pdf:
        pdf.save(papers / "locked.pdf", encryption=pikepdf.Encryption(user="a", owner="b"))
    assert parser.score(PDF, "locked.pdf", papers / "locked.pdf") is None
    (damaged := papers / "damaged.pdf").write_text("%PDF-1.4 and no more")
    with parser() as one:
        with pytest.raises(ParseError, match=r"cannot read damaged\.pdf"):
            one.parse(damaged, PDF)
        assert (one.get_page_count(damaged, PDF), one.extract_metadata(damaged, PDF)) == (None, [])
