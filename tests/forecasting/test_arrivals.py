import numpy as np
import pytest

from crawler.forecasting.arrivals import steps_ahead
from crawler.forecasting.history import MAX_RECENT_POINTS, History, usable_points
from crawler.game.rules import DELAYS
from tests.support import stamps


@pytest.mark.parametrize("rows", [2, 30, 500])
def test_one_minute_data_is_2_6_16_and_60_steps_ahead(rows):
    assert steps_ahead(stamps(rows), DELAYS) == [(2,), (6,), (16,), (60,)]


def test_a_delay_of_whole_periods_misses_that_arrival():
    assert steps_ahead(stamps(100, every=604800), [4 * 604800]) == [(5,)]


def test_irregular_arrivals_mix_step_counts():
    times = np.random.default_rng(0).exponential(30, 500).cumsum()
    short, long = steps_ahead(times, [70, 910])
    assert short == (2, 4)
    assert long[0] == pytest.approx(1 + 910 / 30, rel=0.2)


def test_points_are_ordered_and_the_unusable_are_counted():
    times = np.array([1, 5, 3, 5, 6, 7, np.nan, 8, 9.0])
    values = np.array([0, 50, 30, 51, np.nan, np.inf, 1, 1e300, 90])
    kept_times, kept_values, dropped = usable_points(times, values, 1.0)
    assert (kept_times.tolist(), kept_values.tolist(), dropped) == ([3, 5, 9], [30, 51, 90], 5)


def test_history_keeps_the_newest_points_whatever_the_batches():
    history, points = History("s"), np.arange(9000.0)
    for batch in np.split(points, [1, 2, 3000, 3001, 3200, 3300, 8999]):
        history.extend(batch, -batch)
        assert history.series.times.tolist() == points[: int(batch[-1]) + 1][-MAX_RECENT_POINTS:].tolist()
    assert (history.series.values == -history.series.times).all()
    assert history.series.count == 9000


@pytest.mark.parametrize("order", [np.sort, np.asarray], ids=["ordered", "shuffled"])
def test_where_a_time_repeats_the_last_value_is_kept(order):
    rng = np.random.default_rng(0)
    times, values = order(rng.integers(0, 100_000, 200_000).astype(float)), rng.normal(size=200_000)
    expected = dict(zip(times.tolist(), values.tolist(), strict=True))
    kept_times, kept_values, dropped = usable_points(times, values, -np.inf)
    assert list(zip(kept_times.tolist(), kept_values.tolist(), strict=True)) == sorted(expected.items())
    assert dropped == len(times) - len(expected)
