"""Finds the cycles in a series that the calendar does not give."""

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel
from strategies.memory import DAY, HOUR

SHORT_SPAN, LONG_SPAN = 8, 400
MAX_SHARP, MAX_BROAD = 400, 900
MIN_BROAD_STRENGTH = 0.17
BLOCK = 32
"""A loop over a multiple of this many values leaves none over for slow, single instructions."""


@vector_kernel
def find_periods(scaled: Floats, gap: float) -> Integers:
    """Two periods in points, 0 for none: that of the sharpest pattern and that of the broadest.

    They are only candidates, each judged later by how it forecasts. Whole days are left to the calendar.
    """
    periods, count = np.zeros(2, np.int64), len(scaled)
    if count < 12:
        return periods
    day = DAY / gap if gap < DAY / 1.5 else 0.0
    correlations = _correlations(scaled[-1024:], SHORT_SPAN, min(count // 2, MAX_SHARP))
    sharp, strength = _best_lag(correlations, 0, day)
    hour, noise = round(HOUR / gap), 1 / np.sqrt(min(count, 1024))
    # Jobs run by the hour, so the hour needs less evidence, and stands in for a multiple of itself.
    if 2 <= hour < len(correlations) and correlations[hour] > max(1.5 * noise, strength / 1.15 - 2 * noise):
        periods[0] = hour
    elif strength > min(2.9 * noise, 0.3):
        periods[0] = sharp
    broad, strength = _best_lag(_correlations(scaled, LONG_SPAN, min(count * 2 // 3, MAX_BROAD)), periods[0], day)
    periods[1] = broad if strength > MIN_BROAD_STRENGTH else 0
    return periods


@vector_kernel
def _correlations(scaled: Floats, span: int, lags: int) -> Floats:
    """The autocorrelations of what is left after a moving average over `span`, with extremes clipped."""
    count = len(scaled)
    left = np.zeros(count + BLOCK + 4, np.float32)
    average, size = 0.0, 1e-12
    for index in range(count):
        average += (scaled[index] - average) * (1 / min(index + 1, span))
        left[index] = scaled[index] - average
        size += abs(left[index]) * (1 / count)
    mean = 0.0
    for index in range(count):
        left[index] = min(max(left[index] / size, -4), 4)
        mean += left[index] * (1 / count)
    for index in range(count):
        left[index] -= mean
    found = np.empty(lags + 4)
    for lag in range(0, lags, 4):
        first = second = third = fourth = np.float32(0)
        later = left[lag:]
        for index in range(-((lag - count) // BLOCK) * BLOCK):
            first, second = first + left[index] * later[index], second + left[index] * later[index + 1]
            third, fourth = third + left[index] * later[index + 2], fourth + left[index] * later[index + 3]
        found[lag], found[lag + 1], found[lag + 2], found[lag + 3] = first, second, third, fourth
    variance = found[0] / count + 1e-12
    for lag in range(lags):
        found[lag] /= (count - lag / 2) * variance
    return found[:lags]


@vector_kernel
def _best_lag(correlations: Floats, taken: int, day: float) -> tuple[int, float]:
    """The peak that stands highest over the dip before it, and its height. Short lags are preferred."""
    best, best_score, dip = 0, 0.0, 1.0
    for lag in range(1, len(correlations) - 1):
        here = correlations[lag]
        if here > correlations[lag - 1] and here >= correlations[lag + 1] and abs(lag - taken) > 0.04 * lag:
            score = min(here, here - dip) * (1 - 0.02 * np.log(lag))
            is_whole_days = day > 0 and abs(lag - day * max(round(lag / day), 1)) < 0.01 * day + 0.5
            if lag > 1 and score > best_score and not is_whole_days:
                best, best_score = lag, score
        dip = min(dip, here)
    return best, best_score
