"""Gets PP-OCR from the Hugging Face hub, into the hub's usual cache."""

import logging
import sys
from pathlib import Path

from pagestream_page.models import PpOcrFiles

DETECTOR = "PaddlePaddle/PP-OCRv6_small_det_onnx"
RECOGNIZER = "PaddlePaddle/PP-OCRv6_small_rec_onnx"
# This one only saves time.
CHEAP_RECOGNIZER = "PaddlePaddle/PP-OCRv6_tiny_rec_onnx"
REVISIONS = {
    DETECTOR: "28fe5895c24fd108c19eb3e8479f4ab385fbfc62",
    RECOGNIZER: "b8f84f0b80c529de40b4fbb3544b84fa7233a513",
    CHEAP_RECOGNIZER: "2612ab37152ae0a677521bae4e1e3d4fb4cf7c30",
}
_MODEL = "inference.onnx"
_SETTINGS = "inference.yml"
MEGABYTES = 36
# The hub must answer within the first, and all must have come within the second.
_PROBE_SECONDS = 5
DEADLINE_SECONDS = 300


def _names(repository: str) -> list[str]:
    # The settings list a recogniser's characters. The model comes last, and shows that all came.
    return [_MODEL] if repository == DETECTOR else [_SETTINGS, _MODEL]


def cached() -> dict[str, Path]:
    """Map each repository that is in the cache to its model, without any request."""
    # The rest of the hub's client takes longer to import than a page takes to read.
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE)
    models = {
        name: cache / f"models--{name.replace('/', '--')}" / "snapshots" / revision / _MODEL
        for name, revision in REVISIONS.items()
    }
    return {name: model for name, model in models.items() if model.is_file()}


def files() -> PpOcrFiles | None:
    """Return PP-OCR's files if the cache has enough of them."""
    models = cached()
    if not {DETECTOR, RECOGNIZER} <= models.keys():
        return None
    recognizers = (models[name] for name in (CHEAP_RECOGNIZER, RECOGNIZER) if name in models)
    return PpOcrFiles(models[DETECTOR], tuple(recognizers))


def command() -> list[str]:
    """Return the command that downloads what is not cached. It prints why it fails, if it does."""
    return [sys.executable, "-P", "-m", __name__]


def _download() -> None:
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.disable(logging.WARNING)
    if not sys.stderr.isatty():
        disable_progress_bars()
    for repository, revision in REVISIONS.items():
        for name in _names(repository):
            # The download itself would retry for minutes where a firewall drops its packets.
            url = hub.hf_hub_url(repository, name, revision=revision)
            hub.get_hf_file_metadata(url, timeout=_PROBE_SECONDS)
            hub.hf_hub_download(repository, name, revision=revision)


if __name__ == "__main__":
    try:
        _download()
    except Exception as error:
        # The errors of the hub's client and of its transports share no narrower class.
        status = getattr(getattr(error, "response", None), "status_code", None)
        print(f"HTTP {status}" if status else type(error).__name__)
        sys.exit(1)
