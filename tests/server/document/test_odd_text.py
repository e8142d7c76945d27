"""No text that a page has can stall its session."""

import pytest

from pagestream.v1 import document_pb2 as pb
from pagestream_engine.protocol import PageText
from pagestream_server.document import page as pages
from pagestream_server.document.export import markdown


@pytest.mark.parametrize("text", ["\u0131", "\u0130", "v\u0131"])
def test_a_turkish_i_in_a_margin_is_no_page_number(text):
    box = pb.Box(left=0.5, top=0.95, right=0.52, bottom=0.97)
    assert markdown.render([pb.Block(label="footer", text=text, box=box)]) == text


def test_an_error_in_making_a_result_fails_that_page(monkeypatch, caplog):
    monkeypatch.setattr(markdown, "render", lambda blocks: 1 / 0)
    pages.fill(page := pb.Page(number=3), PageText(0, "Some words.", False, 0), "markdown")
    assert (page.status, page.reason) == (pb.PAGE_STATUS_FAILED, "unreadable")
    assert page.raw == "Some words."
    assert "page 3" in caplog.text
