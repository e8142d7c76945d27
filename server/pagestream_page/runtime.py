"""Runs ONNX models, each on one thread, since every core has a page of its own."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray

_ONLY_FATAL = 4


class Model:
    """Holds a model with one input and one output."""

    def __init__(self, source: Path | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL
        # Each line has its own width, so a plan of memory would be made for every one.
        options.enable_mem_pattern = False
        # Otherwise each model would keep all the memory that its largest input took.
        options.enable_cpu_mem_arena = False
        self.session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        self._input = self.session.get_inputs()[0].name

    def __call__(self, value: NDArray[Any]) -> NDArray[np.float32]:
        """Run the model on one value."""
        result: NDArray[np.float32] = self.session.run(None, {self._input: value})[0]
        return result


def standardized(grey: NDArray[Any]) -> NDArray[np.float32]:
    """Convert a grey image to a batch of one, in colour, with ImageNet's mean and deviation."""
    mean = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
    deviation = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
    return np.asarray((grey / np.float32(255) - mean) / deviation, np.float32)[None]
