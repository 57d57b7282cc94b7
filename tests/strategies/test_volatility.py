import numpy as np
import pytest
from scipy.signal import lfilter

from crawler.forecasting.history import History
from strategies import LEVELS, Series
from strategies.calendars import UTC, Region
from strategies.check import check_strategy
from strategies.volatility import Volatility

DAY, MONDAY = 86400, 1_709_510_400  # 4 March 2024, the week before New York's clocks go forward
NORMAL_80 = 2.563


def noise(size, seed=0):
    return np.random.default_rng(seed).standard_normal(size)


def walk(changes, times=None, region=UTC):
    times = MONDAY + 300.0 * np.arange(len(changes)) if times is None else times
    history = History("price", region)
    history.extend(times, 1000 + np.cumsum(changes))
    return history.series


def deviations(series, *steps):
    """Those of the normal distributions with the same central 80%."""
    return np.array([np.ptp(each.quantiles([0.1, 0.9])) for each in Volatility().forecast(series, steps)]) / NORMAL_80


def test_it_passes_the_checks():
    assert [finding for finding in check_strategy(Volatility) if not finding.passed] == []


def test_a_normal_walk_spreads_as_the_root_of_the_steps():
    steps = np.array([1, 7, 100, 1_000_000])
    found = np.mean([deviations(walk(3 * noise(4000, seed)), *steps) for seed in range(8)], axis=0)
    assert found == pytest.approx(3 * np.sqrt(steps), rel=0.12)


def test_tails_are_as_fat_as_the_changes():
    def tail_ratio(changes):
        (forecast,) = Volatility().forecast(walk(changes), [1])
        return np.ptp(forecast.quantiles([0.01, 0.99])) / np.ptp(forecast.quantiles([0.25, 0.75]))

    assert tail_ratio(noise(2000)) == pytest.approx(2.326 / 0.674, rel=0.15)
    assert tail_ratio(np.random.default_rng(0).standard_t(3, 2000)) == pytest.approx(4.541 / 0.765, rel=0.15)


def test_a_burst_widens_the_near_steps_most_and_a_lone_jump_does_little():
    burst, jump = noise(2000), noise(2000)
    burst[-30:] *= 20
    jump[-10] = 500
    near, far = deviations(walk(burst), 1, 400) / [1, 20]
    assert near > 8
    assert far < near / 2
    assert deviations(walk(jump), 1) < 1.5


def test_a_bounce_is_expected_to_reverse_and_not_to_add_up():
    changes = lfilter([1, -0.6], [1], noise(2000))
    assert deviations(walk(changes), 16) == pytest.approx(np.sqrt(1 + 15 * 0.4**2 + 0.6**2), rel=0.3)
    changes[-1] = 3
    series = walk(changes)
    assert -3 < Volatility().forecast(series, [1])[0].median - series.values[-1] < -1


@pytest.mark.parametrize(("days", "is_open"), [(29, True), (33, False), (34, False), (35, True)])
def test_trading_hours_are_learned_from_the_memory_across_a_clock_change(days, is_open):
    region = Region("America/New_York")
    times = np.arange(MONDAY, region.to_utc(MONDAY + days * DAY + 8 * 3600) + 1, 60.0)
    local = region.to_local(times) - MONDAY
    trading = (local // DAY % 7 < 5) & (local % DAY > 9.5 * 3600) & (local % DAY <= 16 * 3600)
    before, after = deviations(walk(noise(len(times)) * np.where(trading, 1, 0.05), times, region), 75, 300)
    assert before < 0.15 * np.sqrt(75)
    assert after == pytest.approx(np.sqrt(210), rel=0.3) if is_open else after < 0.15 * np.sqrt(300)


def test_a_holiday_is_as_quiet_as_a_sunday():
    times = np.arange(MONDAY, MONDAY + 25 * DAY, 300.0)  # until Good Friday
    changes = noise(len(times)) * np.where((times - MONDAY) // DAY % 7 < 5, 1, 0.1)
    holiday, working = (deviations(walk(changes, times, Region(holidays=code)), 200) for code in ("NYSE", None))
    assert holiday < working / 4


def test_the_step_across_a_closure_is_as_large_as_earlier_ones():
    times = (MONDAY + DAY * np.arange(24)[:, None] + 9 * 3600 + 300.0 * np.arange(80)).ravel()
    changes = noise(len(times))
    changes[::80] = 30 * np.sign(changes[::80])
    assert deviations(walk(changes, times), 1) > 20
    assert deviations(walk(changes[:-5], times[:-5]), 1) < 1.5


@pytest.mark.parametrize("seed", range(30))
def test_any_series_gets_ordered_quantiles_in_its_own_unit(seed):
    rng = np.random.default_rng(seed)
    size, gap = int(rng.choice([1, 2, 5, 40, 700])), rng.choice([0.1, 60, 3600, DAY, 30 * DAY])
    times = MONDAY + np.cumsum(gap * rng.choice([1, 1, 1, 2, 200 if gap < DAY else 1], size))
    values = np.cumsum(rng.standard_cauchy(size) * (rng.random(size) < rng.choice([0.02, 0.5, 1])))
    plain, scaled = (
        Volatility().forecast(Series("any", times, values * unit, size), [30, 1, 900]).array / unit
        for unit in (1, 2.0**-200)
    )
    assert plain.shape == (3, len(LEVELS))
    assert (np.diff(plain) >= 0).all()
    assert np.isfinite(plain).all()
    assert scaled == pytest.approx(plain)


def test_it_resumes_from_its_arrays_and_refuses_damaged_ones():
    series, original, resumed = walk(noise(900)), Volatility(), Volatility()
    original.forecast(series.before(20), [1])
    resumed.load_arrays(saved := original.to_arrays())
    assert np.array_equal(resumed.forecast(series, [1, 9]).array, original.forecast(series, [1, 9]).array)
    with pytest.raises(ValueError, match="profile"):
        resumed.load_arrays(saved | {"profile": -saved["profile"]})
