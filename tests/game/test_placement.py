import numpy as np
import pytest

from crawler.game.forecast import Forecast
from crawler.game.grid import Grid
from crawler.game.placement import CrowdShape, place
from crawler.game.rules import Terms
from crawler.game.settlement import classic_noise_scale, settle, with_classic_noise
from strategies import Distribution

CLASSIC = Terms("classic")


def normal(mean, deviation, tick=0.0):
    return Forecast(70, Distribution.normal(mean, deviation), Grid(tick))


def sticky(value, probability, forecast):
    mixed = Distribution.mixture([Distribution.point(value), forecast.distribution], [probability, 1 - probability])
    return forecast._replace(distribution=mixed)


KINDS = {
    **{f"spread {spread}": normal(1, spread) for spread in (1e-4, 3e-3, 0.03, 0.3, 3, 100)},
    **{f"tick {tick}, spread {spread}": normal(50, spread, tick) for tick, spread in [(1e-5, 3e-4), (1e-3, 0.02)]},
    **{f"cents, spread {spread}": normal(50, spread, 0.01) for spread in (0.01, 0.2, 5)},
    **{f"counts, spread {spread}": normal(500, spread, 1) for spread in (0.3, 4, 150)},
    "a die": Forecast(70, Distribution.from_atoms(range(1, 7))),
    "constant": Forecast(70, Distribution.point(3)),
    "a sticky price": sticky(7000, 0.3, normal(7000, 2, 0.01)),
    "a sticky rate": sticky(1.3, 0.1, normal(1.3, 2e-4, 1e-5)),
    "large": normal(2e6, 300, 100),
    "large and negative": normal(-2e6, 300, 100),
    "zeros with huge bursts": sticky(0, 0.8, normal(4e8, 1e8)),
}


def mean_pay(scenarios, rival, truths):
    rng, pay = np.random.default_rng(0), []
    for truth in truths:
        pool = np.array([with_classic_noise(scenarios, rng), with_classic_noise(rival, rng)])
        pay.append(settle("classic", pool, truth, rng).skill[0])
    return np.mean(pay)


@pytest.mark.parametrize("kind", KINDS)
def test_under_classic_it_never_earns_less_than_plain_quantiles(kind):
    forecast, rng = KINDS[kind], np.random.default_rng(0)
    truths = forecast.quantiles((np.arange(1500) + rng.random(1500)) / 1500)
    rival = forecast.quantiles((np.arange(225) + rng.random(225)) / 225)
    rival += 1.5 * classic_noise_scale(rival)
    placed = place(forecast, CLASSIC)
    assert placed.shape == (225,)
    assert mean_pay(placed, rival, truths) > mean_pay(forecast.scenarios(), rival, truths) - 0.015


def test_under_nearest_the_scenarios_are_the_forecast():
    scenarios = place(Forecast(70, Distribution.from_atoms([1, 2, 7], [1, 3, 5])), Terms())
    assert np.unique(scenarios, return_counts=True)[1].tolist() == [25, 75, 125]


def test_a_wide_forecast_tiles_its_mode_with_outer_windows():
    scenarios = place(normal(0, 1000), CLASSIC)
    assert np.abs(scenarios).max() < 300
    assert np.diff(scenarios).min() > 0.0499


def test_it_covers_values_that_the_crowd_leaves_empty():
    forecast = normal(500, 8, 1)
    values = place(forecast, CLASSIC, CrowdShape(1, np.full(7, 0.02))).round()
    assert len(set(values)) > len(set(forecast.scenarios()))
