"""The limits that a stream's values keep to."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from strategies.compiled import Floats, Integers, kernel
from strategies.distribution import Packed
from strategies.knots import mass_below


class Bounds(NamedTuple):
    """The least and the greatest value that a stream can take. An open end is infinite."""

    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def parse(cls, given: Any) -> "Bounds":
        """The bounds in a pair, or in text such as "0,100". None or nothing leaves an end open. Raises ValueError."""
        ends = [end.strip() for end in given.split(",")] if isinstance(given, str) else given
        try:
            low, high = (float(default if end in (None, "") else end) for end, default in zip(ends, cls(), strict=True))
        except (TypeError, ValueError):
            low = high = math.nan
        if math.isnan(low) or math.isnan(high) or not isinstance(ends, Sequence | np.ndarray):
            raise ValueError(f"bounds are two numbers, low and high, either of which may be empty, not {given!r:.60}")
        if low >= high:
            raise ValueError(f"the low bound, {low:g}, must be under the high one, {high:g}")
        return cls(low, high)

    def violation(self, lowest: float, highest: float) -> str | None:
        """What is wrong with values that have these extremes, if anything."""
        if lowest < self.low:
            return f"the value {lowest!r} is below the low bound of {self.low!r}"
        return f"the value {highest!r} is above the high bound of {self.high!r}" if highest > self.high else None


UNBOUNDED, NOT_NEGATIVE = Bounds(), Bounds(0.0)


@kernel
def confined(values: Floats, levels: Floats, edges: Integers, low: float, high: float) -> Packed:
    """Packed distributions, with the probability beyond each bound made an atom at it."""
    new_values = np.empty(len(values) + 2 * len(edges))
    new_levels, new_edges = np.empty(len(new_values)), np.zeros(len(edges), np.int64)
    size = 0
    for part in range(len(edges) - 1):
        start, end = edges[part], edges[part + 1]
        for knot in range(start, end):
            for bound in (low, high):
                if knot > start and values[knot - 1] < bound < values[knot]:
                    level = mass_below(values[start:end], levels[start:end], bound, False)
                    new_values[size], new_levels[size] = bound, min(level, levels[knot])
                    size += 1
            new_values[size], new_levels[size] = min(max(values[knot], low), high), levels[knot]
            size += 1
        new_edges[part + 1] = size
    return new_values[:size], new_levels[:size], new_edges
