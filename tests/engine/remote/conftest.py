import pytest

from pagestream_server.scheduler import window_request


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(window_request, "_FIRST_PAUSE", 0.002)
    monkeypatch.setattr(window_request, "_LONGEST_PAUSE", 0.005)
