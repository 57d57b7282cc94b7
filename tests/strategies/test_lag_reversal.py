import numpy as np
import pytest

from strategies.lag_reversal import LagReversal
from tests.support import series

Y = np.random.default_rng(0).random(60)


def prediction(values, step, **options):
    strategy, known = LagReversal(LagReversal.Options(**options)), series(values)
    strategy.learn(known, len(values))
    return strategy.predict(known, step)


@pytest.mark.parametrize("step", [1, 2, 5])
def test_lags_count_back_from_the_target(step):
    t = len(Y) - 1 + step
    assert prediction(Y, step, centre=0.5) == 1 - Y[t - 5]
    assert prediction(Y, step, centre=0.5, lags="5-7") == 1 - np.mean([Y[t - 5], Y[t - 6], Y[t - 7]])


def test_a_lag_that_is_not_known_yet_moves_to_the_newest_value():
    assert prediction(Y, 9, centre=0.5) == 1 - Y[-1]
    assert prediction(Y, 6, centre=0.5, lags=[5, 7]) == 1 - np.mean([Y[-1], Y[-2]])


def test_the_centre_defaults_to_the_streams_own():
    assert prediction([99, 101] * 100, 5) == pytest.approx(99, abs=0.1)


def test_the_distribution_comes_from_its_own_matured_errors():
    rng = np.random.default_rng(1)
    values = list(rng.random(5))
    for row in range(600):
        values.append(1 - values[-5] + rng.normal(0, 0.5 if row < 300 else 0.01))
    strategy = LagReversal(LagReversal.Options(centre=0.5))
    for known in range(200, len(values) + 1):
        (forecast,) = strategy.forecast(series(values[:known]), [2])
    low, high = forecast.quantiles([0.16, 0.84])
    assert forecast.median == pytest.approx(1 - values[-4], abs=0.005)
    assert (high - low) / 2 == pytest.approx(0.01, rel=0.25)
