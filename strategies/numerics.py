"""Small kernels that several strategies need."""

import numpy as np

from strategies.compiled import Floats, Integers, kernel, vector_kernel
from strategies.distribution import LEVELS

LANES = 16
"""A loop over a multiple of this many values leaves none over for slow, single instructions."""


@kernel
def copy_into(source: np.ndarray, into: np.ndarray) -> None:
    """Copy the source to the start of `into`."""
    for index in range(len(source)):
        into[index] = source[index]


@kernel
def padded(size: int) -> int:
    """The next multiple of LANES."""
    return (size + LANES - 1) // LANES * LANES


@vector_kernel
def count_below(values: Floats) -> Integers:
    """For each value, how many are smaller. Up to a few hundred values this beats a sort, having no branches."""
    own, counts = np.full(padded(len(values)), np.inf, values.dtype), np.zeros(padded(len(values)), np.int32)
    copy_into(values, own)
    for at in range(0, len(values), 4):
        a, b, c, d = own[at : at + 4]
        for index in range(len(own)):
            value = own[index]
            counts[index] += np.int32(a < value) + np.int32(b < value) + np.int32(c < value) + np.int32(d < value)
    return counts[: len(values)]


@vector_kernel
def ascending_order(values: Floats) -> Integers:
    """A stable argsort of up to a few hundred values."""
    order, ties = np.zeros(len(values), np.int64), np.zeros(len(values), np.int64)
    for index, rank in enumerate(count_below(values)):
        order[rank + ties[rank]] = index
        ties[rank] += 1
    return order


@kernel
def ascending(values: Floats) -> Floats:
    """A sorted copy of a few values."""
    ordered, order = np.empty(len(values)), ascending_order(values)
    for index in range(len(values)):
        ordered[index] = values[order[index]]
    return ordered


@kernel
def median(values: Floats) -> float:
    order = ascending_order(values)
    return (values[order[len(order) // 2]] + values[order[(len(order) - 1) // 2]]) / 2


@kernel
def sorted_quantiles(ordered: Floats) -> Floats:
    """The quantiles at LEVELS of what the next draw may be, given earlier draws in ascending order."""
    size = len(ordered)
    found = np.empty(len(LEVELS))
    body = (ordered[size - 1 - size // 10] - ordered[size // 10]) / 4
    for index in range(len(LEVELS)):
        position = LEVELS[index] * (size + 1) - 1
        if position <= 0:
            found[index] = ordered[0] + body * position
        elif position >= size - 1:
            found[index] = ordered[size - 1] + body * (position - size + 1)
        else:
            left = int(position)
            between = ordered[left] + (position - left) * (ordered[left + 1] - ordered[left])
            found[index] = min(between, ordered[left + 1])
    return found


@vector_kernel
def solve_ridge(gram: Floats, moment: Floats, ridge: float) -> Floats:
    """Least squares from the lower triangle of X'X and from X'y, the diagonal grown by the share `ridge`."""
    size = len(moment)
    # Gaussian elimination on the upper triangle, with the moments as the column after it.
    width = (size + 8) // 8 * 8
    upper, reciprocals, solution = np.zeros((size + 1, width)), np.zeros(size + 1), np.zeros(width)
    for row in range(size):
        for column in range(row, size):
            upper[row, column] = gram[column, row]
        upper[row, row], upper[row, size] = upper[row, row] * (1 + ridge), moment[row]
    for pivot in range(0, size, 2):
        first, second = upper[pivot], upper[pivot + 1]
        # A reciprocal of 0 drops a feature that never varied.
        reciprocals[pivot] = 1 / first[pivot] if first[pivot] > 1e-300 else 0.0
        share = first[pivot + 1] * reciprocals[pivot]
        for column in range(width):
            second[column] -= share * first[column]
        reciprocals[pivot + 1] = 1 / second[pivot + 1] if second[pivot + 1] > 1e-300 else 0.0
        for row in range(pivot + 2, size):
            own, share, other = upper[row], first[row] * reciprocals[pivot], second[row] * reciprocals[pivot + 1]
            # Whole vectors are quicker than the exact triangle. What lands left of the diagonal is never used.
            for column in range(np.uint64(row // 8 * 8), np.uint64(width)):
                own[column] -= share * first[column] + other * second[column]
    for row in range(size - 1, -1, -1):
        remainder = upper[row, size]
        for column in range(width):
            remainder -= upper[row, column] * solution[column]
        solution[row] = remainder * reciprocals[row]
    return solution[:size]
