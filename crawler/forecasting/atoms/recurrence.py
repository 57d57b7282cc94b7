"""Which exact values a stream has taken lately, and how it returns to them."""

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel

RECENT = 320
FAST, MEDIUM, SLOW, VISITS, AGE, BELOW = range(6)
"""A value's share of the past at three half-lives, its separate visits, points since the last, and the
medium share of all smaller values."""
DECAY_WEIGHTS = np.array([0.5 ** (np.arange(RECENT)[::-1] / half_life) for half_life in (5.0, 40.0, 200.0)])
TOTALS = DECAY_WEIGHTS[:, ::-1].cumsum(axis=1)


@vector_kernel
def recurrence_statistics(values: Floats, order: Integers) -> tuple[Floats, Floats, Integers, Floats]:
    """Four arrays that describe how the values recur, given the `order` that sorts them.

    They are the distinct values in order; a table [value, statistic]; each point's [value's index, length of run];
    and how often a change has led to a value seen before: lately, overall, and back to the one just left.
    """
    count = len(values)
    distinct, points = np.empty(count), np.empty((count, 2), np.int64)
    size = 0
    for point in order:
        if size == 0 or values[point] != distinct[size - 1]:
            distinct[size] = values[point]
            size += 1
        points[point, 0] = size - 1
    table, returns, changes = np.zeros((size + 1, 6)), np.zeros(3), np.full(2, 0.5)
    left = -1
    for point in range(count if size < count else 0):
        own, weights = table[points[point, 0]], RECENT - count + point
        if point and points[point - 1, 0] == points[point, 0]:
            points[point, 1] = points[point - 1, 1] + 1
        else:
            points[point, 1] = 1
            changes[0] += DECAY_WEIGHTS[MEDIUM, weights]
            changes[1] += DECAY_WEIGHTS[SLOW, weights]
            returns[0] += DECAY_WEIGHTS[MEDIUM, weights] * (own[VISITS] > 0)
            returns[1] += DECAY_WEIGHTS[SLOW, weights] * (own[VISITS] > 0)
            returns[2] += DECAY_WEIGHTS[SLOW, weights] * (points[point, 0] == left)
            own[VISITS] += 1
            left = points[point - 1, 0] if point else -1
        own[FAST] += DECAY_WEIGHTS[FAST, weights] * (1 / TOTALS[FAST, count - 1])
        own[MEDIUM] += DECAY_WEIGHTS[MEDIUM, weights] * (1 / TOTALS[MEDIUM, count - 1])
        own[SLOW] += DECAY_WEIGHTS[SLOW, weights] * (1 / TOTALS[SLOW, count - 1])
        own[AGE] = count - 1 - point
    for index in range(size):
        table[index + 1, BELOW] = table[index, BELOW] + table[index, MEDIUM]
    returns[0], returns[1], returns[2] = returns[0] / changes[0], returns[1] / changes[1], returns[2] / changes[1]
    return distinct[:size], table, points, returns
