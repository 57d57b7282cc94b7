import numpy as np
import pytest

from strategies.neural import CrossStreamNetwork
from strategies.neural.head import OUTPUTS, quantiles_from
from strategies.neural.periods import find_periods
from strategies.neural.seasons import cycle_earlier
from tests.support import ROOT, series
from training.lessons import lessons


@pytest.mark.parametrize("period", [2, 7, 53, 200])
def test_a_cycle_of_any_period_is_found(period):
    rng = np.random.default_rng(0)
    values = (
        np.resize(rng.permutation(np.linspace(-2, 2, period)), 700)
        + rng.normal(0, 0.5, 700)
        + rng.normal(0, 0.1, 700).cumsum()
    )
    assert find_periods(np.float32(values), 1.0)[0] == period


def test_missing_rows_do_not_shift_the_phase():
    times = np.delete(np.arange(100.0), [40, 41, 42, 77])
    earlier = cycle_earlier(times, 1.0, 10.0, 2)
    assert times[earlier[[45, 80, -2, -1]]].tolist() == [times[45] - 10, times[80] - 10, 90, 91]


def test_every_kind_of_synthetic_stream_gets_a_sane_forecast():
    drawn = lessons(np.random.default_rng(99))
    for _ in range(1500):
        known, steps, _ = next(drawn)
        span = np.ptp(known.values)
        for forecast in CrossStreamNetwork().forecast(known, steps):
            assert (np.diff(forecast.values) >= 0).all()
            assert abs(forecast.median - known.values[-1]) <= 2 * span * steps[-1]


def test_training_and_forecasting_use_the_same_head():
    torch = pytest.importorskip("torch")
    from training.quantiles import quantiles

    rng = np.random.default_rng(0)
    _, locations, curves, frames = CrossStreamNetwork().describe(series(rng.poisson(9, 300)), [1, 8])
    outputs = rng.standard_normal((2, OUTPUTS), np.float32)
    trained = np.sort(quantiles(*map(torch.from_numpy, (outputs, locations, curves))).numpy())
    used = quantiles_from(outputs, locations, curves, frames)[:, 1:-1]
    assert used == pytest.approx(frames[:, :1] + frames[:, 1:] * trained, abs=1e-3)


def test_the_shipped_weights_are_small():
    weights = [path for folder in ("crawler", "strategies") for path in (ROOT / folder).rglob("weights.npz")]
    assert len(weights) == 2
    assert sum(path.stat().st_size for path in weights) < 2_000_000
