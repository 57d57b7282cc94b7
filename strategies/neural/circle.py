"""Angles and other values that wrap around: they are forecast unwound, and the forecast is wound up again."""

import numpy as np

from strategies.compiled import Floats
from strategies.distribution import Distribution
from strategies.neural.breaks import resets_on_schedule

MIN_WRAPS = 4
MAX_TURNS = 4


def find_circle(values: Floats, gap: float) -> tuple[float, float] | None:
    """Where the circle starts and its length, if leaps across the range are just small moves over its ends."""
    low, length = float(values.min()), float(np.ptp(values))
    moves = np.abs(np.diff(values))
    leaps = moves > length / 2
    if leaps.sum() < MIN_WRAPS:
        return None
    around = np.where(leaps, length - moves, moves)
    inside = np.mean(np.abs(values - low - length / 2) < 0.3 * length)
    if inside < 0.15 or np.median(around[leaps]) > length / 6 or around.mean() > length / 10:
        return None
    if resets_on_schedule(-np.append(0.0, leaps).cumsum(), gap):
        return None  # a sawtooth, such as a total for the year so far, is a cycle
    # The two ends are neighbours, not one value.
    distinct = np.unique(values)
    return low, length + float(np.median(np.diff(distinct)))


def unwound(values: Floats, length: float) -> Floats:
    """With the newest value left as it is."""
    turns = np.append(np.rint(np.diff(values) / length)[::-1].cumsum()[::-1], 0)
    return values + length * turns


def wound(forecast: Distribution, low: float, length: float) -> Distribution:
    values = forecast.values.clip(low - MAX_TURNS * length, low + MAX_TURNS * length)
    turns = range(int((values[0] - low) // length), int((values[-1] - low) // length) + 1)
    if len(turns) == 1:
        return Distribution(values - turns[0] * length, forecast.levels)
    laps, weights = [], []
    for turn in turns:
        start, end = low + turn * length, low + (turn + 1) * length
        lap = values.clip(start, end)
        levels = forecast.levels.clip(*np.interp([start, end], values, forecast.levels))
        if levels[-1] > levels[0]:
            laps.append(Distribution(lap - turn * length, (levels - levels[0]) / (levels[-1] - levels[0])))
            weights.append(levels[-1] - levels[0])
    return Distribution.mixture(laps, weights)
