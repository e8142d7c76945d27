"""Takes pages from a SANE scanner, through `scanimage`. See docs/scanning.md."""

from pagestream.scanner.choices import ScannerChoice, scanner_choices
from pagestream.scanner.device import Scanner
from pagestream.scanner.scan import Pause, Scan, unattended
from pagestream.scanner.settings import ScannerError
from pagestream.scanner.stack import Sides

__all__ = [
    "Pause",
    "Scan",
    "Scanner",
    "ScannerChoice",
    "ScannerError",
    "Sides",
    "scanner_choices",
    "unattended",
]
