"""The honest forecast for one horizon."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crawler.game.grid import Grid, snap_all_but_atoms
from strategies.compiled import Floats
from strategies.distribution import Distribution, even_levels

_even_levels = lru_cache(maxsize=8)(even_levels)


class Forecast(NamedTuple):
    """A distribution whose continuous part stands for the nearest values on the grid."""

    delay: int
    distribution: Distribution
    grid: Grid = Grid()

    def quantiles(self, levels: ArrayLike) -> Floats:
        """At ascending levels between 0 and 1."""
        return snap_all_but_atoms(self.distribution.quantiles(levels), self.distribution.values, *self.grid)

    def scenarios(self, count: int = 225) -> Floats:
        """The `count` equally likely values that represent the forecast best."""
        return self.quantiles(_even_levels(count))

    @property
    def median(self) -> float:
        return float(self.quantiles(np.array([0.5]))[0])
