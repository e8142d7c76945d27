import os
from pathlib import Path

from tests.rig import plugin
from tests.rig.checkpoint import ROOT


def rig_environment(variant):
    """Variables under which SGLang finds the rig's plugin, through the metadata in `site`."""
    path = [str(Path(__file__).with_name("site")), str(ROOT), os.environ.get("PYTHONPATH", "")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        plugin.SMALL_VISION: "" if variant == "v2-full" else "1",
    }
