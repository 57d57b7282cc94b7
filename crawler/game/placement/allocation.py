"""Allocates the scenarios among the cells, and gives each its value."""

import numpy as np

from crawler.game.grid import snapped
from crawler.game.placement.cells import CROWD, HIGH, LOW, MASS, REACH, SITES
from crawler.game.placement.payoff import CROWD_RANGE, INNER, OFFSET_TABLE_SIZE, OUTER, PRICE_RANGE, TABLE_SIZE
from strategies.compiled import Floats, kernel

_PER_PRICE = (TABLE_SIZE - 1) / (PRICE_RANGE[1] - PRICE_RANGE[0])
_PER_CROWD = (TABLE_SIZE - 1) / (CROWD_RANGE[1] - CROWD_RANGE[0])


@kernel
def allocate(cells: Floats, table: Floats, total: int) -> Floats:
    """The number of scenarios for each cell, by bisection on the price (a Lagrange multiplier) that uses `total`."""
    size = len(cells)
    rows, log_masses = np.empty(size, np.int64), np.empty(size)
    likeliest = -np.inf
    for index in range(size):
        cell = cells[index]
        rows[index] = min(max(round((np.log(cell[CROWD] + 1e-300) - CROWD_RANGE[0]) * _PER_CROWD), 0), TABLE_SIZE - 1)
        log_masses[index] = np.log(cell[MASS] / cell[SITES])
        likeliest = max(likeliest, log_masses[index])
    low_price, high_price = likeliest - 16, likeliest + PRICE_RANGE[1]
    # The rows are the counts at the low, high and trial prices; the last column is their sum.
    # The low price starts with counts in proportion to probability.
    counts_at = np.zeros((3, size + 1))
    for index in range(size):
        counts_at[0, index] = 2 * total * cells[index, MASS]
        counts_at[0, size] += counts_at[0, index]
    for _ in range(11):
        price = (low_price + high_price) / 2
        counts_at[2, size] = 0
        for index in range(size):
            column = (price - log_masses[index] - PRICE_RANGE[0]) * _PER_PRICE + 0.5
            each = table[int(cells[index, REACH]) - 1, rows[index], int(min(max(column, 0), TABLE_SIZE - 1))]
            counts_at[2, index] = each * cells[index, SITES]
            counts_at[2, size] += counts_at[2, index]
        too_many = counts_at[2, size] >= total
        low_price, high_price = (price, high_price) if too_many else (low_price, price)
        for index in range(size + 1):
            counts_at[0 if too_many else 1, index] = counts_at[2, index]
    along = (total - counts_at[1, size]) / (counts_at[0, size] - counts_at[1, size] + 1e-300)
    for index in range(size):
        counts_at[1, index] += along * (counts_at[0, index] - counts_at[1, index])
    return counts_at[1, :size]


@kernel
def position_scenarios(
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
            # A scenario wins for outcomes below it, so it goes higher by half the range that it wins.
            site = (high - low) / sites
            value += min(site / min(crowd + counts[index] / sites + 1e-9, 1.0), OUTER) / 2
        elif low == high or tick > INNER:
            crowding[scenario] = crowd
        scenarios[scenario] = snapped(value, step, origin, scale) if high > low else value
    return scenarios, crowding


@kernel
def offset_against_noise(scenarios: Floats, crowding: Floats, offsets: Floats, noise: float) -> Floats:
    """Raise each group of equal scenarios against the noise, which would put half of them below the truth."""
    first = 0
    while first < len(scenarios):
        value, end = scenarios[first], first + 1
        while end < len(scenarios) and scenarios[end] == value:
            end += 1
        ours = _half_octave(end - first) if end > first + 1 else 0
        offset = min(noise * offsets[ours, _half_octave(crowding[first]) if crowding[first] > 1 else 0], INNER / 2)
        for index in range(first, end):
            # The original back end's noise is too fine for large negative values, and it refuses duplicates.
            scenarios[index] += offset + (noise * (index - first) / len(scenarios) if value < -1000 else 0.0)
        first = end
    return scenarios


@kernel
def _half_octave(count: float) -> int:
    """The index of a count in the table of offsets."""
    return min(round(2 * np.log2(count)), OFFSET_TABLE_SIZE - 1)
