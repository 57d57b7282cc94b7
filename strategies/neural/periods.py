"""Finds the cycles in a series."""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.tracks import dot

SEASONS = 3
DAY, WEEK = 86400.0, 7 * 86400.0
SHORT, LONG = 8, 400


@vector_kernel
def find_periods(scaled: Floats, gap: float) -> Floats:
    """Three periods in points, 0 for none: the sharpest, the broadest and a longer one.

    They are only candidates, each judged later by how it forecasts; so where the data suggest nothing
    better, the day and the week stand in.
    """
    periods = np.zeros(SEASONS)
    count = len(scaled)
    if count < 12:
        return periods
    sharp, _ = _best_lag(_correlations(scaled[-1024:], SHORT), 0)
    broad_correlations = _correlations(scaled, LONG)
    broad, strength = _best_lag(broad_correlations, sharp)
    day, week = DAY / gap, WEEK / gap
    if 2 <= day < count - 8 and abs(day - sharp) > 0.5:
        day_strength = broad_correlations[min(round(day), len(broad_correlations) - 1)]
        whole_days = abs(broad / day - max(round(broad / day), 1)) < 0.1
        if whole_days or strength < max(day_strength, 0.0) + 0.3:
            broad = day
    periods[0], periods[1] = sharp, broad
    if 2 <= week < 0.85 * count:
        periods[2] = week
    elif 2 <= day < count - 8 and abs(day - sharp) > 0.5 and broad != day:
        periods[2] = day
    return periods


@vector_kernel
def _correlations(scaled: Floats, span: int) -> Floats:
    """The autocorrelations of what is left after a moving average over `span`, with extremes tamed."""
    count = len(scaled)
    left = np.empty(count, np.float32)
    average, size = 0.0, 1e-12
    for index in range(count):
        average += (scaled[index] - average) / min(index + 1, span)
        left[index] = scaled[index] - average
        size += abs(left[index]) / count
    mean = 0.0
    for index in range(count):
        left[index] = min(max(left[index] / size, -4), 4)
        mean += left[index] / count
    for index in range(count):
        left[index] -= mean
    variance = dot(left, left) / count + 1e-12
    found = np.empty(count * 2 // 3 if span == LONG else count // 2)
    for lag in range(len(found)):
        found[lag] = dot(left[lag:], left) / ((count - lag / 2) * variance)
    return found


@vector_kernel
def _best_lag(correlations: Floats, taken: float) -> tuple[float, float]:
    """The peak that stands highest over the dip before it, and its height. Short lags are preferred."""
    best, best_score, dip = 0, 0.0, 1.0
    for lag in range(1, len(correlations) - 1):
        here = correlations[lag]
        if here > correlations[lag - 1] and here >= correlations[lag + 1] and abs(lag - taken) > 0.04 * lag:
            score = min(here, here - dip) * (1 - 0.02 * np.log(lag))
            if lag > 1 and score > best_score:
                best, best_score = lag, score
        dip = min(dip, here)
    return float(best), best_score
