"""Recognises a full disk in the errors of MuPDF, which give only the system's words."""

import errno
import os

_FULL = errno.ENOSPC, errno.EDQUOT


def system_error(error: Exception) -> OSError:
    """Convert MuPDF's error in writing a file, with the code of a full disk if it says so."""
    code = next((code for code in _FULL if os.strerror(code) in str(error)), errno.EIO)
    return OSError(code, os.strerror(code))
