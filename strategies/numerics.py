"""Small kernels that several strategies need."""

import numpy as np

from strategies.compiled import Floats, Integers, kernel, vector_kernel
from strategies.distribution import LEVELS


@vector_kernel
def ascending_order(values: Floats) -> Integers:
    """A stable argsort, by counting. Up to a few hundred values it beats a real sort, having no branches."""
    size = len(values)
    order = np.zeros(size, np.int64)
    ties = np.zeros(size, np.int64)
    for index in range(size):
        value = values[index]
        rank = 0
        for other in range(size):
            rank += values[other] < value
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
    factor = np.zeros((size, size))
    solution = np.empty(size)
    for row in range(size):
        for column in range(row + 1):
            remainder = float(gram[row, column]) * (1 + ridge if column == row else 1.0)
            for inner in range(column):
                remainder -= factor[row, inner] * factor[column, inner]
            if column < row:
                factor[row, column] = remainder * factor[column, column]
            elif remainder > 1e-300:
                # The diagonal holds reciprocals; 0 drops a feature that never varied.
                factor[row, row] = 1 / np.sqrt(remainder)
        remainder = float(moment[row])
        for inner in range(row):
            remainder -= factor[row, inner] * solution[inner]
        solution[row] = remainder * factor[row, row]
    for row in range(size - 1, -1, -1):
        remainder = solution[row]
        for inner in range(row + 1, size):
            remainder -= factor[inner, row] * solution[inner]
        solution[row] = remainder * factor[row, row]
    return solution
