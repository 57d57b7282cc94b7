"""The two sets of rules, and the terms on which an exchange plays."""

from dataclasses import dataclass
from typing import Literal

Rules = Literal["nearest", "classic"]

DELAYS = (70, 310, 910, 3555)
SCENARIOS = 225

CLASSIC_WINDOWS = (0.01, 0.1)
"""Full widths, of which only the half above the truth wins."""
CLASSIC_MAX_WINNERS = 50
CLASSIC_NOISE = 1e-7
CLASSIC_SUBSIDY = 0.1

NEAREST_WINNERS_PER_PLAYER = 5
NEAREST_NOISE = 1e-9

MAX_VALUE = 1e100
"""Larger values are treated like infinities; their squares would overflow."""


@dataclass(frozen=True)
class Terms:
    """An exchange's rules, delays and number of scenarios."""

    rules: Rules = "nearest"
    delays: tuple[int, ...] = DELAYS
    scenarios: int = SCENARIOS


def subsidy(rules: Rules, players: int) -> float:
    """What each player is given at a settlement, for a budget of 1, whatever their skill."""
    return CLASSIC_SUBSIDY / (players + 0.5) if rules == "classic" else 0.0
