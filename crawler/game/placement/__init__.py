"""Turns a forecast into the scenarios to submit."""

import numpy as np

from crawler.game.forecast import Forecast
from crawler.game.placement.allocation import allocate, offset_against_noise, position_scenarios
from crawler.game.placement.cells import cells_of
from crawler.game.placement.crowd import DEFAULT_CROWD, CrowdShape
from crawler.game.placement.payoff import best_counts, best_offsets
from crawler.game.rules import Terms
from crawler.game.settlement import classic_noise_scale
from strategies.compiled import Floats

__all__ = ["CrowdShape", "place"]


def place(forecast: Forecast, terms: Terms, crowd: CrowdShape = DEFAULT_CROWD) -> Floats:
    """The scenarios to submit: under `nearest` the forecast's quantiles, under `classic` those that earn most."""
    if terms.rules == "nearest":
        return forecast.scenarios(terms.scenarios)
    distribution, grid = forecast.distribution, forecast.grid
    rivals = crowd.rivals * terms.scenarios
    cells = cells_of(distribution.values, distribution.levels, *grid, rivals, crowd.presence)
    counts = allocate(cells, best_counts(), terms.scenarios)
    scenarios, crowding = position_scenarios(cells, counts, *grid, terms.scenarios)
    low, high = forecast.bounds
    scenarios = np.minimum(scenarios, high)
    # Only scenarios above the truth win, so those on the high bound are raised against the noise like any others.
    return np.maximum(offset_against_noise(scenarios, crowding, best_offsets(), classic_noise_scale(scenarios)), low)
