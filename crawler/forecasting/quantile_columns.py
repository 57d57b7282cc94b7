"""The columns of quantiles in a table of forecasts."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from crawler.errors import InputError
from crawler.game.forecast import Forecast
from strategies.compiled import Floats

DEFAULT_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def checked_levels(levels: Any) -> tuple[float, ...]:
    """The levels in order and without repeats, or the default ones for None. Raises InputError."""
    given = DEFAULT_LEVELS if levels is None else [levels] if isinstance(levels, Real | str) else list(levels)
    if not all(isinstance(level, Real) and 0 <= float(level) <= 1 for level in given):
        raise InputError("The levels are those of quantiles, from 0 to 1. For an 80% interval, give 0.1 and 0.9.")
    return tuple(sorted(set(map(float, given)))) or (0.5,)


def quantile_columns(forecasts: Sequence[Forecast], levels: Sequence[float]) -> dict[str, Floats]:
    """`median`, and a column such as `q0.05` for each other level, with a row for each forecast."""
    named = {"median": 0.5} | {f"q{level}": level for level in levels if level != 0.5}
    wanted = list(named.values())
    return dict(zip(named, np.array([each.quantiles(wanted) for each in forecasts]).T, strict=True))
