"""Shares the scenarios out among the cells, and sets each one down."""

import numpy as np

from crawler.game.grid import snapped
from crawler.game.placement.cells import CROWD, HIGH, LOW, MASS, REACH, SITES
from crawler.game.placement.payoff import CROWD_RANGE, INNER, LIFT_TABLE_SIZE, OUTER, PRICE_RANGE, TABLE_SIZE
from strategies.compiled import Floats, kernel

_PER_PRICE = (TABLE_SIZE - 1) / (PRICE_RANGE[1] - PRICE_RANGE[0])
_PER_CROWD = (TABLE_SIZE - 1) / (CROWD_RANGE[1] - CROWD_RANGE[0])


@kernel
def allocate(cells: Floats, table: Floats, total: int) -> Floats:
    """Scenarios for each cell, at the one price for a scenario that spends exactly `total`."""
    size = len(cells)
    rows, offsets = np.empty(size, np.int64), np.empty(size)
    likeliest = -np.inf
    for index in range(size):
        cell = cells[index]
        rows[index] = min(max(round((np.log(cell[CROWD] + 1e-300) - CROWD_RANGE[0]) * _PER_CROWD), 0), TABLE_SIZE - 1)
        offsets[index] = np.log(cell[MASS] / cell[SITES])
        likeliest = max(likeliest, offsets[index])
    cheap, dear = likeliest - 16, likeliest + PRICE_RANGE[1]
    # At either end: what is bought in each cell, and in all. The start is plain quantiles.
    bought = np.zeros((3, size + 1))
    for index in range(size):
        bought[0, index] = 2 * total * cells[index, MASS]
        bought[0, size] += bought[0, index]
    for _ in range(11):
        price = (cheap + dear) / 2
        bought[2, size] = 0
        for index in range(size):
            column = (price - offsets[index] - PRICE_RANGE[0]) * _PER_PRICE + 0.5
            each = table[int(cells[index, REACH]) - 1, rows[index], int(min(max(column, 0), TABLE_SIZE - 1))]
            bought[2, index] = each * cells[index, SITES]
            bought[2, size] += bought[2, index]
        too_many = bought[2, size] >= total
        cheap, dear = (price, dear) if too_many else (cheap, price)
        for index in range(size + 1):
            bought[0 if too_many else 1, index] = bought[2, index]
    along = (total - bought[1, size]) / (bought[0, size] - bought[1, size] + 1e-300)
    for index in range(size):
        bought[1, index] += along * (bought[0, index] - bought[1, index])
    return bought[1, :size]


@kernel
def spread_out(
    cells: Floats, counts: Floats, step: float, origin: float, scale: float, total: int
) -> tuple[Floats, Floats]:
    """The scenarios, evenly spaced within each cell, and the rivals' scenarios expected on each one's value."""
    scenarios, crowding = np.empty(total), np.zeros(total)
    tick = step / scale
    index, before = 0, 0.0
    for scenario in range(total):
        while index < len(cells) - 1 and before + counts[index] <= scenario + 0.5:
            before += counts[index]
            index += 1
        low, high, crowd, sites = cells[index, LOW], cells[index, HIGH], cells[index, CROWD], cells[index, SITES]
        value = low + (high - low) * min((scenario + 0.5 - before) / (counts[index] + 1e-300), 1.0)
        if high > low and tick <= INNER:
            # A scenario wins for outcomes below it, so it stands half its catchment higher.
            site = (high - low) / sites
            value += min(site / min(crowd + counts[index] / sites + 1e-9, 1.0), OUTER) / 2
        elif low == high or tick > INNER:
            crowding[scenario] = crowd
        scenarios[scenario] = snapped(value, step, origin, scale) if high > low else value
    return scenarios, crowding


@kernel
def lifted(scenarios: Floats, crowding: Floats, lifts: Floats, noise: float) -> Floats:
    """Raise each group of equal scenarios against the noise, which would put half of them below the truth."""
    first = 0
    while first < len(scenarios):
        value, end = scenarios[first], first + 1
        while end < len(scenarios) and scenarios[end] == value:
            end += 1
        ours = _half_octave(end - first) if end > first + 1 else 0
        lift = min(noise * lifts[ours, _half_octave(crowding[first]) if crowding[first] > 1 else 0], INNER / 2)
        for index in range(first, end):
            # The original back end's noise is too fine for large negative values, and it refuses duplicates.
            scenarios[index] += lift + (noise * (index - first) / len(scenarios) if value < -1000 else 0.0)
        first = end
    return scenarios


@kernel
def _half_octave(count: float) -> int:
    return min(round(2 * np.log2(count)), LIFT_TABLE_SIZE - 1)
