import warnings

import numpy as np
import pytest

from strategies import Series, arima, holt_winters
from strategies.baselines import Last, Mean, Zero
from strategies.classical import calmed
from strategies.var import VectorAutoregression
from tests.support import series, stamps


def fitted(kind, data, **options):
    strategy = kind(kind.Options(**options))
    strategy.adopt(strategy.fit(data, [1]))
    return strategy


def test_baselines():
    data = series(np.arange(20))
    assert [kind().predict(data, 3) for kind in (Last, Mean, Zero)] == [19, 13.5, 0]


@pytest.mark.parametrize("order", [(2, 0, 1), (1, 1, 1), (1, 2, 0)])
def test_arima_forecasts_as_statsmodels_does(order):
    from statsmodels.tsa.arima.model import ARIMA
    from statsmodels.tsa.arima_process import ArmaProcess

    values = ArmaProcess([1, -0.6], [1, 0.3]).generate_sample(400, distrvs=np.random.default_rng(0).standard_normal)
    for _ in range(order[1]):
        values = values.cumsum()
    ours = fitted(arima.Arima, series(values), order=order)
    with warnings.catch_warnings(action="ignore"):
        theirs = ARIMA(values - values.mean(), order=order, trend="n").filter([*ours.model.ar, *ours.model.ma, 1.0])
    expected = values.mean() + theirs.forecast(8)
    assert [ours.predict(series(values), step) for step in range(1, 9)] == pytest.approx(expected, abs=1e-6)
    assert ours.model.ar.sum() == pytest.approx(0.6, abs=0.15)


def test_arima_differences_a_walk_and_not_noise():
    noise = np.random.default_rng(0).standard_normal(300)
    assert [fitted(arima.Arima, series(each)).model.differences for each in (noise, noise.cumsum())] == [0, 1]


def test_holt_winters_finds_the_season_and_forecasts_as_statsmodels_does():
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    rows = np.arange(310)
    truth = 0.02 * rows + 3 * np.sin(2 * np.pi * rows / 12)
    values = (truth + 0.2 * np.random.default_rng(0).standard_normal(310))[:300]
    ours = fitted(holt_winters.HoltWinters, series(values))
    predictions = [ours.predict(series(values), step) for step in range(1, 11)]
    alpha, beta, gamma, damping, period = ours.model
    assert period == 12
    assert predictions == pytest.approx(truth[300:], abs=0.4)
    level, season = holt_winters._start(values, 12)
    start = {"initial_level": level, "initial_trend": 0.0, "initial_seasonal": season}
    model = ExponentialSmoothing(
        values, "add", True, "add", seasonal_periods=12, initialization_method="known", **start
    )
    theirs = model.fit(alpha, beta, gamma, damping_trend=damping, optimized=False)
    assert predictions == pytest.approx(theirs.forecast(10), abs=1e-6)


def test_var_finds_the_sibling_that_leads():
    rng = np.random.default_rng(0)
    leader, times = 1e6 * rng.standard_normal(401), stamps(401)
    follower = 5 + 1e-6 * np.roll(leader, 2) + 0.05 * rng.standard_normal(401)
    others = {"noise": rng.standard_normal(401), "leader": leader, "copy": 2 * leader, "flat": np.ones(401)}
    group = {name: Series(name, times, values, 401) for name, values in others.items()}
    known = Series("follower", times[:399], follower[:399], 399, group)
    strategy = fitted(VectorAutoregression, known)
    assert [strategy.predict(known, step) for step in (1, 2)] == pytest.approx(follower[399:], abs=0.2)


def test_calmed_removes_an_absurd_value_and_leaves_the_ordinary():
    values = np.random.default_rng(0).standard_t(3, 200)
    assert calmed(values) == pytest.approx(values)
    values[150] = 1e90
    assert np.abs(calmed(values)).max() < 20


def test_calmed_leaves_busy_days_between_quiet_nights():
    values = np.maximum(1000 * np.sin(np.arange(300) / 16), 0) + 1e-3 * np.random.default_rng(0).standard_normal(300)
    assert calmed(values) == pytest.approx(values, abs=1e-9)
