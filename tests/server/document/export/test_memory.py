"""A file that is built in memory is freed at once, since the server seldom collects cycles."""

import gc

import pytest

from pagestream_server.document.export import spreadsheets
from pagestream_server.document.export.docx import writer
from tests.server.document.export.documents import Scans, block, page, table
from tests.support.waiting import eventually


def count_objects(module):
    return sum(str(type(one).__module__).startswith(module) for one in gc.get_objects())


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize(
    ("module", "write"), [("docx.oxml", writer.write), ("xlsxwriter", spreadsheets.write_xlsx)]
)
async def test_an_export_leaves_nothing_for_the_collector(module, write):
    sheet = page(block("1. Tides", label="list"), table([["Port", "Height"], ["Dover", "6.7"]]))
    before = count_objects(module)
    assert await Scans([(sheet, None)]).exported(write)
    # The thread that saved the file lets go of it a moment later.
    await eventually(lambda: count_objects(module) == before, 5)
