import pickle

import numpy as np
import pytest

from crawler.forecasting.history import MAX_RECENT_POINTS, History, usable_points
from crawler.game.rules import DELAYS
from crawler.runtime.array_codec import decode, encode
from strategies import Series
from strategies.calendars import Calendar, Region
from tests.support import stamps


def steps_ahead(times, delays):
    return Calendar.learn(times).steps_for_delay(times, delays)


def history_of(times, values, batches=(), region=Region()):  # noqa: B008
    history = History("s", region)
    for own in np.split(np.arange(len(times)), batches):
        history.extend(times[own], values[own])
    return history


def tiers(series):
    return {width: (tier.last, tier.means.tobytes()) for width, tier in series.memory.tiers.items()}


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


def test_the_memory_holds_every_point_whatever_the_batches():
    times, values = 30.0 * np.arange(6000), np.random.default_rng(0).integers(0, 99, 6000).astype(float)
    whole = history_of(times, values).series
    assert np.allclose(whole.memory.tiers[300].means, values.reshape(-1, 10).mean(axis=1))
    assert tiers(history_of(times, values, [5, *range(2040, 2300), 5000, 5003]).series) == tiers(whole)


def test_an_earlier_view_remembers_nothing_later():
    times, values = stamps(5000), np.random.default_rng(0).integers(0, 99, 5000).astype(float)
    whole, then = history_of(times, values).series, history_of(times[:4703], values[:4703]).series
    then.group = {"other": whole}
    for view in (whole.before(297), whole.before(200).alone().before(97), then.siblings["other"]):
        assert tiers(pickle.loads(pickle.dumps(view))) == tiers(view) == tiers(then)
    assert not history_of(times[:2100], values[:2100]).series.before(60).memory.tiers


def test_a_series_made_by_hand_has_a_calendar_and_an_empty_memory():
    series = Series("s", stamps(9, every=300), np.ones(9), 9)
    assert (series.calendar.description, series.memory.tiers) == ("every 5 minutes", {})


@pytest.mark.parametrize("kind", ["opening hours", "months", "irregular"])
def test_a_restored_history_goes_on_as_the_original(kind):
    region, minutes = Region("Asia/Tokyo", "JP"), 60.0 * np.arange(45 * 1440)
    times = {
        "opening hours": minutes[minutes % 86400 < 6 * 3600],
        "months": np.arange("2000-01", "2009-01", dtype="M8[M]").astype("M8[s]").astype(float) - 9 * 3600,
        "irregular": np.random.default_rng(0).exponential(30, 3000).cumsum(),
    }[kind]
    original, restored = history_of(times[:-3], -times[:-3], [len(times) - 9], region), History("s", region)
    restored.restore({name: decode(*encode(part)) for name, part in original.state().items()})
    for history in (original, restored):
        history.extend(times[-3:], times[-3:])
    assert encode(restored.state()) == encode(original.state())
    assert restored.series.calendar.has_closures == (kind != "irregular")
    assert (restored.lowest, restored.highest) == (-times[-4], times[-1])


def test_after_a_change_of_time_zone_the_memory_follows_the_new_clock():
    times, tokyo = stamps(5000), Region("Asia/Tokyo")
    moved = History("s", tokyo)
    moved.restore(history_of(times, times % 777).state())
    assert tiers(moved.series)[300] == tiers(history_of(times, times % 777, region=tokyo).series)[300]


@pytest.mark.parametrize("seed", range(3))
def test_streams_that_share_their_stamps_keep_their_own_when_they_part(seed):
    rng, stamps = np.random.default_rng(seed), 1.7e9 + 60.0 * np.arange(2600)
    histories, given = [History(str(each)) for each in range(4)], [list(stamps[:2000]) for _ in range(4)]
    for history in histories:
        history.extend(stamps[:2000], stamps[:2000] % 7)
    for stamp in stamps[2000:]:
        for index in rng.permutation(4):
            if index < 2 or rng.random() < 0.99:
                given[index].append(stamp)
                histories[index].extend(np.array([stamp]), np.array([stamp % 7]))
            assert histories[index].series.times.tolist() == given[index][-2048:]
    assert all(np.array_equal(each.series.values, each.series.times % 7) for each in histories)
    assert np.shares_memory(histories[0].series.times, histories[1].series.times)
