from typing import Any

from sglang.srt.platforms.cpu import CpuSRTPlatform
from sglang.srt.platforms.device_mixin import PlatformEnum
from sglang.srt.platforms.interface import PlatformCapabilities


class PlainCpuPlatform(CpuSRTPlatform):  # type: ignore[misc]
    """Out of tree, so that SGLang takes its plain torch paths: its CPU paths need sgl_kernel."""

    _enum = PlatformEnum.OOT
    capabilities = PlatformCapabilities()

    def get_default_attention_backend(self) -> str:
        return "torch_native"

    def get_compile_backend(self, mode: str | None = None) -> str:
        return "eager"

    def post_load_model(self, model: Any) -> None:
        # Batching views gains nothing on a CPU, and would make a page's bfloat16 embedding depend
        # on the pages encoded beside it.
        model._VIT_MAX_BATCH = 1
