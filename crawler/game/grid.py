"""The evenly spaced values that a stream can take."""

from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats, kernel
from strategies.knots import quantiles_at


class Grid(NamedTuple):
    """A stream's ticks: the values (origin + k x step) / scale. A step of 0 means that it has none.

    The scale keeps decimal ticks exact.
    """

    step: float = 0.0
    origin: float = 0.0
    scale: float = 1.0

    @property
    def tick(self) -> float:
        return self.step / self.scale

    def holds(self, value: float) -> bool:
        """Whether the value lies on the grid."""
        ticks = (value * self.scale - self.origin) / self.step if self.step else 0.0
        return abs(ticks - round(ticks)) < 1e-4


@kernel
def snapped(value: float, step: float, origin: float, scale: float) -> float:
    """The nearest value on the grid."""
    return (origin + step * np.rint((value * scale - origin) / step)) / scale if step else value


@kernel
def quantiles_on_grid(
    knots: Floats, levels: Floats, wanted: Floats, step: float, origin: float, scale: float, low: float, high: float
) -> Floats:
    """The quantiles at ascending levels, moved onto the grid and within the bounds. An atom is exact already."""
    found = quantiles_at(knots, levels, wanted)
    knot = 0
    for index in range(len(found) if step else 0):
        while knot < len(knots) - 1 and knots[knot] < found[index]:
            knot += 1
        if not (knot < len(knots) - 1 and knots[knot] == found[index] == knots[knot + 1]):
            found[index] = min(max(snapped(found[index], step, origin, scale), low), high)
        place = index
        while place and found[place - 1] > found[place]:
            found[place - 1], found[place] = found[place], found[place - 1]
            place -= 1
    return found
