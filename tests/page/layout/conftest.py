import pytest

from tests.page.layout.sheet import STYLES, Sheet


@pytest.fixture(params=STYLES)
def sheet(request):
    return Sheet(**STYLES[request.param])
