import json
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from crawler import Forecaster
from crawler.forecasting.history import History
from strategies import Series
from strategies.calendars import Region
from strategies.memory import DAY, Memory
from strategies.network import block_widths, load_network, run
from strategies.neural import CrossStreamNetwork
from strategies.neural.breaks import resets_on_schedule
from strategies.neural.cycles import BROAD, MAJOR, lay_out
from strategies.neural.head import OUTPUTS, quantiles_from
from strategies.neural.inference import described
from strategies.neural.inputs import INPUTS
from strategies.neural.periods import find_periods
from strategies.neural.resolution import NOTHING, Past, periods_in
from tests.support import ROOT
from training.sampling import game_moments, moments

MONDAY = pd.Timestamp("2024-01-01").timestamp()
GOLDEN = Path(__file__).parents[1] / "vectors" / "neural.json"


def past_of(values, every):
    times, memory = MONDAY + every * np.arange(len(values)), Memory()
    if len(values) > 2048:
        memory.extend(times, values, len(values), every)
    return Past(times[-2048:], values[-2048:], every, periods_in(values[-2048:], every), memory, NOTHING)


def forecasts(values, times, **settings):
    forecaster = Forecaster(**settings)
    forecaster.update(values, times)
    return forecaster.forecast()


@pytest.mark.parametrize("period", [2, 7, 53, 200])
def test_a_cycle_of_any_period_is_found(period):
    rng = np.random.default_rng(0)
    values = (
        np.resize(rng.permutation(np.linspace(-2, 2, period)), 700)
        + rng.normal(0, 0.5, 700)
        + rng.normal(0, 0.1, 700).cumsum()
    )
    assert find_periods(np.float32(values), 1.0)[0] == period


