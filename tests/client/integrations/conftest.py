import pymupdf
import pytest

from tests.support.processes import ROOT, ServerProcess

INVOICE = """Harbour Supplies Ltd
Invoice No: INV-2041
Invoice date: 14 March 2024

Subtotal $100.00
Tax $20.00
Total $120.00"""


@pytest.fixture(scope="package")
def real(tmp_path_factory):
    """A server that reads with Tesseract's models."""
    with ServerProcess(("pagestream_server",), tmp_path_factory.mktemp("real")) as server:
        yield server


@pytest.fixture
def papers(tmp_path):
    """A folder with a scanned letter of two pages, and an invoice that was born digital."""
    (folder := tmp_path / "papers").mkdir()
    (folder / "letter.pdf").write_bytes((ROOT / "samples/letter.pdf").read_bytes())
    with pymupdf.open() as invoice:
        invoice.new_page().insert_text((72, 90), INVOICE, lineheight=2)
        invoice.save(folder / "invoice.pdf")
    return folder
