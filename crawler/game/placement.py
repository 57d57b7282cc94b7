"""Turns a forecast into the scenarios to submit."""

from crawler.game.forecast import Forecast
from crawler.game.rules import Terms
from crawler.game.settlement import classic_noise_scale
from strategies.compiled import Floats

LIFT = 2.0


def place(forecast: Forecast, terms: Terms) -> Floats:
    scenarios = forecast.scenarios(terms.scenarios)
    if terms.rules == "classic":
        # Only scenarios at or above the truth win, and noise would push half of those on an atom below it.
        scenarios += LIFT * classic_noise_scale(scenarios)
    return scenarios
