import numpy as np
import pytest
from scipy.signal import lfilter

from strategies.ar import DirectAutoregression
from tests.support import series


def process(coefficients, size=1500):
    return 50 + lfilter([1], [1, *-np.array(coefficients)], np.random.default_rng(0).standard_normal(size))


@pytest.mark.parametrize("step", [1, 4])
def test_learning_online_finds_the_true_forecast_for_each_horizon(step):
    values, strategy, misses = process([0.8]), DirectAutoregression(), []
    for known in range(10, len(values)):
        now = series(values[:known])
        strategy.learn(now, 1)
        strategy.forecast(now, [step])
        misses.append(strategy.predict(now, step) - (50 + 0.8**step * (values[known - 1] - 50)))
    assert np.abs(misses[-500:]).mean() < 0.15


def test_the_bic_chooses_the_order():
    strategy = DirectAutoregression()
    strategy.adopt(strategy.fit(series(process([0.2, 0, 0, 0, 0.6])), [1]))
    assert strategy.order == 5


def test_given_lags_see_nothing_newer():
    values = process([0, 0, 0, 0, -0.7])
    strategy = DirectAutoregression(DirectAutoregression.Options(lags="5-20", memory=2000))
    before = strategy.predict(series(values), 1)
    assert before == pytest.approx(50 - 0.7 * (values[-5] - 50), abs=0.5)
    values[-4:] += 100
    assert strategy.predict(series(values), 1) == before
