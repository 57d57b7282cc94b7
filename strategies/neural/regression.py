"""A robust direct regression on lags, smoothers and seasonal tracks."""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.experts import FIRST_REGRESSION, target_offset
from strategies.neural.periods import SEASONS
from strategies.neural.seasons import OFFSET, PROFILE, TYPICAL
from strategies.neural.tracks import MEDIAN, STURDY_SLOW, VALUE, VOLATILITY
from strategies.numerics import solve_ridge

LAGS = 7
SMOOTHERS = np.array([2, 3, 4, 5, MEDIAN, STURDY_SLOW])
MAX_TERMS = LAGS + len(SMOOTHERS) + 3 * SEASONS + 1
OLDER_ORIGINS = 448
HELD_OUT = 96


@vector_kernel
def regress(
    tracks: Floats,
    seasons: Floats,
    periods: Floats,
    step: int,
    typical_change: float,
    unexplained: float,
    past: Floats,
    present: Floats,
) -> None:
    """Fill in the two regression experts: one with a long memory, one that favours the newest points.

    In `past`, the first is replayed without the newest points, as a fair test; the second is replayed with.
    """
    count = tracks.shape[1]
    end, judged = count - step, past.shape[1]
    start = max(end - OLDER_ORIGINS - HELD_OUT, LAGS)
    size = end - start
    for expert in range(FIRST_REGRESSION, FIRST_REGRESSION + 2):
        present[expert, 0] = present[VALUE, 0]
        for origin in range(judged):
            past[expert, origin] = past[VALUE, origin]
    if size < 12:
        return
    rows = np.empty((MAX_TERMS + 1, size), np.float32)
    newest = np.empty((MAX_TERMS, 1), np.float32)
    terms = _fill_terms(tracks, seasons, periods, step, start, end, rows)
    _fill_terms(tracks, seasons, periods, step, count - 1, count, newest)

    values, later, unrest = tracks[VALUE, start:end], tracks[VALUE, start + step :], tracks[VOLATILITY, start:end]
    weights, outcomes = np.empty(size, np.float32), rows[terms]
    usual, calm = np.float32(1 / (3 * typical_change + 1e-3)), np.float32(0.4 / max(typical_change, 1.0))
    for origin in range(size):
        outcomes[origin] = later[origin] - values[origin]
        # Wild times and wild outcomes count for less, which aims the fit nearer the median than the mean.
        wildness = abs(outcomes[origin]) * usual + (unrest[origin] + abs(rows[0, origin])) * calm
        weights[origin] = np.float32(1) / np.sqrt(np.float32(1) + wildness * wildness)
    for term in range(terms + 1):
        row = rows[term]
        for origin in range(size):
            row[origin] *= weights[origin]
    split = size - min(HELD_OUT, size // 3)
    older, newer = _products(rows, terms + 1, 0, split), _products(rows, terms + 1, split, size)
    for term in range(terms):
        # A term that has hardly varied must not get a huge coefficient.
        older[term, term] += 1e-5 * size + 1e-6 * (older[terms, terms] + newer[terms, terms])
    ridge = 2e-6 + unexplained * 1.5 * terms * np.sqrt(step) / size * (0.25 + 20 / size)
    tested = solve_ridge(older, older[terms, :terms], ridge)
    _add(older, newer, 1.5)
    whole = solve_ridge(older, older[terms, :terms], ridge)
    _add(older, newer, 8.0)
    recent = solve_ridge(older, older[terms, :terms], 2 * ridge)

    shown = min(judged, size)
    fits = np.zeros((2, shown), np.float32)
    for term in range(terms):
        present[FIRST_REGRESSION, 0] += whole[term] * newest[term, 0]
        present[FIRST_REGRESSION + 1, 0] += recent[term] * newest[term, 0]
        row, first, second = rows[term, size - shown :], np.float32(tested[term]), np.float32(whole[term])
        for origin in range(shown):
            fits[0, origin] += first * row[origin]
        for origin in range(shown):
            fits[1, origin] += second * row[origin]
    for fit in range(2):
        replayed, scales = past[FIRST_REGRESSION + fit, judged - shown :], weights[size - shown :]
        for origin in range(shown):
            replayed[origin] += fits[fit, origin] / scales[origin]


@vector_kernel
def _fill_terms(tracks: Floats, seasons: Floats, periods: Floats, step: int, start: int, end: int, rows: Floats) -> int:
    """The regressors at each origin, all relative to its value. Returns how many there are."""
    values = tracks[VALUE, start:end]
    term = 0
    for lag in range(1, LAGS + 1):
        _difference(tracks[VALUE, start - lag :], values, rows[term])
        term += 1
    for smoother in SMOOTHERS:
        _difference(tracks[smoother, start:], values, rows[term])
        term += 1
    for season in range(SEASONS):
        if periods[season]:
            ahead = start + target_offset(periods[season], step)
            then, offsets, row = seasons[season, PROFILE, ahead:], seasons[season, OFFSET, start:], rows[term + 1]
            _difference(then, seasons[season, PROFILE, start:end], rows[term])
            for origin in range(end - start):
                row[origin] = then[origin] + offsets[origin] - values[origin]
            _difference(seasons[season, TYPICAL, ahead:], values, rows[term + 2])
            # Until a season's first cycle is over, its tracks only echo the series.
            for origin in range(min(int(periods[season]), end) - start):
                rows[term, origin] = rows[term + 1, origin] = rows[term + 2, origin] = 0
            term += 3
    for origin in range(end - start):
        rows[term, origin] = 1
    return term + 1


@vector_kernel
def _difference(first: Floats, second: Floats, into: Floats) -> None:
    for index in range(len(second)):
        into[index] = first[index] - second[index]


@vector_kernel
def _products(rows: Floats, count: int, start: int, end: int) -> Floats:
    """The lower triangle of the rows' inner products, four at a time to spare loads."""
    products = np.zeros((count, count + 3))
    low, high = np.uint64(start), np.uint64(end)
    for row in range(count):
        for column in range(0, row + 1, 4):
            first = second = third = fourth = np.float32(0)
            one, two, three = min(column + 1, row), min(column + 2, row), min(column + 3, row)
            for index in range(low, high):
                value = rows[row, index]
                first += value * rows[column, index]
                second += value * rows[one, index]
                third += value * rows[two, index]
                fourth += value * rows[three, index]
            products[row, column], products[row, column + 1] = first, second
            products[row, column + 2], products[row, column + 3] = third, fourth
    return products


@vector_kernel
def _add(total: Floats, more: Floats, times: float) -> None:
    for row in range(total.shape[0]):
        for column in range(total.shape[1]):
            total[row, column] += times * more[row, column]
