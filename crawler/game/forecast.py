"""The forecast for one horizon, before its scenarios are placed for pay."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crawler.errors import InputError
from crawler.game.bounds import UNBOUNDED, Bounds
from crawler.game.grid import Grid, quantiles_on_grid
from strategies.calendars import UTC, Region
from strategies.compiled import Floats
from strategies.distribution import Distribution, even_levels

_even_levels = lru_cache(maxsize=8)(even_levels)


class Forecast(NamedTuple):
    """A distribution whose continuous part stands for the nearest values on the grid."""

    delay: int
    """The game's delay, or else the whole seconds from the last point to `time`."""
    distribution: Distribution
    grid: Grid = Grid()
    bounds: Bounds = UNBOUNDED
    step: int = 1
    """How many points ahead it is."""
    timestamp: float = 0.0
    """The time that it is for, in epoch seconds."""
    region: Region = UTC

    @property
    def time(self) -> datetime:
        """The time that it is for, in the stream's time zone."""
        return self.region.to_datetime(self.timestamp)

    def quantiles(self, levels: ArrayLike) -> Floats:
        """The quantile at each level, in the order given. Raises InputError unless the levels are from 0 to 1."""
        try:
            wanted = np.array(levels, float, ndmin=1)
        except (TypeError, ValueError):
            wanted = np.array([np.nan])
        order = wanted.argsort()  # NaN comes last
        if wanted.ndim != 1 or (len(wanted) and not 0 <= wanted[order[0]] <= wanted[order[-1]] <= 1):
            raise InputError(f"Levels must be a list of numbers from 0 to 1, such as 0.95, not {levels!r:.60}.")
        wanted[order] = self.ascending_quantiles(wanted[order])
        return wanted

    def scenarios(self, count: int = 225) -> Floats:
        """The `count` equally likely values that represent the forecast best."""
        return self.ascending_quantiles(_even_levels(count))

    @property
    def median(self) -> float:
        return float(self.scenarios(1)[0])

    def ascending_quantiles(self, levels: Floats) -> Floats:
        """`quantiles` for a float64 array of levels that is known to be valid and ascending."""
        knots, (step, origin, scale), (low, high) = self.distribution, self.grid, self.bounds
        return quantiles_on_grid(knots.values, knots.levels, levels, step, origin, scale, low, high)
