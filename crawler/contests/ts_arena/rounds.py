"""A round as the arena announces it, and our entry in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # `crawler status` imports this module, and must not load numpy
    from strategies.compiled import Floats

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
MEDIAN = LEVELS.index(0.5)


class Round(NamedTuple):
    """One round. Times are epoch seconds."""

    id: int
    name: str
    closes: float
    """When registration ends."""
    start: float
    """The first time to forecast."""
    interval: float
    steps: int

    @property
    def end(self) -> float:
        return self.start + self.interval * self.steps

    def times(self) -> Floats:
        import numpy as np

        return self.start + self.interval * np.arange(self.steps)


class Score(NamedTuple):
    """The errors of one series' forecast, and of the naive forecast, which repeats the context's last value."""

    mase: float
    """The arena's metric: `mae` over `naive_mae`."""
    mae: float
    naive_mae: float
    quantile_loss: float
    """Twice the mean pinball loss, so that the naive forecast's is `naive_mae`."""


@dataclass
class SeriesEntry:
    """Our forecast of one series in a round, and what has come of it."""

    last_value: float
    quantiles: Floats
    """A row for each step, and a column for each of LEVELS."""
    outcomes: Floats
    """NaN where none is known yet."""
    accepted: bool = False
    score: Score | None = None


@dataclass
class Entry:
    """Our part in one round."""

    round: Round
    state: str = "open"
    """`open`, then `entered` or `missed`; after `entered`, `scored` or, for want of outcomes, `unscored`."""
    uploads: int = 0
    """How many were begun."""
    series: dict[str, SeriesEntry] = field(default_factory=dict)

    def accepted(self) -> dict[str, SeriesEntry]:
        return {name: each for name, each in self.series.items() if each.accepted}
