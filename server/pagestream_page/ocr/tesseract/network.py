"""Translates Tesseract's network into ONNX.

Every model that Tesseract publishes has the same layers, in other sizes: a convolution, a max
pool, an LSTM that sums up each column, LSTMs along the line, and a softmax.
"""

from typing import NamedTuple

import numpy as np

from pagestream_page.ocr.tesseract.graph import Graph
from pagestream_page.ocr.tesseract.traineddata import Layer, UnusableError

# Weights are rounded to this many steps each way. With 127, AVX2's 16-bit sums could overflow,
# and a page would read differently from one CPU to the next.
_WEIGHT_STEPS = 63


class Network(NamedTuple):
    """Holds a model that maps a line, with ink at -1 and paper at 1, to CTC's probabilities."""

    onnx: bytes
    # In pixels: the height of its input, and the width of one step of its output.
    height: int
    stride: int


def _lstm(graph: Graph, value: str, layer: Layer, direction: str = "forward") -> str:
    """Add an LSTM over (steps, batch, features). A summarising one gives only its last step."""
    cell, input_gate, forget_gate, output_gate = layer.matrices
    size = len(cell)
    gates = np.vstack([input_gate, output_gate, forget_gate, cell])
    bias = np.concatenate([gates[:, -1], np.zeros(4 * size, np.float32)])[None]
    weights, scales, zeros = [], [], np.zeros((1, 4 * size), np.int8)
    # The columns are for the layer's input, then for its own last output, and then the bias.
    for matrix in gates[:, : -size - 1], gates[:, -size - 1 : -1]:
        scale = np.abs(matrix).max(axis=1).clip(1e-9) / np.float32(_WEIGHT_STEPS)
        weights.append(np.round(matrix.T / scale).astype(np.int8)[None])
        scales += [scale[None], zeros]
    is_summary = layer.kind == "SummLSTM"
    value = graph.add(
        "com.microsoft.DynamicQuantizeLSTM",
        *(value, *weights, bias, "", "", "", "", *scales),
        output=1 if is_summary else 0,
        hidden_size=size,
        direction=direction,
    )
    return graph.reshape(value, -1, 1, size)


def _features(graph: Graph, convolution: Layer, pool: Layer) -> str:
    """Add the convolution and the max pool. They give (rows, columns, features)."""
    window, dense = convolution.children
    (matrix,), (reach_x, reach_y) = dense.matrices, window.shape
    # Tesseract lists a window's pixels column by column.
    filters = matrix[:, :-1].reshape(-1, 1, 2 * reach_x + 1, 2 * reach_y + 1).swapaxes(2, 3)
    value = graph.add("Conv", graph.INPUT, filters, matrix[:, -1], pads=[reach_y, reach_x] * 2)
    stride = list(pool.shape[::-1])
    # Pooling before the tanh gives the same values, at a ninth of the cost.
    value = graph.add("Tanh", graph.add("MaxPool", value, kernel_shape=stride, strides=stride))
    return graph.reshape(graph.add("Transpose", value, perm=[2, 3, 1, 0]), 0, 0, 0)


def translate(root: Layer) -> Network:
    """Return the ONNX model of a network. Raises UnusableError if it has other layers."""
    match root.children:
        case [
            Layer("Input", (height,)),
            Layer(children=[Layer("Convolve"), Layer("Tanh")]) as convolution,
            Layer("Maxpool") as pool,
            Layer("XYTranspose", children=[Layer("SummLSTM") as summary]),
            *recurrent,
            Layer("Softmax", matrices=[output]),
        ]:
            graph = Graph()
            value = _lstm(graph, _features(graph, convolution, pool), summary)
        case _:
            raise UnusableError("its network is unlike those that Tesseract publishes")
    for layer in recurrent:
        if layer.kind == "RTLReversed":
            value = _lstm(graph, value, layer.children[0], "reverse")
        else:
            value = _lstm(graph, value, layer)
    value = graph.add("Gemm", graph.reshape(value, 0, -1), output[:, :-1], output[:, -1], transB=1)
    return Network(graph.serialized(graph.add("Softmax", value)), height, pool.shape[0])
