"""Cuts a forecast into cells, within each of which every site (see payoff.py) has the same probability."""

import numpy as np

from crawler.game.grid import snapped
from crawler.game.placement.crowd import BANDS, ON_ATOMS
from crawler.game.placement.payoff import INNER, MAX_REACH, OUTER
from crawler.game.rules import CLASSIC_MAX_WINNERS
from strategies.compiled import Floats, kernel
from strategies.knots import mass_below

LOW, HIGH, MASS, SITES, CROWD, REACH = range(6)
"""A cell's ends, probability and sites; the rivals' scenarios on each site; the sites in an outer window."""
MAX_MAGNITUDE = 5e6
"""One scenario much beyond this would make the exchange add more noise to them all than the window holds."""


@kernel
def cells_of(
    values: Floats, levels: Floats, step: float, origin: float, scale: float, rivals: float, presence: Floats
) -> Floats:
    """The cells as a table [cell, column], in ascending order. `rivals` is the number of their scenarios."""
    coarse = step / scale > INNER
    cells = _grid_cells(values, levels, step, origin, scale) if coarse else _free_cells(values, levels, rivals)
    below, middle = 0.0, 0.0
    for cell in cells:
        band = min(int(BANDS * (below + cell[MASS] / 2)), BANDS - 1)
        middle = cell[LOW] if below < 0.5 else middle
        below += cell[MASS]
        on_atom = cell[LOW] == cell[HIGH] and cell[MASS] > 0.01
        cell[CROWD] = cell[MASS] / cell[SITES] * rivals * presence[ON_ATOMS if on_atom else band]
    for cell in cells:
        if max(abs(cell[LOW]), abs(cell[HIGH])) > max(MAX_MAGNITUDE, 10 * abs(middle)):
            cell[MASS] = 1e-30
    return cells


@kernel
def _grid_cells(values: Floats, levels: Floats, step: float, origin: float, scale: float) -> Floats:
    """The cells on a grid coarser than the inner window: the tick at each knot, and the runs of ticks between."""
    tick = step / scale
    reach = min(max(np.floor(OUTER / tick + 1e-6), 1), MAX_REACH)
    cells = np.zeros((2 * len(values), 6))
    size, previous, below = 0, -np.inf, 0.0
    for knot in range(len(values)):
        site = snapped(values[knot], step, origin, scale)
        if site <= previous:
            continue
        between = np.rint((site - previous) / tick) - 1 if size else 0.0
        if between > 0:
            through = mass_below(values, levels, site - tick / 2, True)
            cell = cells[size]
            cell[LOW], cell[HIGH], cell[SITES] = previous + tick / 2, site - tick / 2, between
            cell[MASS], cell[REACH] = max(through - below, 1e-30), reach
            size, below = size + 1, through
        through = mass_below(values, levels, site + tick / 2, True)
        cell = cells[size]
        cell[LOW] = cell[HIGH] = site
        cell[MASS], cell[SITES], cell[REACH] = max(through - below, 1e-30), 1, reach
        size, below, previous = size + 1, through, site
    return cells[:size]


@kernel
def _free_cells(values: Floats, levels: Floats, rivals: float) -> Floats:
    """The cells without a coarse grid: one for each stretch between knots, and one for each atom."""
    cells = np.zeros((len(values), 6))
    size = 0
    for knot in range(1, len(values)):
        low, high, mass = values[knot - 1], values[knot], levels[knot] - levels[knot - 1]
        if mass <= 0:
            continue
        if size and low == high == cells[size - 1, LOW]:
            cells[size - 1, MASS] += mass
            continue
        cell = cells[size]
        size += 1
        cell[LOW], cell[HIGH], cell[MASS], cell[SITES], cell[REACH] = low, high, mass, 1, 1
        if high > low:
            # Where the pool is dense, the cap on winners ends the window early.
            cell[SITES] = max((high - low) / INNER, mass * rivals / (CLASSIC_MAX_WINNERS / 2))
            cell[REACH] = MAX_REACH
        else:
            # An atom shares its window with what lies just above it.
            above = mass_below(values, levels, high + INNER, True) - mass_below(values, levels, high, True)
            near = min(above, CLASSIC_MAX_WINNERS / 2 / rivals)
            if near > mass:
                cell[SITES] = mass / near
    return cells[:size]