@pytest.mark.parametrize("growth", [0, 1])
@pytest.mark.parametrize("months", [30, 36, 48, 60, 120])
def test_a_total_for_the_year_so_far_starts_again_in_january(months, growth):
    rows = np.arange(months + 12)
    truth = (10 + growth * (rows // 12)) * (1 + rows % 12)
    values = truth[:months] + np.random.default_rng(0).normal(0, 1, months)
    found = forecasts(values, pd.date_range("2015-01-01", periods=months, freq="MS"), steps=12)
    assert [each.median for each in found] == pytest.approx(truth[months:], abs=0.08 * truth.max())


@pytest.mark.parametrize(
    ("runs", "gap", "expected"),
    [
        ([12, 12], 30.4 * DAY, True),
        ([9, 12], 30.4 * DAY, False),
        ([5, 40, 40, 17], 7.0, True),
        ([5, 40, 41, 17], 7.0, False),
        ([5, 40, 40, 41], 7.0, False),
        ([5, 40, 17], 7.0, False),
        ([20, 31, 28, 31, 9], DAY, True),
        ([100, 288, 200], 300.0, True),
        ([100, 280, 200], 300.0, False),
    ],
)
def test_only_resets_that_keep_to_a_schedule_are_a_cycle(runs, gap, expected):
    assert resets_on_schedule(np.concatenate([np.arange(float(run)) for run in runs]), float(gap)) == expected


def test_missing_rows_do_not_shift_the_phase():
    rows = np.delete(np.arange(300), [240, 241, 242, 277, 296])
    pattern = np.array([0, 9, 2, 7, 4, 1, 8, 3, 6, 5.0]) * 10
    values = pattern[rows % 10] + np.random.default_rng(0).normal(0, 0.3, len(rows))
    assert [each.median for each in forecasts(values, MONDAY + 7.0 * rows, steps=10)] == pytest.approx(pattern, abs=2)


def test_days_are_placed_in_their_month_and_year_as_pandas_dates_them():
    dates = pd.date_range("1895-01-01", "2105-01-01")
    times = (dates - pd.Timestamp(0)).total_seconds().to_numpy()
    scaled, periods = np.zeros(len(times), np.float32), np.zeros(2, np.int64)
    cycles = lay_out(times, scaled, float(DAY), scaled[:0], 0, periods, 100, NOTHING, NOTHING)
    in_month = np.where(dates.day <= 20, dates.day - 1, 30 - (dates.days_in_month - dates.day))
    assert (cycles[BROAD].positions % 31 == in_month).all()
    in_year = pd.Series(cycles[MAJOR].positions % 366).groupby([dates.month, dates.day])
    assert (in_year.nunique() == 1).all()
    assert in_year.first().nunique() == 366


def week_ahead(every):
    """For a clean weekly cycle with noise of size 1: each forecast's error, and its width over the noise's."""

    def level(times):
        hours, weekdays = times % DAY / 3600, (times - MONDAY) // DAY % 7
        return 50 + np.where(weekdays < 5, 30, 8) * np.exp(-(((hours - 13) / 3.5) ** 2))

    times = MONDAY + np.arange(0, 31.5 * DAY, every)
    values = level(times) + np.random.default_rng(every).standard_normal(len(times))
    horizons = 3600.0 * np.array([1, 6, 25, 49, 73, 97, 160])
    low, middle, high = np.array(
        [each.quantiles([0.1, 0.5, 0.9]) for each in forecasts(values, times, horizons=horizons)]
    ).T
    return middle - level(times[-1] + horizons), (high - low) / (2 * norm.ppf(0.9))


@pytest.mark.parametrize("every", [10, 60, 300, 900, 3600])
def test_the_week_is_remembered_at_any_cadence(every):
    assert np.abs(week_ahead(every)[0]).max() < 1.5


TOO_WIDE = pytest.mark.xfail(reason="at a noiseless cycle's peak the band is 2.1 times the noise's")


@pytest.mark.parametrize("every", [pytest.param(10, marks=TOO_WIDE), 60, 300, 900, 3600])
def test_the_band_days_ahead_is_about_that_of_a_point(every):
    widths = week_ahead(every)[1]
    assert widths.min() > 0.7
    assert widths.max() < 2


def test_the_year_is_remembered_in_hourly_points():
    times = MONDAY + 3600.0 * np.arange(3 * 8766)
    level = 12 - 10 * np.cos(2 * np.pi * (times - MONDAY) / (365.25 * DAY)) - 4 * np.cos(2 * np.pi * times / DAY)
    values = level + np.random.default_rng(0).standard_normal(len(times))
    cut = len(times) - 4500
    found = forecasts(values[:cut], times[:cut], horizons=[3600 * 4380, 3600 * 4392])
    assert [each.median for each in found] == pytest.approx(level[[cut + 4379, cut + 4391]], abs=2)


def test_an_hourly_job_is_foreseen_days_ahead():
    times = MONDAY + 60.0 * np.arange(30_000)
    values = 5 + 40 * (times % 3600 == 17 * 60) + np.random.default_rng(0).normal(0, 0.5, len(times))
    until_job = 2 * DAY + (17 * 60 - times[-1]) % 3600
    before, during = forecasts(values, times, horizons=[until_job - 600, until_job])
    assert (before.median, during.median) == pytest.approx((5, 45), abs=2)


def test_a_holiday_is_forecast_like_a_sunday():
    times = pd.date_range("2024-05-01", "2024-07-03 23:00", freq="h")
    is_off = (times.dayofweek >= 5) | times.normalize().isin(pd.to_datetime(["2024-05-27", "2024-06-19"]))
    values = 20 + np.where(is_off, 5, 60) * ((times.hour >= 8) & (times.hour < 18))
    values = values + np.random.default_rng(0).standard_normal(len(times))
    (told,), (not_told,) = (forecasts(values, times, horizons=["13h"], holidays=code) for code in ("US", None))
    assert (told.median, not_told.median) == pytest.approx((25, 80), abs=5)


TOO_NARROW = pytest.mark.xfail(reason="300 histories ahead the band is half of what an unknown drift calls for")


@pytest.mark.parametrize("steps", [10, 100, 1000, 10_000, pytest.param(1_000_000, marks=TOO_NARROW)])
def test_a_random_walk_spreads_as_it_should_when_its_drift_is_unknown(steps):
    widths = []
    for seed in range(12):
        values = np.random.default_rng(seed).standard_normal(3000).cumsum() - 1e4
        (forecast,) = forecasts(values, MONDAY + 60.0 * np.arange(3000), horizons=[60 * steps])
        widths.append(np.ptp(forecast.quantiles([0.1, 0.9])) / (2 * norm.ppf(0.9)))
    assert 0.5 < np.median(widths) / np.sqrt(steps + steps**2 / 3000) < 2.5


def test_equal_means_of_bins_do_not_hide_the_points():
    values = np.resize([0.0, 10.0], 5000)
    found = forecasts(values, MONDAY + 30.0 * np.arange(5000), horizons=[30 * 1001, 30 * 1002])
    assert [each.median for each in found] == pytest.approx([0, 10], abs=1)


def test_every_kind_of_game_stream_gets_a_sane_forecast():
    for past, steps, _, _ in islice(moments(np.random.default_rng(99), {game_moments: 1}), 1500):
        known = Series("", past.times, past.values, len(past.values))
        for forecast in CrossStreamNetwork().forecast(known, steps.astype(int).tolist()):
            assert (np.diff(forecast.values) >= 0).all()
            assert abs(forecast.median - known.values[-1]) <= 2 * np.ptp(known.values) * steps[-1]


def test_synthetic_streams_of_every_kind_get_calibrated_forecasts():
    layers, inside = load_network("strategies.neural", INPUTS), []
    for past, steps, times, outcomes in islice(moments(np.random.default_rng(99)), 1000):
        inputs, candidates, frames = described(past, steps, times)
        quantiles = quantiles_from(run(layers, inputs), candidates, frames)
        assert np.isfinite(quantiles).all()
        assert (np.diff(quantiles) >= 0).all()
        inside += ((quantiles[:, 5] <= outcomes) & (outcomes <= quantiles[:, -6])).tolist()
    assert np.mean(inside) == pytest.approx(0.9, abs=0.02)


def golden_rows():
    rows = np.arange(20_000.0)
    values = 40 + 10 * np.sin(2 * np.pi * rows / 288) + 5 * (rows % 12 == 0) + (rows * 0.7548777) ** 2 % 1 * 3
    past, steps = past_of(values, 300.0), np.array([3.0, 700.0])
    inputs, candidates, frames = described(past, steps, past.times[-1] + 300 * steps)
    widths = block_widths(INPUTS)
    blocks = zip(widths, np.split(inputs, np.cumsum(list(widths.values()))[:-1], axis=1), strict=True)
    # Each value counts by its place, so that a block in another order gives another sum.
    sums = {name: (block @ np.linspace(1, 2, block.shape[1]) / block.shape[1]).tolist() for name, block in blocks}
    quantiles = quantiles_from(run(load_network("strategies.neural", INPUTS), inputs), candidates, frames)
    return sums | {"quantiles": quantiles[:, [5, 14, 23]].ravel().tolist()}


def test_the_inputs_are_those_that_the_weights_were_trained_on():
    expected, found = json.loads(GOLDEN.read_text()), golden_rows()
    assert list(found) == list(expected)
    for name in found:
        assert found[name] == pytest.approx(expected[name], abs=0.01), name


def test_training_and_forecasting_use_the_same_head():
    torch = pytest.importorskip("torch")
    from training.quantiles import quantiles

    rng = np.random.default_rng(0)
    past, steps = past_of(rng.poisson(9, 5000).astype(float), 300.0), np.array([1.0, 8, 500])
    _, candidates, frames = described(past, steps, past.times[-1] + 300 * steps)
    outputs = rng.standard_normal((3, OUTPUTS), np.float32)
    trained = np.sort(quantiles(*map(torch.from_numpy, (outputs, candidates))).numpy())
    used = quantiles_from(outputs, candidates, frames)[:, 1:-1]
    assert used == pytest.approx(frames[:, :1] + frames[:, 1:] * trained, abs=1e-3)


def test_the_shipped_weights_are_small():
    weights = [path for folder in ("crawler", "strategies") for path in (ROOT / folder).rglob("weights.npz")]
    assert len(weights) == 2
    assert sum(path.stat().st_size for path in weights) < 2_000_000


def odd_stream(rng):
    """Any cadence, with jitter, bursts or long gaps, and values of any size that may stand still."""
    size = int(np.exp(rng.uniform(0, 9)))
    gaps = np.full(size, rng.choice([0.01, 1, 59, 300, 1300, 1750, 3600, 50_000, DAY, 3 * DAY, 30 * DAY, 400 * DAY]))
    gaps *= [1, rng.exponential(1, size) + 1e-3, np.where(rng.random(size) < 0.02, 500, 1), np.linspace(50, 1, size)][
        rng.integers(4)
    ]
    times = rng.choice([-2e9, 0, 1.7e9]) + gaps.cumsum()
    values = [rng.standard_normal(size), rng.standard_cauchy(size).cumsum(), rng.random(size) < 0.01, np.ones(size)]
    values = values[rng.integers(4)] * rng.choice([1e-90, 1, 1e90]) + rng.choice([0, 1e12])
    kept = max(times.searchsorted(2e10), 1)
    return times[:kept], values[:kept]


@pytest.mark.parametrize("seed", range(4))
def test_odd_streams_get_finite_forecasts_at_any_step(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        times, values = odd_stream(rng)
        history = History("odd.json", Region(rng.choice(["UTC", "America/New_York"]), rng.choice([None, "US"])))
        for rows in np.array_split(np.arange(len(times)), min(len(times), 3)):
            history.extend(times[rows], values[rows])
        steps = np.unique(np.exp(rng.uniform(0, np.log(1 + 3e9 / history.series.calendar.gap), 6)).astype(int))
        for forecast in CrossStreamNetwork().forecast(history.series, steps.tolist()):
            assert np.isfinite(forecast.values).all()
            assert (np.diff(forecast.values) >= 0).all()


def test_a_forecast_is_the_same_whichever_other_steps_are_asked_for():
    rows = np.arange(2048.0)
    series = Series("s", 60 * rows, np.sin(rows / 9) + np.random.default_rng(0).normal(size=2048), 2048)
    many, some = CrossStreamNetwork().forecast(series, range(1, 30_001)), [30_000, 1, 97, 15_000, 15_001]
    for step, alone in zip(some, CrossStreamNetwork().forecast(series, some), strict=True):
        assert alone.values == pytest.approx(many[step - 1].values, abs=1e-4)
