"""Cohorts: streams that were live together, and so may have moved together."""

from collections.abc import Sequence

import numpy as np

from strategies.compiled import Integers

MIN_SHARED = 0.1
"""Two streams are linked if they share this much of the longer one's time."""


def cohort_numbers(spans: Sequence[tuple[float, float]]) -> Integers:
    """For each first and last time, a number that is shared by all the spans that a chain of links joins."""
    distinct, places = np.unique(np.reshape(spans, (-1, 2)), axis=0, return_inverse=True)
    (starts, ends), numbers = distinct.T, np.full(len(distinct), -1)
    lengths = ends - starts
    for first in range(len(numbers)):
        waiting = [first] if numbers[first] < 0 else []
        numbers[waiting] = first
        while waiting:
            at, free = waiting.pop(), np.flatnonzero(numbers < 0)
            shared = np.minimum(ends[free], ends[at]) - np.maximum(starts[free], starts[at])
            linked = free[shared >= MIN_SHARED * np.maximum(lengths[free], lengths[at])]
            numbers[linked] = first
            waiting += linked.tolist()
    return numbers[places.ravel()]
