"""Finds the ticks that a stream moves in, if it has any."""

import numpy as np

from crawler.game.grid import Grid
from strategies.compiled import Floats

RECENT = 256
SIGNIFICANT_DIGITS = 10
ROUND_MULTIPLES = np.array([1000, 500, 250, 100, 50, 25, 20, 10, 5])
MIN_SHARE_ON_GRID = 0.85
MIN_VALUES_FOR_ROUND_TICK = 12
MIN_VALUES_FOR_RATIO = 5


def find_grid(values: Floats) -> Grid:
    """The coarsest grid that holds the recent values, or nearly all of them."""
    distinct = np.unique(values[-RECENT:])
    size = max(abs(distinct[len(distinct) // 10]), abs(distinct[-1 - len(distinct) // 10]))
    distinct = distinct[np.abs(distinct) <= 1e4 * size]
    if len(distinct) < 2 or size < 1e-200:
        return Grid()
    # Decimal ticks are found in whole numbers, free of rounding.
    scale = 10.0 ** (SIGNIFICANT_DIGITS - 1 - int(np.floor(np.log10(size))))
    scaled = distinct * scale
    units = np.rint(scaled).astype(np.int64)
    if np.mean(np.abs(scaled - units) <= 1e-14 * np.abs(scaled)) >= MIN_SHARE_ON_GRID:
        decimal = _decimal_grid(units, scale)
        if decimal.tick * scale >= 10:
            return decimal
    return _ratio_grid(distinct)


def _decimal_grid(units: np.ndarray, scale: float) -> Grid:
    """The grid of values that are whole numbers once multiplied by `scale`."""
    tick, origin = int(np.gcd.reduce(np.diff(units))), int(units[0])
    if len(units) >= MIN_VALUES_FOR_ROUND_TICK:
        # Prices, say, are mostly whole cents, with the odd fraction.
        coarser = np.outer(10 ** np.arange(6, -1, -3), ROUND_MULTIPLES).ravel()
        coarser = coarser[coarser > tick]
        usual = np.flatnonzero((units[:, None] % coarser == 0).mean(axis=0) >= MIN_SHARE_ON_GRID)
        if len(usual):
            tick, origin = int(coarser[usual[0]]), 0
    elif tick and origin % tick == 0:
        # A few values are little evidence for a wide tick: 0 and 700 need not rule out 100.
        tick = int(np.gcd(tick, 10 ** int(np.log10(tick))))
    return Grid(float(tick), float(origin % tick), scale) if tick else Grid()


def _ratio_grid(distinct: Floats) -> Grid:
    """The grid whose tick is no decimal, such as 1/360, if the values lie on one."""
    span = distinct[-1] - distinct[0]
    ticks = round(span / max(np.diff(distinct).min(), span / 1e9))
    positions = (distinct - distinct[0]) * (ticks / span)
    if len(distinct) < MIN_VALUES_FOR_RATIO or ticks > 1e4 or np.abs(positions - positions.round()).max() > 1e-8:
        return Grid()
    return Grid(span / ticks, float(distinct[0]))
