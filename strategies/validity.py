"""Refuses what a strategy or a post-processor returned unless it is a list of valid distributions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from strategies.distribution import Distribution
from strategies.knots import is_valid

MAX_KNOTS = 100_000
INVALID_KNOTS = "its quantiles are not finite and ascending, or their levels do not ascend from 0 to 1"
"""The reason that is given when `is_valid` fails."""


def check_shapes(given: Sequence[Distribution], count: int, may_abstain: bool) -> None:
    """Raise ValueError unless there are `count` distributions whose arrays are safe to pass to a kernel."""
    if len(given) != count and (len(given) or not may_abstain):
        raise ValueError(f"it returned {len(given)} distributions where {count} were asked for")
    for each in given:
        if not (each.values.shape == each.levels.shape == (each.values.size,) and 2 <= each.values.size <= MAX_KNOTS):
            raise ValueError(f"a distribution needs as many values as levels, from 2 to {MAX_KNOTS:,}")


def checked(given: Any, count: int, may_abstain: bool = False) -> list[Distribution]:
    """Plain copies of `count` distributions. Raises ValueError, saying what is wrong."""
    if not isinstance(given, list | tuple) or not all(isinstance(each, Distribution) for each in given):
        raise ValueError(f"it must return a list of Distribution, not {given!r:.60}")
    copies = [Distribution(np.array(each.values, float), np.array(each.levels, float)) for each in given]
    check_shapes(copies, count, may_abstain)
    if not all(is_valid(copy.values, copy.levels) for copy in copies):
        raise ValueError(INVALID_KNOTS)
    return copies
