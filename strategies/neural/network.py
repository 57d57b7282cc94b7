"""Runs a small trained network. The weights are made by training/, from synthetic series alone."""

from functools import cache
from importlib.resources import files

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel

Layer = tuple[Integers, float, Floats]
"""Weights [output, input] in 16 bits, so that they stay in the processor's cache; their scale; the biases."""


@cache
def load_layers(package: str, name: str) -> list[Layer]:
    with (files(package) / name).open("rb") as file, np.load(file) as stored:
        arrays = [stored[f"arr_{index}"].astype(np.float32) for index in range(len(stored))]
    return [packed_layer(*pair) for pair in zip(arrays[::2], arrays[1::2], strict=True)]


def packed_layer(weights: Floats, biases: Floats) -> Layer:
    scale = float(np.abs(weights).max()) / 32767
    return np.rint(weights / scale).astype(np.int16), scale, biases


def run(layers: list[Layer], inputs: Floats) -> Floats:
    """Rectified layers, then a linear one, on inputs [row, feature]."""
    for layer in layers[:-1]:
        inputs = dense(inputs, *layer, 0.0)
    return dense(inputs, *layers[-1], -np.inf)


@vector_kernel
def dense(inputs: Floats, weights: Integers, scale: float, biases: Floats, floor: float) -> Floats:
    """Four rows by two outputs at a time: for so few rows that beats BLAS, which first repacks the weights."""
    rows, width = inputs.shape
    outputs = np.empty((rows, len(biases)), np.float32)
    for a in range(0, rows, 4):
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
