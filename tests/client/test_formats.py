"""The table of export formats agrees with the protocol and with the server's writers."""

from typing import get_args

import pytest

from pagestream.formats import FORMATS, Format, format_of, needs_scans
from pagestream.v1 import service_pb2 as pb
from pagestream_server.document.export.writers import WRITERS


def test_every_format_of_the_protocol_has_one_row_and_a_writer():
    unnamed = [
        pb.EXPORT_FORMAT_UNSPECIFIED,
        pb.EXPORT_FORMAT_MARKDOWN_TAR,
        pb.EXPORT_FORMAT_PASSAGES,
    ]
    rows = [format.value for format in FORMATS.values()]
    assert sorted(rows + unnamed) == sorted(pb.ExportFormat.values()) == sorted(WRITERS)
    assert set(get_args(Format)) == set(FORMATS)


@pytest.mark.parametrize(
    ("suffix", "name"),
    [(".pdf", "pdf"), (".MD", "md"), (".htm", "html"), (".doc", None), ("", None)],
)
def test_a_suffix_selects_a_format(suffix, name):
    assert format_of(suffix) == name


def test_figures_need_the_scans_and_plain_markdown_does_not():
    assert needs_scans(pb.EXPORT_FORMAT_MARKDOWN_TAR)
    assert needs_scans(pb.EXPORT_FORMAT_PDFA)
    assert not needs_scans(pb.EXPORT_FORMAT_MARKDOWN)
