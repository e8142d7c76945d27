import itertools

import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes bytes to a file whose name says nothing true."""
    numbers = itertools.count()

    def save(data):
        (path := tmp_path / f"input-{next(numbers)}.txt").write_bytes(data)
        return path

    return save
