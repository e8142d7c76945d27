"""make bench B=NAME. Each benchmark ends with a line of JSON, and exits 1 if it misses its mark."""

import argparse
import asyncio
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

NAMES = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[a-z]*.py")
    if "\nasync def run(" in path.read_text()
)


def main():
    parser = argparse.ArgumentParser(prog="make bench B=")
    parser.add_argument("name", choices=NAMES)
    chosen, rest = parser.parse_known_args()
    module = importlib.import_module(f"tests.bench.{chosen.name}")
    parser = argparse.ArgumentParser(prog=chosen.name, description=module.__doc__)
    for flag, default in getattr(module, "FLAGS", {}).items():
        parser.add_argument(f"--{flag}", default=default, type=type(default))
    flags = vars(parser.parse_args(rest))
    os.environ["PAGESTREAM_CACHE"] = "false"
    with tempfile.TemporaryDirectory(prefix="pagestream-bench-") as folder:
        figures = asyncio.run(module.run(Path(folder), **flags))
    print(json.dumps(figures))
    sys.exit(0 if figures["passed"] else 1)


if __name__ == "__main__":
    main()
