import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from crawler import forecast
from crawler.errors import InputError
from crawler.files import Recording
from crawler.forecasting.once import forecast_once
from crawler.forecasting.settings import Assignment
from crawler.runtime.log_aggregator import LogAggregator
from tests.support import crawler, stamps, write_csv

VALUES = 50 + 2 * np.random.default_rng(0).standard_normal(500)


def scenarios(forecasts):
    return [each.scenarios().tolist() for each in forecasts]


def test_the_command_and_the_function_agree_and_are_honest_under_classic_rules(tmp_path):
    (tmp_path / "c.yaml").write_text("exchange: {rules: classic}")
    flags = ("--json", "--config", tmp_path / "c.yaml", "--delays", "70,310,910,3555")
    done = crawler("forecast", write_csv(tmp_path / "series.csv", VALUES), *flags)
    horizons = json.loads(done.stdout)["horizons"]
    assert [each["delay"] for each in horizons] == [70, 310, 910, 3555]
    assert [each["scenarios"] for each in horizons] == scenarios(
        forecast(VALUES, stamps(500), delays=[70, 310, 910, 3555])
    )
    assert [horizons[0]["quantiles"][level] for level in ("0.1", "0.5", "0.9")] == pytest.approx(
        [47.4, 50, 52.6], abs=0.8
    )


def test_each_series_of_a_panel_is_forecast(tmp_path):
    rows = [f"{name},{time},{value}" for name, value in (("a", 1), ("b", 2)) for time in stamps(20)]
    (tmp_path / "p.csv").write_text("\n".join(["series,time,value", *rows]))
    horizons = json.loads(crawler("forecast", tmp_path / "p.csv", "--delays", "5,600", "--json").stdout)["horizons"]
    found = [(each["series"][-1], each["delay"], each["quantiles"]["0.5"]) for each in horizons]
    assert found == [("a", 5, 1), ("a", 600, 1), ("b", 5, 2), ("b", 600, 2)]
    assert "95%" in crawler("forecast", tmp_path / "p.csv").stdout


def test_times_may_come_in_any_usual_form():
    values, times = VALUES[:60], stamps(60, 300)
    dates = pd.to_datetime(times, unit="s")
    expected = scenarios(forecast(values, times))
    gappy = pd.Series([*values, None], [*dates, dates[-1] + pd.Timedelta("5min")], dtype="Float64")
    for given in (
        (pd.Series(values, dates),),
        (pd.Series(values, dates.tz_localize("UTC").tz_convert("Asia/Tokyo")),),
        (gappy,),
        (values[::-1].tolist(), times[::-1].tolist()),
        (values, dates.to_numpy()),
        (values, dates.to_pydatetime().tolist()),
        (values, [each.isoformat() for each in dates]),
    ):
        assert scenarios(forecast(*given)) == expected
    assert scenarios(forecast(pd.Series(values), every=300)) == scenarios(forecast(values, 300 * np.arange(60)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"values": []}, "no value"),
        ({"values": [np.nan]}, "no value"),
        ({"values": ["a"]}, "must be numbers"),
        ({"values": [[1, 2], [3, 4]]}, "one series"),
        ({"values": [1, 2], "times": [1]}, "2 values but 1 times"),
        ({"values": [1, 2], "times": [1.7e12, 1.8e12]}, "milliseconds"),
        ({"values": [1, 2], "times": ["01/02/2024", "02/02/2024"]}, "ISO 8601"),
        ({"values": [1], "delays": [0.5]}, "whole numbers"),
        ({"values": [1], "every": 0}, "positive"),
    ],
)
def test_bad_input_is_named(arguments, words):
    with pytest.raises(InputError, match=words):
        forecast(**arguments)


def test_importing_the_package_is_light():
    subprocess.run([sys.executable, "-c", "import crawler, sys; assert 'numpy' not in sys.modules"], check=True)


def test_a_series_that_ended_early_learns_nothing_from_later_points():
    def early_forecast(seed):
        values = np.random.default_rng(0).standard_normal((5, 90))
        values[:, 60:] = np.random.default_rng(seed).standard_normal((5, 30))
        recordings = [Recording("early", stamps(60), VALUES[:60])]
        recordings += [Recording(f"s{index}", stamps(90), own) for index, own in enumerate(values)]
        entry = Assignment.model_validate({"use": ["neighbours", "var"], "post": ["standardize"]})
        return [
            results[0].forecast.scenarios().tolist()
            for results in forecast_once(recordings, [entry], [70], 0, LogAggregator())
        ]

    first, second = early_forecast(1), early_forecast(2)
    assert first[0] == second[0]
    assert first[1] != second[1]
