"""Kernels on knots: `values` and `levels`, both ascending, joined by straight lines."""

import numpy as np

from strategies.compiled import Floats, Integers, kernel


@kernel
def quantiles_at(values: Floats, levels: Floats, wanted: Floats) -> Floats:
    """The quantiles at `wanted` levels; quickest when those ascend."""
    found = np.empty(len(wanted))
    last = len(values) - 1
    knot = 1
    for index in range(len(wanted)):
        level = wanted[index]
        if index and level < wanted[index - 1]:
            knot = 1
        while knot < last and levels[knot] < level:
            knot += 1
        rise = levels[knot] - levels[knot - 1]
        along = min(max((level - levels[knot - 1]) / rise, 0.0), 1.0) if rise > 0 else 1.0
        found[index] = min(values[knot - 1] + along * (values[knot] - values[knot - 1]), values[knot])
    return found


@kernel
def mass_below(values: Floats, levels: Floats, x: float, inclusive: bool) -> float:
    """The probability of a value under `x`, or with `inclusive` at most `x`."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        if values[middle] < x or (inclusive and values[middle] == x):
            low = middle + 1
        else:
            high = middle
    if low == 0:
        return 0.0
    if low == len(values):
        return 1.0
    along = (x - values[low - 1]) / (values[low] - values[low - 1])
    return levels[low - 1] + along * (levels[low] - levels[low - 1])


@kernel
def is_valid(values: Floats, levels: Floats) -> bool:
    """Whether the knots are a distribution: finite, ascending values, at levels that ascend from 0 to 1."""
    if len(values) < 2 or not (levels[0] == 0 and levels[-1] == 1):
        return False
    for knot in range(1, len(values)):
        if not (values[knot] >= values[knot - 1] and levels[knot] >= levels[knot - 1]):
            return False
    return values[0] > -1e200 and values[-1] < 1e200


@kernel
def append_knots(values: Floats, levels: Floats, size: int, more_values: Floats, more_levels: Floats) -> int:
    """Write more knots after the first `size`, and return the new size."""
    for knot in range(len(more_values)):
        values[size + knot], levels[size + knot] = more_values[knot], more_levels[knot]
    return size + len(more_values)


@kernel
def mix(values: Floats, levels: Floats, edges: Integers, weights: Floats) -> tuple[Floats, Floats]:
    """The exact mixture of the parts whose knots lie between successive `edges`."""
    parts = len(weights)
    cursors = np.empty(parts, np.int64)
    total = 0.0
    for part in range(parts):
        cursors[part] = edges[part]
        total += weights[part]
    mixed_values = np.empty(edges[parts] - edges[0] + 1)
    mixed_levels = np.empty(len(mixed_values))
    size = 0
    while True:
        x = np.inf
        for part in range(parts):
            if weights[part] > 0 and cursors[part] < edges[part + 1]:
                x = min(x, values[cursors[part]])
        if x == np.inf:
            break
        below = jump = 0.0
        for part in range(parts):
            knot, end = cursors[part], edges[part + 1]
            if weights[part] == 0:
                continue
            if knot == end:
                below += weights[part]
            elif values[knot] == x:
                below += weights[part] * levels[knot]
                top = knot
                while top + 1 < end and values[top + 1] == x:
                    top += 1
                jump += weights[part] * (levels[top] - levels[knot])
                cursors[part] = top + 1
            elif knot > edges[part]:
                along = (x - values[knot - 1]) / (values[knot] - values[knot - 1])
                below += weights[part] * (levels[knot - 1] + along * (levels[knot] - levels[knot - 1]))
        for side in range(2 if jump > 0 else 1):
            floor = mixed_levels[size - 1] if size else 0.0
            mixed_values[size] = x
            mixed_levels[size] = min(max((below + side * jump) / total, floor), 1.0)
            size += 1
    mixed_levels[size - 1] = 1.0
    return mixed_values[:size], mixed_levels[:size]
