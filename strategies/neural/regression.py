"""A robust direct regression on lags, smoothers and seasonal profiles."""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.cycles import CYCLES, MINOR
from strategies.neural.experts import FIRST_REGRESSION
from strategies.neural.profiles import FAST, FROM_SMOOTH_LONG, READ, ROBUST, SLOW, SMOOTH
from strategies.neural.tracks import MEAN_4, MEAN_10, MEAN_33, MEAN_125, MEDIAN, ROBUST_SLOW, VALUE, VOLATILITY
from strategies.numerics import LANES, copy_into, padded, solve_ridge

LAGS = 7
SMOOTHERS = np.array([MEAN_4, MEAN_10, MEAN_33, MEAN_125, MEDIAN, ROBUST_SLOW])
MAX_TERMS = LAGS + len(SMOOTHERS) + 4 * CYCLES + 1
MIN_ORIGINS = 12
HELD_OUT = 96


@vector_kernel
def regress(rows: Floats, tracks: Floats, step: int, typical_change: float, unexplained: float, past: Floats) -> Floats:
    """The coefficients of two fits to the terms in `rows`: one with a long memory, one that favours the newest points.

    Both are replayed into `past`: the first without the newest points, as a fair test, and the second with them.
    `rows` has a spare row at the end, and a column for each of the last origins whose outcome is known.
    """
    terms, size = len(rows) - 1, rows.shape[1]
    start, judged = tracks.shape[1] - step - size, past.shape[1]
    values, later, unrest = tracks[VALUE, start:], tracks[VALUE, start + step :], tracks[VOLATILITY, start:]
    weights, outcomes = np.empty(size, np.float32), rows[terms]
    usual, calm = np.float32(1 / (3 * typical_change + 1e-3)), np.float32(0.4 / max(typical_change, 1.0))
    for origin in range(size):
        outcomes[origin] = later[origin] - values[origin]
        # Wild times and wild outcomes count for less, which aims the fit nearer the median than the mean.
        wildness = abs(outcomes[origin]) * usual + (unrest[origin] + abs(rows[0, origin])) * calm
        weights[origin] = np.float32(1) / np.sqrt(np.float32(1) + wildness * wildness)
    # The older and the newer origins are each padded to whole vectors.
    split = size - min(HELD_OUT, size // 3)
    first, middle, end = padded(split) - split, padded(split), padded(split) + padded(size - split)
    weighted = np.empty((terms + 1, end), np.float32)
    for term in range(terms + 1):
        row, padded_row, into = rows[term], weighted[term], weighted[term, first:]
        for lane in range(LANES):
            padded_row[lane] = padded_row[end - LANES + lane] = 0
        for origin in range(size):
            into[origin] = row[origin] * weights[origin]
    older, newer = _products(weighted, terms + 1, 0, middle), _products(weighted, terms + 1, middle, end)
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
    coefficients, origins = np.empty((2, terms)), tracks[VALUE, start + size - judged : start + size]
    copy_into(origins, past[FIRST_REGRESSION])
    copy_into(origins, past[FIRST_REGRESSION + 1])
    fair, fitted = past[FIRST_REGRESSION, judged - shown :], past[FIRST_REGRESSION + 1, judged - shown :]
    for term in range(terms):
        coefficients[0, term], coefficients[1, term] = whole[term], recent[term]
        row, without, with_newest = rows[term, size - shown :], np.float32(tested[term]), np.float32(whole[term])
        for origin in range(shown):
            fair[origin] += without * row[origin]
            fitted[origin] += with_newest * row[origin]
    return coefficients


@vector_kernel
def regressors(
    tracks: Floats, now: Floats, residuals: Floats, then: Floats, has_cycle: Floats, start: int, at: int, size: int
) -> Floats:
    """[term, origin] for `size` origins from `start`, each relative to its value, and then a spare row.

    The seasonal arrays cover the last points of `tracks`, and `then[cycle, profile, at:]` holds the targets.
    """
    rows, values = np.empty((MAX_TERMS + 1, size), np.float32), tracks[VALUE, start:]
    term, first = 0, start - (tracks.shape[1] - now.shape[2])
    for lag in range(1, LAGS + 1):
        _difference(tracks[VALUE, start - lag :], values, rows[term])
        term += 1
    for smoother in SMOOTHERS:
        _difference(tracks[smoother, start:], values, rows[term])
        term += 1
    for cycle in range(CYCLES):
        if not has_cycle[cycle]:
            continue
        first_term, offsets, row = term, residuals[cycle, FROM_SMOOTH_LONG, first:], rows[term + 1]
        _difference(then[cycle, SLOW, at:], now[cycle, SLOW, first:], rows[term])
        _difference(then[cycle, SMOOTH, at:], values, row)
        for origin in range(size):
            row[origin] += offsets[origin]
        if cycle < MINOR:
            _difference(then[cycle, ROBUST, at:], values, rows[term + 2])
        else:
            _difference(then[cycle, FAST, at:], now[cycle, FAST, first:], rows[term + 2])
            _difference(now[cycle, FAST, first:], now[cycle, FAST, first - 1 :], rows[term + 3])
        term += 3 if cycle < MINOR else 4
        known_then, known_now = then[cycle, READ, at:], now[cycle, READ, first - 1 :]
        for own in range(first_term, term):
            row = rows[own]
            for origin in range(size):
                row[origin] *= min(known_then[origin] * known_now[origin], np.float32(1))
    for origin in range(size):
        rows[term, origin] = 1
    return rows[: term + 2]


@vector_kernel
def _difference(first: Floats, second: Floats, into: Floats) -> None:
    for index in range(len(into)):
        into[index] = first[index] - second[index]


@vector_kernel
def _products(rows: Floats, count: int, start: int, end: int) -> Floats:
    """The lower triangle of the rows' inner products, three by three to spare loads."""
    products, last = np.zeros((count + 2, count + 2)), count - 1
    for a in range(0, count, 3):
        b, c = min(a + 1, last), min(a + 2, last)
        for x in range(0, a + 1, 3):
            y, z = min(x + 1, last), min(x + 2, last)
            ax = ay = az = bx = by = bz = cx = cy = cz = np.float32(0)
            for index in range(np.uint64(start), np.uint64(end)):
                one, two, three = rows[x, index], rows[y, index], rows[z, index]
                ax, ay, az = ax + rows[a, index] * one, ay + rows[a, index] * two, az + rows[a, index] * three
                bx, by, bz = bx + rows[b, index] * one, by + rows[b, index] * two, bz + rows[b, index] * three
                cx, cy, cz = cx + rows[c, index] * one, cy + rows[c, index] * two, cz + rows[c, index] * three
            products[a, x], products[a, x + 1], products[a, x + 2] = ax, ay, az
            products[a + 1, x], products[a + 1, x + 1], products[a + 1, x + 2] = bx, by, bz
            products[a + 2, x], products[a + 2, x + 1], products[a + 2, x + 2] = cx, cy, cz
    return products


@vector_kernel
def _add(total: Floats, more: Floats, times: float) -> None:
    for row in range(total.shape[0]):
        for column in range(total.shape[1]):
            total[row, column] += times * more[row, column]
