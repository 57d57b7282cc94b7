"""Refuses what a plugin returned unless it is a list of sound distributions."""

from typing import Any

import numpy as np

from strategies.distribution import Distribution

MAX_KNOTS = 100_000


def checked(given: Any, count: int, may_abstain: bool = False) -> list[Distribution]:
    """Plain copies of `count` distributions. Raises ValueError, saying what is wrong."""
    if not isinstance(given, list | tuple) or not all(isinstance(each, Distribution) for each in given):
        raise ValueError(f"it must return a list of Distribution, not {given!r:.60}")
    if len(given) != count and (given or not may_abstain):
        raise ValueError(f"it returned {len(given)} distributions where {count} were asked for")
    copies = [Distribution(np.array(each.values, float), np.array(each.levels, float)) for each in given]
    for copy in copies:
        values, levels = copy.values, copy.levels
        if values.ndim != 1 or values.shape != levels.shape or not 2 <= len(values) <= MAX_KNOTS:
            raise ValueError(f"a distribution needs as many values as levels, from 2 to {MAX_KNOTS:,}")
        if not (values[0] > -1e200 and values[-1] < 1e200 and (values[1:] >= values[:-1]).all()):
            raise ValueError("its quantiles are not finite and ascending")
        if not (levels[0] == 0 and levels[-1] == 1 and (levels[1:] >= levels[:-1]).all()):
            raise ValueError("its levels do not ascend from 0 to 1")
    return copies
