import sys
from pathlib import Path

from tests.support.processes import ROOT

DOCUMENTS = ROOT.parent / "shared/corpus/documents"


def existing(path):
    if not Path(path).is_file():
        sys.exit(f'{path} is absent; name another with ARGS="--document FILE"')
    return Path(path)
