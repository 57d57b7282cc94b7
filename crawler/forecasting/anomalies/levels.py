"""A stream's level at three speeds, each with its usual error. An outlier moves them only a little."""

from typing import Any

import numpy as np

from crawler.forecasting.anomalies.cycle import robust_mean
from strategies.compiled import kernel

FAST, MEDIUM, SLOW = range(3)
RATES = np.array([0.42, 0.021, 0.0006])
MAX_PULL = 3.0
"""A point pulls a level as if it were at most this many usual errors away."""
SETTLING_POINTS = 30

LEVELS = np.dtype(
    [
        ("count", "i8"),
        ("time", "f8"),
        ("value", "f8"),
        ("gap", "f8"),  # a running median
        ("tick", "f8"),  # the least normal move, or zero if there was none
        ("means", "f8", 3),
        ("errors", "f8", 3),
        ("move", "f8"),  # the mean size of one
        ("cycle_error", "f8"),
        ("cycle_points", "i8"),
        ("run_points", "i8"),  # since the value last changed
        ("run_since", "f8"),
        ("usual_run", "i8"),  # the longest that raised no alert, or that came twice
        ("frozen_run", "i8"),  # the last that did
        ("is_run_accepted", "i8"),
    ]
)


@kernel
def advance(levels: Any, time: float, value: float) -> float:
    """Count a new point, and give the size of its move."""
    if levels.count == 0:
        levels.value, levels.gap = value, 60.0
        for speed in range(3):
            levels.means[speed] = value
    else:
        wait = time - levels.time
        levels.gap = wait if levels.count == 1 else min(max(wait, levels.gap / 1.05), levels.gap * 1.05)
    move = abs(value - levels.value)
    if move > 0 or levels.count == 0:
        levels.run_points, levels.run_since, levels.is_run_accepted = 0, time, 0
    levels.count, levels.time, levels.value = levels.count + 1, time, value
    levels.run_points += 1
    return move


@kernel
def learn_errors(levels: Any, move: float, discount: float, usual: float) -> None:
    """Learn from a point outside any incident. `usual` is the cycle's value for it, or NaN."""
    if move > 0:
        levels.tick = min(levels.tick, move) if levels.tick else move
    most = 4.0 if levels.count > SETTLING_POINTS else np.inf
    for speed in range(3):
        error = abs(levels.value - levels.means[speed])
        levels.errors[speed] = robust_mean(levels.errors[speed], error, levels.count, 0.005, most)
    levels.move = robust_mean(levels.move, discount * move, levels.count, 0.002, np.inf)
    if not np.isnan(usual):
        levels.cycle_points += 1
        most = 4.0 if levels.cycle_points > SETTLING_POINTS else np.inf
        levels.cycle_error = robust_mean(
            levels.cycle_error, abs(levels.value - usual), levels.cycle_points, 0.002, most
        )


@kernel
def follow(levels: Any, in_incident: bool) -> None:
    """Move the levels towards the newest point. The slow one waits for an incident to end."""
    for speed in range(SLOW if in_incident else SLOW + 1):
        most = MAX_PULL * max(levels.errors[speed], levels.tick)
        pull = min(max(levels.value - levels.means[speed], -most), most)
        levels.means[speed] += max(RATES[speed], 1 / levels.count) * pull
