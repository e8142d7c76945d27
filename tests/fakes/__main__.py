"""python -m tests.fakes [server flags]: the real server on the fake engine."""

import sys

if __name__ == "__main__":
    from pagestream_server.command import command

    defaults = {"engine": ["local"], "second_reader": False}
    command(obj=[sys.executable, "-m", "tests.fakes.worker"], default_map=defaults)
