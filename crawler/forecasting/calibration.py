"""Online recalibration: where too many outcomes fall below a quantile, that quantile moves up.

Levels are moved rather than values, so atoms stay where they are.
"""

import numpy as np

from crawler.forecasting.pending import SLOTS
from crawler.game.grid import snapped
from strategies.compiled import Floats, kernel
from strategies.knots import mass_below, quantiles_at

TRACKED_LEVELS = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
TAIL_WIDENING = np.array([0.1, 0.04, 0.0, 0.0, 0.0, 0.04, 0.1])
"""Far ahead, misses come in runs and are learned from late, so the tails start wider, by this times log(steps)."""
LEARNING_RATE = 0.004
DECAY = 0.999


class Calibration:
    """The state of one stream's recalibration, for each tracked target."""

    def __init__(self, tracks: int) -> None:
        self.sources = np.tile(TRACKED_LEVELS, (tracks, 1))
        """The pool's level that is given out as each tracked level."""
        self.stated_quantiles = np.zeros((tracks, SLOTS, len(TRACKED_LEVELS)))
        """Each tracked quantile of each pending forecast, as finally stated."""
        self.ties = np.zeros(self.stated_quantiles.shape, np.float32)
        """The share of a tie with each of those that counts as below."""


@kernel
def recalibrated(levels: Floats, learned: Floats, steps: int) -> Floats:
    """A pool's levels, mapped piecewise linearly so that each learned level becomes its tracked level."""
    sources = np.empty(len(TRACKED_LEVELS))
    for index in range(len(TRACKED_LEVELS)):
        beyond = np.rint(TRACKED_LEVELS[index]) - learned[index]
        sources[index] = learned[index] + beyond * TAIL_WIDENING[index] * np.log(min(steps, 64))
    moved = np.empty(len(levels))
    upper = 0
    for knot in range(len(levels)):
        while upper < len(TRACKED_LEVELS) and sources[upper] < levels[knot]:
            upper += 1
        old_low, new_low = (sources[upper - 1], TRACKED_LEVELS[upper - 1]) if upper else (0.0, 0.0)
        old_high, new_high = (sources[upper], TRACKED_LEVELS[upper]) if upper < len(TRACKED_LEVELS) else (1.0, 1.0)
        moved[knot] = min(new_low + (levels[knot] - old_low) / (old_high - old_low) * (new_high - new_low), new_high)
    moved[-1] = 1.0
    return moved


@kernel
def record_quantiles(
    values: Floats, levels: Floats, step: float, origin: float, scale: float, record: Floats, ties: Floats
) -> None:
    """Store a forecast's tracked quantiles in `record` and `ties`, to be compared with its outcome."""
    quantiles, radius = quantiles_at(values, levels, TRACKED_LEVELS), step / scale / 2
    for index in range(len(TRACKED_LEVELS)):
        stated = snapped(quantiles[index], step, origin, scale)
        below = mass_below(values, levels, stated - radius, False)
        tied = mass_below(values, levels, stated + radius, True) - below
        record[index] = stated
        ties[index] = min(max((TRACKED_LEVELS[index] - below) / tied, 0.0), 1.0) if tied > 0 else 0.5


@kernel
def update_calibration(record: Floats, ties: Floats, sources: Floats, truth: float, steps: int) -> None:
    """Learn from an outcome. Forecasts that overlap in time are correlated, so each counts for less."""
    rate = LEARNING_RATE / np.sqrt(np.sqrt(min(steps, SLOTS)))
    for index in range(len(TRACKED_LEVELS)):
        level, stated = TRACKED_LEVELS[index], record[index]
        below = ties[index] if abs(truth - stated) <= 1e-12 * abs(truth) else 1.0 * (truth < stated)
        room = min(sources[index], 1 - sources[index]) / min(level, 1 - level)
        shift = DECAY * (sources[index] - level) + rate * min(room, 1.0) * (level - below)
        sources[index] = min(max(level + shift, level / 20), 1 - (1 - level) / 20)
    for index in range(1, len(TRACKED_LEVELS)):
        min_gap = min(1 - sources[index - 1], TRACKED_LEVELS[index]) / 50
        sources[index] = max(sources[index], sources[index - 1] + min_gap)
