"""DOCX, as LibreOffice reads it."""

import io
import subprocess
import zipfile

import docx
import pytest
from lxml import html
from PIL import Image

from pagestream.v1 import document_pb2 as pb
from pagestream_page.results import Picture
from pagestream_server.document.export.docx.writer import write
from tests.server.document.export.documents import Scans, block, page, table
from tests.support.pages import encode

MARKUP = "</w:t></w:r><w:fldSimple w:instr='DATE'/> <b>&amp;</b>"
ITEMS = [("3. Third", 1), ("a) Inner", 2), ("b) Next", 2), ("4. Fourth", 1), ("• Bullet", 1)]
TOP, FOOT = (0.1, 0.1, 0.9, 0.25), (0.1, 0.6, 0.9, 0.88)


def report():
    picture = Picture(encode(Image.new("L", (850, 1100), 90)), 850, 1100, 100)
    pages = [
        page(
            block("Report", label="title", level=1),
            block(MARKUP + "\x0b."),
            *(block(text, label="list", level=level) for text, level in ITEMS),
            block("", (0.25, 0.4, 0.75, 0.5), "image"),
            block("The keeper climbed the stairs and trim-", FOOT),
            width=850,
            height=1100,
        ),
        page(
            block("med the wick.", TOP),
            block("Parts", label="title", level=2),
            table(
                [["Part", "Cost", "Tax"], [("Lamp", 2, 1), "5.00", "1.00"], [("<td>", 1, 2)]], FOOT
            ),
        ),
        page(table([["Part", "Cost", "Tax"], ["Pane", "8.00", "2.00"]], TOP)),
        page(status=pb.PAGE_STATUS_FAILED, reason="unreadable"),
    ]
    return Scans([(one, picture) for one in pages])


@pytest.mark.slow
async def test_libreoffice_finds_headings_lists_tables_and_pictures(program, tmp_path):
    (tmp_path / "a.docx").write_bytes(await report().exported(write))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    for kind in ("html:HTML (StarWriter)", "txt:Text (encoded):UTF8"):
        command = [program("soffice"), profile, "--headless", "--convert-to", kind, "a.docx"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    root = html.parse(tmp_path / "a.html").getroot()

    def texts(path):
        return [" ".join(element.text_content().split()) for element in root.xpath(path)]

    assert (texts("//h1"), texts("//h2")) == (["Report"], ["Parts"])
    assert texts("//table//td") == [
        *("Part", "Cost", "Tax", "Lamp", "5.00", "1.00", "<td>", "Pane", "8.00", "2.00")
    ]
    assert (texts("//td[@rowspan=2]"), texts("//td[@colspan=2]")) == (["Lamp"], ["<td>"])
    assert len(root.xpath("//table")) == len(root.xpath("//img")) == 1
    assert texts("//ol//ol/li") == ["Inner", "Next"]
    lines = [line.strip() for line in (tmp_path / "a.txt").read_text("utf-8-sig").splitlines()]
    assert lines[1:7] == [f"{MARKUP}\ufffd.", *(text for text, _ in ITEMS)]
    assert "The keeper climbed the stairs and trimmed the wick." in lines
    assert "[page 4 is missing: unreadable]" in lines


async def test_a_picture_has_its_printed_size_and_the_file_has_no_date():
    data = await report().exported(write)
    [picture] = docx.Document(io.BytesIO(data)).inline_shapes
    assert (picture.width.inches, picture.height.inches) == pytest.approx((4.25, 1.1))
    assert {one.date_time[0] for one in zipfile.ZipFile(io.BytesIO(data)).infolist()} == {1980}
    assert data == await report().exported(write)


async def test_a_table_that_is_too_wide_for_word_keeps_its_text():
    cells = [f"c{n}" for n in range(70)]
    data = await Scans([(page(table([cells, cells])), None)]).exported(write)
    note, *rows = (paragraph.text for paragraph in docx.Document(io.BytesIO(data)).paragraphs)
    assert "too many columns" in note
    assert rows == ["\t".join(cells)] * 2
