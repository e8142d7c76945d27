"""Finds PP-OCR's two networks, in a folder or on the Hugging Face hub."""

from pathlib import Path
from typing import NamedTuple

from pagestream_engine.protocol import EngineError

DETECTOR = "PaddlePaddle/PP-OCRv6_small_det_onnx"
READER = "PaddlePaddle/PP-OCRv6_small_rec_onnx"
_REVISIONS = {
    DETECTOR: "28fe5895c24fd108c19eb3e8479f4ab385fbfc62",
    READER: "b8f84f0b80c529de40b4fbb3544b84fa7233a513",
}
_PROBE_SECONDS = 5


class Files(NamedTuple):
    """Holds the paths of the ONNX models that find lines and read them."""

    detector: Path
    reader: Path


def in_folder(folder: Path) -> Files | None:
    """Find both models in a folder or its direct subfolders. Returns None if either is missing.

    They are told apart by `det` and `rec` in their names, or in those of their folders. Raises
    `EngineError` if there are several of either.
    """
    models = [*folder.glob("*.onnx"), *folder.glob("*/*.onnx")]
    detectors, readers = (
        [file for file in models if kind in str(file.relative_to(folder))]
        for kind in ("det", "rec")
    )
    if len(detectors) > 1 or len(readers) > 1:
        raise EngineError(f"{folder} has several `det` or `rec` models; leave one of each")
    return Files(detectors[0], readers[0]) if detectors and readers else None


def _download(repository: str, name: str) -> Path:
    import huggingface_hub as hub

    revision = _REVISIONS[repository]
    if not isinstance(hub.try_to_load_from_cache(repository, name, revision=revision), str):
        # The download itself would retry for minutes where a firewall drops its packets.
        url = hub.hf_hub_url(repository, name, revision=revision)
        hub.get_hf_file_metadata(url, timeout=_PROBE_SECONDS)
    return Path(hub.hf_hub_download(repository, name, revision=revision))


def from_hub() -> Files:
    """Download the pinned models, or raise `EngineError`. Files already cached cost no request."""
    try:
        _download(READER, "inference.yml")
        return Files(_download(DETECTOR, "inference.onnx"), _download(READER, "inference.onnx"))
    except Exception as error:
        # The errors of the hub's client and of its transports share no narrower class.
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        raise EngineError(
            f"PP-OCR cannot be downloaded from the Hugging Face hub ({cause}); give "
            f"--recognizer-model a folder that holds {DETECTOR} and {READER}"
        ) from None
