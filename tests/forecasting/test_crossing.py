"""Times of crossing, against series whose true crossing is known."""

import numpy as np
import pytest

from crawler.forecasting.crossing import find_crossing
from crawler.forecasting.history import History

START, DAY = 1.7e9, 86400
MINUTES = np.arange(-29_999.0, 1)


def series_of(values):
    history = History("disk.json")
    history.extend(START + 60 * MINUTES, values + np.random.default_rng(0).normal(0, 0.02, len(values)))
    return history.series


@pytest.mark.parametrize("days", [0.5, 3, 20])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_line_crosses_when_arithmetic_says(days, sign):
    crossing = find_crossing(series_of(50 + sign * 3 * (MINUTES / 1440 - days)), 50)
    assert crossing.side == ("above" if sign > 0 else "below")
    assert crossing.earliest < crossing.likely < crossing.latest
    assert (crossing.likely - START) / DAY == pytest.approx(days, rel=0.05)


def test_a_daily_peak_crosses_days_before_the_trend_does():
    def path(minutes):
        return 80 + minutes / 1440 + 5.5 * np.sin(2 * np.pi * minutes / 1440)

    true = np.argmax(path(np.arange(20_000)) >= 89.5) * 60
    assert find_crossing(series_of(path(MINUTES)), 89.5).likely - START == pytest.approx(true, abs=3 * 3600)


def test_a_level_series_never_crosses_and_one_past_the_limit_has():
    series = series_of(np.full(len(MINUTES), 50.0))
    assert find_crossing(series, 90) == (np.inf, np.inf, np.inf, "above", START + 35 * DAY)
    assert find_crossing(series, 40, "above")[:3] == (START, START, START)
