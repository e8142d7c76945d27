import os
from pathlib import Path

from tests.rig import plugin
from tests.rig.checkpoint import ROOT


def rig_environment(variant):
    """Variables under which SGLang finds the rig's plugin, through the metadata in `site`."""
    path = [str(Path(__file__).with_name("site")), str(ROOT), os.environ.get("PYTHONPATH", "")]
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, path))}
    if variant != "v2-full":
        # Tensors this small are slower on two threads than on one.
        variables |= {plugin.SMALL_VISION: "1", "OMP_NUM_THREADS": "1"}
    return variables
