import pickle
from zoneinfo import ZoneInfo

import holidays
import numpy as np
import pandas as pd
import pytest

from strategies.calendars import UTC, Calendar, Region

DAY = 86400
NEW_YORK = "America/New_York"
DELAYS = [70, 310, 910, 3555]


def seconds(index):
    return index.as_unit("ms").asi8 / 1000


def dates(freq, periods, start="2021-01-01", tz=None):
    return seconds(pd.date_range(start, periods=periods, freq=freq, tz=tz))


def market(freq, start="2024-01-08", end="2024-05-01", hours=("09:30", "15:59"), tz=NEW_YORK):
    index = pd.date_range(f"{start} {hours[0]}", end, freq=freq)
    index = index[index.indexer_between_time(*hours)]
    return index[index.dayofweek < 5].tz_localize(tz)


def currency(freq):
    index = pd.date_range("2024-01-08", "2024-05-01", freq=freq, tz=NEW_YORK)
    hour = index.dayofweek * 24 + index.hour
    return index[(hour < 4 * 24 + 17) | (hour >= 6 * 24 + 17)]


def predicts(times, cut, region=UTC, ahead=30, history=None, **options):
    history = times[max(cut - 2048, 0) : cut] if history is None else history
    calendar = Calendar.learn(history, region, **options)
    steps = np.arange(1, ahead + 1)
    future = times[cut : cut + ahead]
    np.testing.assert_allclose(calendar.times_after(times[cut - 1], steps), future, rtol=0, atol=1e-3)
    np.testing.assert_array_equal(calendar.steps_to(times[cut - 1], future), steps)
    far = np.array([1, 1000, 10**6, 10**9])
    np.testing.assert_array_equal(calendar.steps_to(times[cut - 1], calendar.times_after(times[cut - 1], far)), far)
    return calendar


@pytest.mark.parametrize(
    ("freq", "fewest", "description"),
    [
        ("5ms", 2, "every 5 milliseconds"),
        ("5min", 2, "every 5 minutes"),
        ("7h", 2, "every 7 hours"),
        ("D", 2, "every day"),
        ("2D", 2, "every 2 days"),
        ("W-FRI", 2, "every week"),
        ("14D", 4, "every 2 weeks"),
        ("30D", 4, "every 30 days"),
        ("B", 8, "weekdays"),
        ("MS", 2, "month starts"),
        ("ME", 2, "month ends"),
        ("BMS", 6, "first business day of each month"),
        ("BME", 3, "last business day of each month"),
        ("SMS", 3, "day 1 and day 15 of each month"),
        ("SME", 3, "day 15 and the last day of each month"),
        ("QS", 2, "quarter starts"),
        ("QE", 2, "quarter ends"),
        ("6MS", 2, "half-year starts"),
        ("YS", 2, "year starts"),
        ("YE", 2, "year ends"),
        (pd.offsets.CustomBusinessDay(weekmask="Mon Wed Fri"), 9, "Mondays, Wednesdays, Fridays"),
        (pd.offsets.CustomBusinessDay(weekmask="Mon Thu"), 8, "Mondays, Thursdays"),
    ],
)
def test_the_next_points_are_those_of_pandas(freq, fewest, description):
    times = dates(freq, 130)
    for cut in (fewest, fewest + 1, 20, 51, 100):
        assert predicts(times, cut).description == description


@pytest.mark.parametrize("day", [2, 20, 30])
def test_a_fixed_day_of_the_month(day):
    start = pd.Timestamp(2021, 1, day)
    times = seconds(pd.DatetimeIndex([start + pd.DateOffset(months=months) for months in range(60)]))
    for cut in (3, 14, 30):
        assert predicts(times, cut).description == f"day {day} of each month"


@pytest.mark.parametrize("freq", ["D", "B", "W-MON", "MS", "ME"])
@pytest.mark.parametrize("start", ["2021-01-04 08:00", "1961-01-02"])
def test_local_times_keep_across_clock_changes(freq, start):
    times = dates(freq, 400, start, ZoneInfo(NEW_YORK))
    for cut in (10, 60, 200):
        predicts(times, cut, Region(NEW_YORK), ahead=200)


