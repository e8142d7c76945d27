"""Tells one set of weights from another, without reading gigabytes."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def revision_of(files: Iterable[Path]) -> str:
    """Digest the files' names and sizes, and samples of their bytes.

    Copies on two servers agree, and training changes a model's weights all through its file.
    """
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, files)):
        size = path.stat().st_size
        digest.update(f"{path.name} {size}".encode())
        with path.open("rb") as file:
            for start in range(0, size, max(size // 256, 4096)):
                file.seek(start)
                digest.update(file.read(4096))
    return digest.hexdigest()[:16]
