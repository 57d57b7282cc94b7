"""Simple point forecasts, replayed over the recent past so that the network can see how each has done."""

from typing import Any

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.cycles import CYCLES
from strategies.neural.profiles import (
    FAST,
    FAST_RATE,
    FROM_FAST,
    FROM_ROBUST,
    FROM_SMOOTH,
    FROM_SMOOTH_LONG,
    LAST,
    LONG_RATIO,
    RATIO,
    READ,
    ROBUST,
    SLOW,
    SMOOTH,
)
from strategies.neural.tracks import (
    BEND,
    CHANGE,
    DRIFT,
    GROWTH,
    LEVEL_TRACKS,
    LINE,
    LINE_SLOPE,
    MEAN_4,
    SLOPE_FAST,
    SLOPE_SLOW,
    VALUE,
)

FIRST_TREND = LEVEL_TRACKS
FIRST_MEDIAN = FIRST_TREND + 9
FIRST_REGRESSION = FIRST_MEDIAN + 2
FIRST_SEASONAL = FIRST_REGRESSION + 2
PER_CYCLE = 11
EXPERTS = FIRST_SEASONAL + CYCLES * PER_CYCLE

JUDGED = 336
"""The newest points on which the experts are scored: two weeks of hours."""
HALF_LIVES = (3.0, 16.0, 150.0)
FADING = np.array([0.5 ** (np.arange(JUDGED)[::-1] / half_life) for half_life in HALF_LIVES], np.float32)
FADING[FADING < 1e-9] = 0
TOTALS = FADING[:, ::-1].cumsum(axis=1)
QUICK, MEDIUM, LONG, STURDY, IN_PHASE, BIAS = range(6)
"""An expert's scores: its mean absolute error at each half-life, one that wild errors sway less, one at the target's
phase alone, and its mean error lately."""
SCORES = 6


@vector_kernel
def predict(tracks: Floats, medians: Floats, zero: float, lead: float, first: int, size: int, into: Floats) -> None:
    """Fill `into[expert, origin - first]` for the levels, trends and medians. `zero` is NaN if a value is negative."""
    for track in range(LEVEL_TRACKS):
        _extend(tracks, track, VALUE, 0.0, first, size, into[track])
    _extend(tracks, VALUE, CHANGE, lead, first, size, into[FIRST_TREND])
    _extend(tracks, VALUE, SLOPE_FAST, lead, first, size, into[FIRST_TREND + 1])
    _extend(tracks, VALUE, SLOPE_FAST, 9 * (1 - 0.9**lead), first, size, into[FIRST_TREND + 2])
    _extend(tracks, MEAN_4, SLOPE_SLOW, lead + 3, first, size, into[FIRST_TREND + 3])
    _extend(tracks, VALUE, DRIFT, lead, first, size, into[FIRST_TREND + 4])
    _extend(tracks, LINE, LINE_SLOPE, lead, first, size, into[FIRST_TREND + 5])
    bends, straight, curved = tracks[BEND, first:], into[FIRST_TREND + 1], into[FIRST_TREND + 6]
    bent = np.float32(min(lead, 1e4) * (min(lead, 1e4) + 4.72) / 2)
    for origin in range(size):
        curved[origin] = straight[origin] + bent * bends[origin]
    values, changes, growths = tracks[VALUE, first:], tracks[CHANGE, first:], tracks[GROWTH, first:]
    floor, far = np.float32(zero if zero == zero else 0), np.float32(lead if zero == zero else 0)
    sudden, steady = into[FIRST_TREND + 7], into[FIRST_TREND + 8]
    for origin in range(size):
        height = values[origin] - floor
        rate = changes[origin] / (abs(height - changes[origin] / np.float32(2)) + np.float32(1e-3))
        sudden[origin] = values[origin] + height * _grown(min(far * rate, np.float32(1.5)))
    for origin in range(size):
        steady[origin] = values[origin] + (values[origin] - floor) * _grown(min(far * growths[origin], np.float32(8)))
    for which in range(2):
        row = into[FIRST_MEDIAN + which]
        for origin in range(size):
            row[origin] = medians[which]


@vector_kernel
def _extend(tracks: Floats, level: int, slope: int, lead: float, first: int, size: int, into: Floats) -> None:
    at, far = np.uint64(first), np.float32(lead)
    for origin in range(np.uint64(size)):
        into[origin] = tracks[np.uint64(level), at + origin] + far * tracks[np.uint64(slope), at + origin]


@vector_kernel
def _grown(exponent: Any) -> Any:
    """exp(x) - 1, in arithmetic that has vector instructions."""
    part = max(exponent, np.float32(-8)) / np.float32(16)
    factor = np.float32(1) + part * (np.float32(1) + part * (np.float32(0.5) + part / np.float32(6)))
    square = factor * factor
    fourth = square * square
    eighth = fourth * fourth
    return eighth * eighth - np.float32(1)


