"""Turns a forecast into the scenarios to submit."""

from crawler.game.forecast import Forecast
from crawler.game.placement.cells import cells_of
from crawler.game.placement.crowd import DEFAULT_CROWD, CrowdShape
from crawler.game.placement.payoff import best_counts, best_lifts
from crawler.game.placement.spending import allocate, lifted, spread_out
from crawler.game.rules import Terms
from crawler.game.settlement import classic_noise_scale
from strategies.compiled import Floats

__all__ = ["CrowdShape", "place"]


def place(forecast: Forecast, terms: Terms, crowd: CrowdShape = DEFAULT_CROWD) -> Floats:
    """Under `nearest`, the honest forecast. Under `classic`, whatever should earn most against the crowd."""
    if terms.rules == "nearest":
        return forecast.scenarios(terms.scenarios)
    distribution, grid = forecast.distribution, forecast.grid
    rivals = crowd.rivals * terms.scenarios
    cells = cells_of(distribution.values, distribution.levels, *grid, rivals, crowd.presence)
    counts = allocate(cells, best_counts(), terms.scenarios)
    scenarios, crowding = spread_out(cells, counts, *grid, terms.scenarios)
    return lifted(scenarios, crowding, best_lifts(), classic_noise_scale(scenarios))
