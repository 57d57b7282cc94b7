"""The default ensemble as a whole, on the series that break forecasters."""

import numpy as np
import pytest

from crawler.forecasting.fits import own_fits
from crawler.game.placement import place
from crawler.game.rules import Terms
from strategies.check import awkward_series
from tests.support import pipeline, stamps

NORMAL_WIDTH = 2.563
"""Of the central 80%."""
RNG = np.random.default_rng(0)
SERIES = [
    *awkward_series(),
    ("one point", np.array([3.0]), 0),
    ("a negative absurd value", np.concatenate([RNG.normal(10, 1, 149), [-1e99], RNG.normal(10, 1, 50)]), 1),
    ("a scale of -1e-12", RNG.normal(-1e-11, 1e-12, 200), 1e-12),
]


@pytest.mark.parametrize(("name", "values", "deviation"), SERIES, ids=[each[0] for each in SERIES])
def test_the_forecast_is_right_fifty_points_later(name, values, deviation):
    played, times = pipeline(), stamps(len(values))
    for row in range(len(values)):
        played.observe(times[row : row + 1], values[row : row + 1])
        for fit in own_fits(played):
            fit.land(fit.call()())
        forecasts = played.forecast()
        for rules in ("nearest", "classic"):
            scenarios = place(forecasts[row % 4], Terms(rules))
            assert (scenarios.shape, np.abs(scenarios).max() <= 1e100) == ((225,), True)
    for forecast in forecasts:
        low, median, high = forecast.quantiles([0.1, 0.5, 0.9])
        if not deviation:
            assert median == pytest.approx(values[-1])
            continue
        # An hour ahead, a stream that has jumped once may well do so again.
        widest = 2 if forecast.delay < 1000 else 10
        assert 0.5 < (high - low) / (NORMAL_WIDTH * deviation) < widest, forecast.delay
        assert abs(median - values[-50:].mean()) < widest * deviation / 2, forecast.delay