@vector_kernel
def predict_seasonal(
    values: Floats, now: Floats, residuals: Floats, then: Floats, zero: float, first: int, at: int, into: Floats
) -> None:
    """Fill one cycle's experts, `into[expert, origin - first]`. `then[profile, at:]` holds each origin's target."""
    size, start, ahead = np.uint64(into.shape[1]), np.uint64(first), np.uint64(at)
    floor, scales = np.float32(zero if zero == zero else 0), zero == zero
    for origin in range(size):
        into[0, origin] = then[LAST, ahead + origin]
    for origin in range(size):
        into[1, origin] = then[ROBUST, ahead + origin]
    for origin in range(size):
        into[2, origin] = then[SMOOTH, ahead + origin]
    for expert, profile in ((3, np.uint64(FAST)), (4, np.uint64(SLOW))):
        row = into[expert]
        for origin in range(size):
            move = then[profile, ahead + origin] - now[profile, start + origin]
            is_known = then[READ, ahead + origin] * now[READ, start + origin] > 0
            row[origin] = values[start + origin] + (move if is_known else np.float32(0))
    for expert, kind, residual in ((5, ROBUST, FROM_ROBUST), (6, SMOOTH, FROM_SMOOTH), (7, SMOOTH, FROM_SMOOTH_LONG)):
        row, shape, offsets, backs = into[expert], then[kind, at:], residuals[residual, first:], then[READ, at:]
        for origin in range(size):
            row[origin] = shape[origin] + min(backs[origin], np.float32(1)) * offsets[origin]
    for origin in range(size):
        # A steady drift leaves the fast profile 1 / FAST_RATE turns behind, and one more for each turn further back.
        back, usual = then[READ, ahead + origin], max(now[READ, start + origin], np.float32(1))
        turns = np.float32(1) + np.float32(FAST_RATE) * max(back / usual - np.float32(1), np.float32(0))
        into[8, origin] = then[FAST, ahead + origin] + min(back, turns) * residuals[FROM_FAST, start + origin]
    for expert, kind, residual in ((9, SLOW, RATIO), (10, SMOOTH, LONG_RATIO)):
        row, shape, ratios, backs = into[expert], then[kind, at:], residuals[residual, first:], then[READ, at:]
        plain = then[FAST, at:]
        for origin in range(size):
            scaled = floor + (shape[origin] - floor) * ratios[origin]
            row[origin] = scaled if scales and backs[origin] > 0 else plain[origin]


@vector_kernel
def score(predictions: Floats, outcomes: Floats, cap: float, scores: Floats) -> None:
    """Fill one expert's `scores`, and turn its predictions into their errors. None counts for more than `cap`."""
    size = len(outcomes)
    quick, medium, slow = FADING[0, JUDGED - size :], FADING[1, JUDGED - size :], FADING[2, JUDGED - size :]
    first = second = third = roots = bias = np.float32(0)
    limit = np.float32(cap)
    for origin in range(size):
        error = predictions[origin] = min(max(outcomes[origin] - predictions[origin], -limit), limit)
        first += quick[origin] * abs(error)
        second += medium[origin] * abs(error)
        third += slow[origin] * abs(error)
        roots += (slow[origin] + np.float32(2) * medium[origin]) * np.sqrt(abs(error))
        bias += quick[origin] * error
    scores[QUICK], scores[MEDIUM] = first / TOTALS[0, size - 1], second / TOTALS[1, size - 1]
    scores[LONG], scores[BIAS] = third / TOTALS[2, size - 1], bias / TOTALS[0, size - 1]
    scores[STURDY] = (roots / (TOTALS[2, size - 1] + 2 * TOTALS[1, size - 1])) ** 2


@vector_kernel
def score_in_phase(errors: Floats, weights: Floats, active: Floats, scores: Floats) -> None:
    """Fill each active expert's IN_PHASE score: its mean absolute error, with weights that sum to 1."""
    for expert in range(len(errors)):
        total = np.float32(0)
        for origin in range(len(weights) if expert == EXPERTS or active[expert] else 0):
            total += weights[origin] * abs(errors[expert, origin])
        scores[expert, IN_PHASE] = total


@vector_kernel
def anchor_weights(scores: Floats, active: Floats, step: int) -> Floats:
    """The weights of the anchor: a blend of the experts that have erred least, which the rest are measured from."""
    weights, least = np.zeros(EXPERTS), np.inf
    # Errors far ahead come in runs, so the latest say less.
    lately = 0.2 / (1 + step / 24)
    for expert in range(EXPERTS):
        # The second regression's replay has seen the outcomes.
        if active[expert] and expert != FIRST_REGRESSION + 1:
            own = scores[expert]
            weights[expert] = lately * own[MEDIUM] + 0.4 * own[LONG] + 0.5 * own[STURDY] + 1e-4
            least = min(least, weights[expert])
    total = 0.0
    for expert in range(EXPERTS):
        closeness = (least / weights[expert]) ** 16 if weights[expert] else 0.0
        weights[expert] = closeness if closeness > 0.02 else 0.0
        total += weights[expert]
    for expert in range(EXPERTS):
        weights[expert] /= total
    return weights
