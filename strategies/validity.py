"""Refuses what a strategy or a post-processor returned unless it is a list of valid distributions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from strategies.distribution import Distribution, Quantiles
from strategies.knots import is_valid

MAX_KNOTS = 100_000
INVALID_KNOTS = "its quantiles are not finite and ascending, or their levels do not ascend from 0 to 1"
"""The reason that is given when `is_valid` fails."""


def check_shapes(given: Sequence[Distribution | None], count: int, may_abstain: bool) -> None:
    """Raise ValueError unless there are `count` distributions whose arrays are safe to pass to a kernel."""
    if len(given) != count and (len(given) or not may_abstain):
        raise ValueError(f"it returned {len(given)} distributions where {count} were asked for")
    for each in () if type(given) is Quantiles else given:
        if each is None and may_abstain:
            continue
        shape = () if each is None else each.values.shape
        if each is None or len(shape) != 1 or shape != each.levels.shape or not 2 <= shape[0] <= MAX_KNOTS:
            raise ValueError(f"a distribution needs as many values as levels, from 2 to {MAX_KNOTS:,}")


def checked(given: Any, count: int, may_abstain: bool = False) -> list[Any]:
    """Plain copies of `count` distributions, or None where it may abstain. Raises ValueError, saying what is wrong."""
    kinds = Distribution | None if may_abstain else Distribution
    if not isinstance(given, list | tuple | Quantiles) or not all(isinstance(each, kinds) for each in given):
        raise ValueError(f"it must return a list of Distribution, not {given!r:.60}")
    copies = [each and Distribution(np.array(each.values, float), np.array(each.levels, float)) for each in given]
    check_shapes(copies, count, may_abstain)
    if not all(is_valid(copy.values, copy.levels) for copy in copies if copy):
        raise ValueError(INVALID_KNOTS)
    return copies
