import pytest

from tests.support.engines import tesseract
from tests.support.gateways import gateway_to
from tests.support.local_server import running
from tests.support.waiting import collect


@pytest.fixture
async def web(app):
    async with gateway_to(app.client, is_personal=True) as caller:
        yield caller


@pytest.fixture(scope="package")
async def _real(tmp_path_factory):
    async with (
        running(tmp_path_factory.mktemp("real"), tesseract()) as app,
        gateway_to(app.client, is_personal=True) as web,
    ):
        app.url = str(web.base_url).rstrip("/")
        yield app


@pytest.fixture
async def real(_real):
    """An empty server that reads with Tesseract's models, and the `url` of its gateway."""
    yield _real
    for info in await collect(_real.client.sessions()):
        await _real.client.session(info.id).delete()
