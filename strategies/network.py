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

from strategies.compiled import Floats, Integers, vector_kernel, with_scratch
from strategies.numerics import copy_into

ROWS_AT_ONCE = 4

Network = tuple[Integers, Integers, Floats, Floats]
"""Each layer's number of outputs; their weights [input, output], end to end and in 16 bits, so that they stay in the
processor's cache; each layer's scale for those; and their biases, end to end."""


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
def load_network(package: str, inputs: np.dtype, name: str = "weights.npz") -> Network:
    """The network in one of a package's files. Raises ValueError if it was trained for other inputs."""
    with (files(package) / name).open("rb") as file, np.load(file) as stored:
        trained = list(zip(stored["input_names"].tolist(), stored["input_widths"].tolist(), strict=True))
        arrays = [stored[f"arr_{index}"].astype(np.float32) for index in range(len(stored) - 2)]
    for blocks in zip_longest(trained, block_widths(inputs).items()):
        if blocks[0] != blocks[1]:
            theirs, ours = (f"the block {each[0]!r} of width {each[1]}" if each else "no block" for each in blocks)
            raise ValueError(f"{name} of {package} was trained for {theirs} where the code has {ours}; train it again")
    return packed_network(arrays)


def packed_network(parameters: Sequence[Floats]) -> Network:
    """The network that has these weights [output, input] and biases, for each layer in turn."""
    weights, biases = parameters[::2], parameters[1::2]
    scales = np.array([np.abs(each).max() / 32767 for each in weights], np.float32)
    whole = np.concatenate([np.rint(each.T / scale).ravel() for each, scale in zip(weights, scales, strict=True)])
    return np.array([len(each) for each in biases]), whole.astype(np.int16), scales, np.concatenate(biases)


def run(network: Network, inputs: Floats) -> Floats:
    """The outputs for float32 inputs [row, feature]: ReLU layers, and then a linear one."""
    outputs = np.empty((len(inputs), network[0].item(-1)), np.float32)
    run_into(network, inputs, outputs)
    return outputs


@with_scratch
@vector_kernel
def run_into(network: Network, inputs: Floats, into: Floats) -> None:
    """`run`, as a kernel can call it."""
    for first in range(0, len(inputs), ROWS_AT_ONCE):
        _run_rows(network, inputs[first : first + ROWS_AT_ONCE], into[first : first + ROWS_AT_ONCE])


@vector_kernel
def _run_rows(network: Network, rows: Floats, into: Floats) -> None:
    widths, weights, scales, biases = network
    for layer, width in enumerate(widths):
        sums, floor = np.zeros((ROWS_AT_ONCE, width), np.float32), np.float32(0 if layer < len(widths) - 1 else -np.inf)
        _add_products(rows, weights, sums)
        for row in range(len(rows)):
            for output in range(width):
                sums[row, output] = max(sums[row, output] * scales[layer] + biases[output], floor)
        rows, weights, biases = sums[: len(rows)], weights[rows.shape[1] * width :], biases[width:]
    copy_into(rows.ravel(), into.ravel())


@vector_kernel
def _add_products(rows: Floats, weights: Integers, sums: Floats) -> None:
    """It skips the inputs that are zero in every row, as most are after a ReLU, and takes the others four at a time."""
    width, last = rows.shape[1], len(rows) - 1
    starts, factors, count = np.zeros(width + 4, np.uint64), np.zeros((width + 4, 4), np.float32), np.uint64(0)
    for index in range(width):
        a, b, c, d = rows[0, index], rows[min(1, last), index], rows[min(2, last), index], rows[last, index]
        starts[count] = index * sums.shape[1]
        factors[count, 0], factors[count, 1], factors[count, 2], factors[count, 3] = a, b, c, d
        count += np.uint64((a != 0) | (b != 0) | (c != 0) | (d != 0))
    for at in range(0, np.int64(count), 4):
        (i, j, k, m), (a0, a1, a2, a3), (b0, b1, b2, b3) = starts[at : at + 4], factors[at], factors[at + 1]
        (c0, c1, c2, c3), (d0, d1, d2, d3) = factors[at + 2], factors[at + 3]
        for output in range(np.uint64(sums.shape[1])):
            a, b = np.float32(weights[i + output]), np.float32(weights[j + output])
            c, d = np.float32(weights[k + output]), np.float32(weights[m + output])
            sums[0, output] += a0 * a + b0 * b + c0 * c + d0 * d
            sums[1, output] += a1 * a + b1 * b + c1 * c + d1 * d
            sums[2, output] += a2 * a + b2 * b + c2 * c + d2 * d
            sums[3, output] += a3 * a + b3 * b + c3 * c + d3 * d
