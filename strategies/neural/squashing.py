"""Brings features of any size into the range that a network likes."""

import numpy as np

from strategies.compiled import Floats, vector_kernel


@vector_kernel
def squash(numbers: Floats) -> None:
    """Like asinh, but made of square roots, which are vector instructions."""
    for index in range(len(numbers)):
        number = min(max(numbers[index], np.float32(-1e3)), np.float32(1e3))
        root = np.sqrt(np.sqrt(np.float32(1) + number * number))
        numbers[index] = number / (root * np.sqrt(root))


@vector_kernel
def soft_log(numbers: Floats) -> None:
    """Like a logarithm that levels off."""
    for index in range(len(numbers)):
        root = np.sqrt(np.sqrt(numbers[index]))
        numbers[index] = np.float32(6) * (root - np.float32(1)) / (root + np.float32(1))
