"""An SGLang platform for plain CPUs: no AMX, no Triton, no compiled kernels."""

import os

from pagestream_engine.sglang import DEVICE_VARIABLE


def activate() -> str | None:
    """The `sglang.srt.platforms` entry point."""
    if os.environ.get(DEVICE_VARIABLE) != "cpu":
        return None
    return "pagestream_engine.sglang.cpu.platform:PlainCpuPlatform"
