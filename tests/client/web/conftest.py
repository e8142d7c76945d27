import pytest

from tests.support.gateways import gateway_to


@pytest.fixture
async def web(app):
    async with gateway_to(app.client, is_personal=True) as caller:
        yield caller
