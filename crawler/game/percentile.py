"""Where a value falls among the community's scenarios."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from crawler.game.rules import CLASSIC_NOISE, NEAREST_NOISE, Rules
from strategies.compiled import Floats

MIN_LEVEL = 1e-12
TAIL_SHAPE = 0.1
"""Of the Pareto tail beyond the outermost scenario: a little heavier than an exponential's."""
_TAIL_RANK, _TAIL_SPAN = 4, 2.197
"""Nine times as much lies beyond the fifth scenario as beyond the first, and this is ln 9."""

_NORMAL = NormalDist()


class Percentile(NamedTuple):
    """A value's place among the scenarios, as a level between 0 and 1."""

    level: float
    drawn: bool
    """Whether the value tied with several scenarios, so that its place among them was drawn at random."""


def percentile(rules: Rules, submissions: Sequence[Floats], value: float, draw: float) -> Percentile:
    """The mean of the players' percentiles, which is uniform if they are calibrated.

    Each submission is ascending. `draw` is uniform between 0 and 1, and breaks ties.
    """
    total, drawn = 0.0, False
    for scenarios in submissions:
        tolerance = _tie_tolerance(rules, scenarios, value)
        below = int(scenarios.searchsorted(value - tolerance))
        tied = int(scenarios.searchsorted(value + tolerance, "right")) - below
        total += (below + draw * tied if tied else _rank(scenarios, below, value, draw)) / len(scenarios)
        drawn |= tied > 1
    return Percentile(min(max(total / len(submissions), MIN_LEVEL), 1 - MIN_LEVEL), drawn)


def shares_at(submissions: Sequence[Floats], values: Floats) -> Floats:
    """The share of all scenarios at or below each value."""
    return np.mean([scenarios.searchsorted(values, "right") / len(scenarios) for scenarios in submissions], axis=0)


def z_score(level: float) -> float:
    """The standard normal quantile at this level."""
    return _NORMAL.inv_cdf(level)


def _tie_tolerance(rules: Rules, scenarios: Floats, value: float) -> float:
    """How near a scenario must be to count as equal, given the noise that the rules add."""
    if rules == "classic":
        return 10 * CLASSIC_NOISE * max(abs(value) / 1000, 1.0)
    quarter = len(scenarios) // 4
    body = scenarios.item(-1 - quarter) - scenarios.item(quarter)
    return min(NEAREST_NOISE * (abs(value) + body), 1e-4 * (scenarios.item(-1) - scenarios.item(0)))


def _rank(scenarios: Floats, below: int, value: float, draw: float) -> float:
    """The value's rank, interpolated with scenario k at k + 1/2, and from a Pareto tail beyond the outermost."""
    if 0 < below < len(scenarios):
        lower, upper = scenarios.item(below - 1), scenarios.item(below)
        return below - 0.5 + (value - lower) / (upper - lower)
    inwards = scenarios[::-1] if below else scenarios
    edge = inwards.item(0)
    scale = abs(inwards.item(_TAIL_RANK) - edge) / _TAIL_SPAN or abs(inwards.item(-1) - edge)
    beyond = (1 + TAIL_SHAPE * abs(value - edge) / scale) ** (-1 / TAIL_SHAPE) if scale else draw / 100
    return len(scenarios) - beyond / 2 if below else beyond / 2
