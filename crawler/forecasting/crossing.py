"""When a series is expected to reach a limit."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from strategies import Series
from strategies.calendars.durations import DAY, WEEK
from strategies.compiled import Floats, Integers
from strategies.neural import CrossStreamNetwork

Side = Literal["above", "below"]

CHANCES = (0.05, 0.5, 0.95)
MIN_REACH_SECONDS, MIN_REACH_STEPS = 5 * WEEK, 120
GROWTH = 1.15
"""The ratio of one step that is tried to the one before."""
HOURS_TRIED = 8 * 24
"""Each of these is tried too, so that no day's peak is skipped."""


class Crossing(NamedTuple):
    """The first times, in epoch seconds, at which the value has a 5%, a 50% and a 95% chance of being past a limit.

    One that would come after `searched_until` is infinite. If the limit is reached already, all are the last point's.
    """

    earliest: float
    likely: float
    latest: float
    side: Side
    searched_until: float


def find_crossing(series: Series, limit: float, side: Side | None = None) -> Crossing:
    """When the series will be at or past the limit: on the given side, or else on the side that it is not on now.

    The forecast is the neural strategy's, since no other reaches weeks ahead.
    """
    now, value = series.times.item(-1), series.values.item(-1)
    side = side or ("above" if value <= limit else "below")
    sign = 1.0 if side == "above" else -1.0
    if sign * value >= sign * limit:
        return Crossing(now, now, now, side, now)
    times, quantiles = quantile_paths(series, _steps_to_try(series), CHANCES)
    earliest, likely, latest = (_first_time(times, path, sign * limit) for path in np.sort(sign * quantiles).T[::-1])
    return Crossing(earliest, likely, latest, side, times.item(-1))


def quantile_paths(series: Series, steps: Integers, levels: Sequence[float]) -> tuple[Floats, Floats]:
    """The times of the newest point and of these steps, and the quantiles [time, level] there."""
    now, forecasts = series.times.item(-1), CrossStreamNetwork().forecast(series, steps.tolist())
    quantiles = [np.full(len(levels), series.values[-1]), *(each.quantiles(levels) for each in forecasts)]
    return np.append(now, series.calendar.times_after(now, steps)), np.array(quantiles)


def _steps_to_try(series: Series) -> Integers:
    calendar, now = series.calendar, series.times.item(-1)
    reach = max(calendar.steps_to(now, [now + MIN_REACH_SECONDS]).item(), MIN_REACH_STEPS)
    geometric = np.geomspace(1, reach, round(np.log(reach) / np.log(GROWTH))).round()
    hourly = calendar.steps_to(now, now + DAY / 24 * np.arange(1, HOURS_TRIED + 1))
    each = np.arange(1, (MIN_REACH_STEPS if calendar.gap >= DAY / 2 else 24) + 1)  # skips no weekly or yearly peak
    return np.unique(np.concatenate([geometric, hourly, each]).astype(np.int64))


def _first_time(times: Floats, path: Floats, limit: float) -> float:
    """When a path that starts below the limit first reaches it, on a straight line between its points."""
    after = int(np.argmax(path >= limit))
    return float(np.interp(limit, path[after - 1 : after + 1], times[after - 1 : after + 1])) if after else np.inf
