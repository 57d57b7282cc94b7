"""Simple point forecasts, replayed over the recent past so that the network can see how each has done."""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.periods import SEASONS
from strategies.neural.seasons import OFFSET, PROFILE, TYPICAL
from strategies.neural.tracks import CHANGE, CURVE, LEVEL_TRACKS, SLOPE_FAST, SLOPE_SLOW, VALUE

FIRST_TREND = LEVEL_TRACKS
FIRST_SEASONAL = FIRST_TREND + 6
FIRST_MEDIAN = FIRST_SEASONAL + 4 * SEASONS
FIRST_REGRESSION = FIRST_MEDIAN + 2
EXPERTS = FIRST_REGRESSION + 2

JUDGED = 256
HALF_LIVES = (3.0, 16.0, 120.0)
FADING = np.array([0.5 ** (np.arange(JUDGED)[::-1] / half_life) for half_life in HALF_LIVES], np.float32)
FADING[FADING < 1e-9] = 0
TOTALS = FADING[:, ::-1].cumsum(axis=1)
STURDY, BIAS, MARKS = 3, 4, 5
"""An expert's marks: its mean absolute error at each half-life, one that wild errors sway less, and its bias."""


@vector_kernel
def target_offset(period: float, step: int) -> int:
    """How far ahead to read a seasonal track: the target's phase, in a cycle that is already known."""
    return step - round(period) * ((step - 1) // round(period))


@vector_kernel
def predict(
    tracks: Floats, seasons: Floats, periods: Floats, zero: float, step: int, first: int, last: int, into: Floats
) -> None:
    """Fill `into[expert, origin - first]`. `zero` is where 0 lies if no value is negative, and NaN otherwise."""
    size = last - first
    for track in range(LEVEL_TRACKS):
        source, row = tracks[track, first:last], into[track]
        for origin in range(size):
            row[origin] = source[origin]
    values, averages = tracks[VALUE, first:last], tracks[2, first:last]
    changes, slopes = tracks[CHANGE, first:last], tracks[SLOPE_FAST, first:last]
    slow_slopes, curves = tracks[SLOPE_SLOW, first:last], tracks[CURVE, first:last]
    far, damped = np.float32(step), np.float32(9 * (1 - 0.9**step))
    bent = np.float32(step * (step + 1) / 2 + 1.86 * step)
    positive = not np.isnan(zero)
    floor, one = np.float32(zero if positive else 0), np.float32(1)
    for origin in range(size):
        into[FIRST_TREND, origin] = values[origin] + far * changes[origin]
    for origin in range(size):
        into[FIRST_TREND + 1, origin] = values[origin] + far * slopes[origin]
    for origin in range(size):
        into[FIRST_TREND + 2, origin] = values[origin] + damped * slopes[origin]
    for origin in range(size):
        into[FIRST_TREND + 3, origin] = averages[origin] + (far + np.float32(3)) * slow_slopes[origin]
    for origin in range(size):
        into[FIRST_TREND + 4, origin] = values[origin] + far * slopes[origin] + bent * curves[origin]
    for origin in range(size):
        height = values[origin] - floor
        growth = far * changes[origin] / (abs(height - changes[origin]) + np.float32(1e-3))
        factor = one + min(max(growth, np.float32(-4)), np.float32(1.5)) / np.float32(8)
        factor *= factor
        factor *= factor
        into[FIRST_TREND + 5, origin] = values[origin] + (height * (factor * factor - one) if positive else floor)

    for season in range(SEASONS):
        expert = FIRST_SEASONAL + 4 * season
        if periods[season] == 0:
            for variant in range(4):
                for origin in range(size):
                    into[expert + variant, origin] = values[origin]
            continue
        ahead = target_offset(periods[season], step)
        now, offsets = seasons[season, PROFILE, first:last], seasons[season, OFFSET, first:last]
        then, typical = seasons[season, PROFILE, first + ahead :], seasons[season, TYPICAL, first + ahead :]
        for origin in range(size):
            into[expert, origin] = values[origin] + then[origin] - now[origin]
        for origin in range(size):
            into[expert + 1, origin] = then[origin] + offsets[origin]
        for origin in range(size):
            into[expert + 2, origin] = typical[origin]
        for origin in range(size):
            share = (then[origin] - floor + one) / (abs(now[origin] - floor) + one) if positive else np.float32(0.5)
            into[expert + 3, origin] = then[origin] + min(share, np.float32(4)) * (values[origin] - now[origin])


@vector_kernel
def predict_medians(medians: Floats, into: Floats) -> None:
    """The two experts that expect the middle of the recent and of the long past, whatever the origin."""
    for which in range(2):
        for origin in range(into.shape[1]):
            into[FIRST_MEDIAN + which, origin] = medians[which]


@vector_kernel
def mark(predictions: Floats, outcomes: Floats, cap: float, marks: Floats) -> None:
    """Fill `marks` for one expert. No error counts for more than `cap`."""
    size = len(outcomes)
    quick, medium, slow = FADING[0, JUDGED - size :], FADING[1, JUDGED - size :], FADING[2, JUDGED - size :]
    first = second = third = roots = bias = np.float32(0)
    limit = np.float32(cap)
    for origin in range(size):
        error = min(max(outcomes[origin] - predictions[origin], -limit), limit)
        first += quick[origin] * abs(error)
        second += medium[origin] * abs(error)
        third += slow[origin] * abs(error)
        roots += (slow[origin] + np.float32(2) * medium[origin]) * np.sqrt(abs(error))
        bias += quick[origin] * error
    marks[0], marks[1] = first / TOTALS[0, size - 1], second / TOTALS[1, size - 1]
    marks[2], marks[BIAS] = third / TOTALS[2, size - 1], bias / TOTALS[0, size - 1]
    marks[STURDY] = (roots / (TOTALS[2, size - 1] + 2 * TOTALS[1, size - 1])) ** 2
