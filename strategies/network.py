"""Runs a small trained network. The weights are made by training/, from synthetic series alone.

A network's inputs are declared as a structured dtype of named float32 blocks, such as
`np.dtype([("level", "f4"), ("lags", "f4", 12)])`. Kernels fill the rows that the network reads through a view of it,
by name. A weights file records the blocks that it was trained for.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import zip_longest
from pathlib import Path

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel

MIN_BLAS_ROWS = 64

Layer = tuple[Integers, float, Floats]
"""Weights [output, input] in 16 bits, so that they stay in the processor's cache; their scale; the biases."""


def block_widths(inputs: np.dtype) -> dict[str, int]:
    """The number of values in each block, in order."""
    return {name: inputs[name].itemsize // 4 for name in inputs.names or ()}


def input_width(inputs: np.dtype) -> int:
    """The number of values in all the blocks together."""
    return inputs.itemsize // 4


def save_weights(path: Path, inputs: np.dtype, parameters: Sequence[Floats]) -> None:
    """Write each layer's weights and biases in turn, with the names and widths of the input blocks."""
    blocks = block_widths(inputs)
    halves = [parameter.astype(np.float16) for parameter in parameters]
    np.savez(path, *halves, input_names=list(blocks), input_widths=list(blocks.values()))


@cache
def load_layers(package: str, inputs: np.dtype, name: str = "weights.npz") -> list[Layer]:
    """The layers in one of a package's files. Raises ValueError if they were trained for other inputs."""
    with (files(package) / name).open("rb") as file, np.load(file) as stored:
        trained = list(zip(stored["input_names"].tolist(), stored["input_widths"].tolist(), strict=True))
        arrays = [stored[f"arr_{index}"].astype(np.float32) for index in range(len(stored) - 2)]
    for blocks in zip_longest(trained, block_widths(inputs).items()):
        if blocks[0] != blocks[1]:
            theirs, ours = (f"the block {each[0]!r} of width {each[1]}" if each else "no block" for each in blocks)
            raise ValueError(f"{name} of {package} was trained for {theirs} where the code has {ours}; train it again")
    return [packed_layer(*pair) for pair in zip(arrays[::2], arrays[1::2], strict=True)]


def packed_layer(weights: Floats, biases: Floats) -> Layer:
    """A layer with its weights quantised to 16-bit integers."""
    scale = float(np.abs(weights).max()) / 32767
    return np.rint(weights / scale).astype(np.int16), scale, biases


def run(layers: list[Layer], inputs: Floats) -> Floats:
    """The outputs for float32 inputs [row, feature]: ReLU layers, and then a linear one."""
    apply = dense if len(inputs) < MIN_BLAS_ROWS else _dense_by_blas
    for layer in layers[:-1]:
        inputs = apply(inputs, *layer, 0.0)
    return apply(inputs, *layers[-1], -np.inf)


def _dense_by_blas(inputs: Floats, weights: Integers, scale: float, biases: Floats, floor: float) -> Floats:
    outputs = inputs @ (weights * np.float32(scale)).T
    outputs += biases
    return np.maximum(outputs, floor, out=outputs)


@vector_kernel
def dense(inputs: Floats, weights: Integers, scale: float, biases: Floats, floor: float) -> Floats:
    """One layer's outputs, none below `floor`.

    It takes four rows by two outputs at a time: for so few rows that beats BLAS, which first repacks the weights.
    """
    rows, width = inputs.shape
    outputs = np.empty((rows, len(biases)), np.float32)
    if rows % 4 == 1:
        _products(inputs[-1], weights, outputs[-1])
    for a in range(0, rows - (rows % 4 == 1), 4):
        b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
        for left in range(0, len(biases), 2):
            right = min(left + 1, len(biases) - 1)
            a_left = b_left = c_left = d_left = a_right = b_right = c_right = d_right = np.float32(0)
            for index in range(width):
                first, second = np.float32(weights[left, index]), np.float32(weights[right, index])
                a_left += first * inputs[a, index]
                b_left += first * inputs[b, index]
                c_left += first * inputs[c, index]
                d_left += first * inputs[d, index]
                a_right += second * inputs[a, index]
                b_right += second * inputs[b, index]
                c_right += second * inputs[c, index]
                d_right += second * inputs[d, index]
            outputs[a, left], outputs[b, left], outputs[c, left], outputs[d, left] = a_left, b_left, c_left, d_left
            outputs[a, right], outputs[b, right] = a_right, b_right
            outputs[c, right], outputs[d, right] = c_right, d_right
    for row in range(rows):
        for output in range(len(biases)):
            outputs[row, output] = max(outputs[row, output] * np.float32(scale) + biases[output], np.float32(floor))
    return outputs


@vector_kernel
def _products(row: Floats, weights: Integers, into: Floats) -> None:
    """The weighted sums of a row that is left over, four outputs at a time."""
    for a in range(0, len(into), 4):
        b, c, d = min(a + 1, len(into) - 1), min(a + 2, len(into) - 1), min(a + 3, len(into) - 1)
        first = second = third = fourth = np.float32(0)
        for index in range(len(row)):
            first += row[index] * np.float32(weights[a, index])
            second += row[index] * np.float32(weights[b, index])
            third += row[index] * np.float32(weights[c, index])
            fourth += row[index] * np.float32(weights[d, index])
        into[a], into[b], into[c], into[d] = first, second, third, fourth