@pytest.mark.parametrize("freq", ["D", "B", "6h", "MS"])
def test_points_at_a_fixed_time_in_utc_stay_there(freq):
    predicts(dates(freq, 1500, "2021-03-01 12:00"), 100, Region(NEW_YORK), ahead=1000)


def test_six_hourly_points_on_the_local_clock():
    times = seconds(pd.date_range("2021-03-01", periods=1500, freq="6h").tz_localize(NEW_YORK))
    predicts(times, 100, Region(NEW_YORK), ahead=1000)


@pytest.mark.parametrize("freq", ["1min", "5min", "30min", "1h"])
@pytest.mark.parametrize("hours", [("09:30", "15:59"), ("09:30", "16:00")])
def test_opening_hours(freq, hours):
    times = seconds(market(freq, hours=hours))
    for cut in np.linspace(0.3, 0.7, 7) * len(times):
        assert predicts(times, int(cut), Region(NEW_YORK), ahead=len(times) // 4).is_regular


@pytest.mark.parametrize(
    "clock", [["08:00", "12:30", "17:45"], ["09:00", "15:00"], ["09:00", "10:00", "11:00", "14:30"]]
)
def test_several_fixed_times_a_day(clock):
    index = pd.DatetimeIndex(
        [f"{day.date()} {time}" for day in pd.date_range("2024-02-01", periods=90) for time in clock]
    )
    for cut in (20, 21, 100):
        predicts(seconds(index.tz_localize(NEW_YORK)), cut, Region(NEW_YORK), ahead=70)


@pytest.mark.parametrize("index", [currency("1min"), currency("5min"), market("10s", hours=("09:30", "15:59:50"))])
def test_coarse_bins_show_the_week_that_recent_points_do_not(index):
    times, region = seconds(index), Region(NEW_YORK)
    for cut in (np.linspace(0.3, 0.7, 5) * len(times)).astype(int):
        bins = np.unique(region.to_local(times[:cut]) // 300) * 300
        predicts(times, cut, region, ahead=len(times) // 4, occupied=(bins[bins > bins[-1] - 36 * DAY], 300))


@pytest.mark.parametrize("seed", range(10))
def test_missing_rows_a_holiday_and_a_half_day_leave_the_hours(seed):
    index = market("30min")
    times, cut = seconds(index), 500
    day = index.strftime("%m-%d")
    kept = (np.random.default_rng(seed).random(len(times)) > 0.05) & (day != "02-19")
    kept &= (day != "02-23") | (index.hour < 13)
    kept[cut - 1] = True
    predicts(times, cut, Region(NEW_YORK), ahead=200, history=times[:cut][kept[:cut]])


def test_a_short_daily_break_is_found_among_missing_rows():
    index = pd.date_range("2024-01-01", periods=1500, freq="h")
    times = seconds(index[index.hour != 3])
    kept = np.append(np.random.default_rng(0).random(999) > 0.03, True)
    predicts(times, 1000, ahead=200, history=times[:1000][kept])


def test_hours_follow_a_clock_change_in_an_unknown_zone():
    index = market("1h")
    for day in ("2024-03-12 12:00", "2024-03-19", "2024-03-28"):
        predicts(seconds(index), index.searchsorted(pd.Timestamp(day, tz=NEW_YORK)), ahead=60)


@pytest.mark.parametrize("weekmask", ["1111100", "1111111"])
def test_holidays_are_skipped_only_by_streams_that_skip_them(weekmask):
    closed = list(holidays.country_holidays("DE", "BY", years=range(2021, 2026)))
    region = Region("Europe/Berlin", "DE-BY")
    for off in (closed, []):
        times = dates(pd.offsets.CustomBusinessDay(weekmask=weekmask, holidays=off), 900, tz="Europe/Berlin")
        for cut in (100, 250, 333):
            predicts(times, cut, region, ahead=500)


def test_opening_hours_and_business_months_skip_holidays():
    closed = list(holidays.country_holidays("US", years=range(2021, 2030)))
    index = market("1h", end="2025-02-01")
    predicts(seconds(index[~pd.Index(index.date).isin(closed)]), 400, Region(NEW_YORK, "US"), ahead=1300)
    predicts(dates(pd.offsets.CustomBusinessMonthBegin(holidays=closed), 80), 30, Region(holidays="US"))


def test_a_time_in_a_closure_means_the_point_before_it():
    closed = list(holidays.country_holidays("US", years=2021))
    times = dates(pd.offsets.CustomBusinessDay(holidays=closed), 200)
    calendar = Calendar.learn(times[:80], Region(holidays="US"))
    days = np.arange(times[79] + DAY, times[-1], DAY)
    expected = np.maximum(np.searchsorted(times, days, "right") - 80, 1)
    np.testing.assert_array_equal(calendar.steps_to(times[79], days), expected)


@pytest.mark.parametrize("gap", [0.1, 60, 300, 3600, DAY])
def test_jitter_missing_points_and_an_outage_are_no_schedule(gap):
    for seed in range(40):
        random = np.random.default_rng(seed)
        count = int(random.integers(60, 2048))
        kept = random.random(count) > random.choice([0, 0.02, 0.15])
        start = random.integers(10, count - 30)
        kept[start : start + random.integers(count // 3)] = False
        times = 1.7e9 + gap * (np.arange(count) + random.normal(0, random.choice([0, 0.02]), count))[kept]
        calendar = Calendar.learn(times)
        assert (calendar.is_regular, calendar.has_closures) == (True, False), seed
        assert calendar.gap == pytest.approx(gap, rel=0.01), seed


@pytest.mark.parametrize("mean", [1, 200, 3000, 40000, 20 * DAY])
def test_random_arrivals_go_by_their_mean_rate(mean):
    for seed in range(20):
        times = 1e9 + np.cumsum(np.random.default_rng(seed).exponential(mean, 600))
        calendar = Calendar.learn(times)
        assert (calendar.is_regular, calendar.has_closures) == (False, False)
        assert calendar.steps_to(times[-1], times[-1] + 1000 * mean) == pytest.approx(1000, rel=0.15)


@pytest.mark.parametrize(("old", "new"), [(60, 300), (3600, 60), (60, 50), (DAY, 3600), (3600, DAY)])
@pytest.mark.parametrize("since", [8, 20, 200])
def test_a_new_cadence_is_followed(old, new, since):
    times = 1.7e9 + np.cumsum([old] * 500 + [new] * (since + 30))
    assert predicts(times, 500 + since).gap == new


def test_one_point_says_that_it_knows_nothing():
    calendar = Calendar.learn([1.7e9])
    assert (calendar.is_known, calendar.description) == (False, "not known yet")
    assert calendar.steps_for_delay(np.array([1.7e9]), DELAYS) == [(1,)] * 4


def test_a_calendar_survives_pickling():
    times = seconds(market("1h"))
    calendar = pickle.loads(pickle.dumps(Calendar.learn(times[:200], Region(NEW_YORK))))
    np.testing.assert_array_equal(calendar.times_after(times[199], np.arange(1, 201)), times[200:400])


def plans(times, region=UTC):
    return Calendar.learn(times, region).steps_for_delay(times, DELAYS)


@pytest.mark.parametrize("rows", [2, 10, 70, 2048])
def test_delays_on_minute_data(rows):
    assert plans(dates("min", rows)) == [(2,), (6,), (16,), (60,)]


@pytest.mark.parametrize("outage", [0, 7200])
def test_delays_longer_than_the_history(outage):
    times = dates("100ms", 2048)
    times[1000:] += outage
    assert plans(times) == [(710,), (3110,), (9110,), (35560,)]


def test_delays_on_random_arrivals_have_two_counts_when_few_points_come():
    times = 1.7e9 + np.cumsum(np.random.default_rng(0).exponential(40, 1000))
    short, _, _, long = plans(times)
    assert len(short) == 2
    assert long == (pytest.approx(3556 / 40, rel=0.25),)


def test_delays_across_a_closure_follow_the_schedule():
    times = seconds(market("1min"))
    for cut in range(3900 - 70, 3900 + 70, 7):
        expected = np.searchsorted(times, times[cut - 1] + np.array(DELAYS) + 1) - cut + 1
        assert plans(times[cut - 2048 : cut], Region(NEW_YORK)) == [(step,) for step in expected]
