"""Makes a full disk an OSError, which the PDF libraries do not do by themselves."""

import errno
import io
import os
from pathlib import Path
from typing import Any, BinaryIO, cast

from pikepdf import Pdf

_FULL = errno.ENOSPC, errno.EDQUOT


def system_error(error: Exception) -> OSError:
    """Convert MuPDF's error in writing a file, with the code of a full disk if it says so."""
    code = next((code for code in _FULL if os.strerror(code) in str(error)), errno.EIO)
    return OSError(code, os.strerror(code))


class _PatientFile(io.RawIOBase):
    """Writes to a file until that fails, and then keeps the error and takes the rest in silence."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.error: OSError | None = None

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        # pikepdf asks for this, but never seeks.
        return True

    def write(self, data: Any) -> int:
        try:
            if self.error is None:
                self._file.write(data)
        except OSError as error:
            self.error = error
        return len(data)


def save(pdf: Pdf, path: Path, **options: Any) -> None:
    """Save a PDF with pikepdf's options. If a write fails inside it, qpdf aborts the process."""
    with path.open("wb") as file:
        patient = _PatientFile(file)
        pdf.save(cast(BinaryIO, patient), **options)
        if patient.error:
            raise patient.error
