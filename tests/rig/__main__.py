"""python -m tests.rig v2|v1 [server flags]"""

import os
import sys
import tempfile

from pagestream_server.command import command
from tests.rig import checkpoint
from tests.rig.environment import rig_environment
from tests.support.orientation import ORIENTATION_MODEL


def main():
    variant, *flags = sys.argv[1:] or [""]
    if variant not in checkpoint.VARIANTS:
        print(
            f"usage: python -m tests.rig {'|'.join(checkpoint.VARIANTS)} [flags]", file=sys.stderr
        )
        sys.exit(2)
    os.environ.update(rig_environment(variant))
    # Unless it is given a folder, the rig leaves nothing behind.
    with tempfile.TemporaryDirectory(prefix="pagestream-rig-") as data:
        defaults = {
            "model": str(checkpoint.ensure(variant)),
            "page_cap": checkpoint.PAGE_CAP,
            "retries": 0,
            # Its text is random.
            "second_reader": False,
            "cache": False,
            "orientation_model": str(ORIENTATION_MODEL),
            "data_dir": data,
        }
        command(flags, prog_name="python -m tests.rig", default_map=defaults)


if __name__ == "__main__":
    main()
