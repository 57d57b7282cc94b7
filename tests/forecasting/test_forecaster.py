import json
import pickle
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from crawler import Forecaster, InputError, forecast
from crawler.cli.forecast import command
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import Assignment, assignment_for
from crawler.forecasting.targets import Targets
from crawler.game.bounds import Bounds
from crawler.game.placement import place
from crawler.game.rules import Terms
from strategies.kde import KernelDensity
from tests.fixtures.make_state import HERE
from tests.support import START, pipeline, stamps

CASES = Path(__file__).parent.parent / "cases"
NOISE = np.random.default_rng(0).standard_normal(3000)
WALK = NOISE.cumsum()


def scenarios(forecasts):
    return [each.scenarios(9).tolist() for each in forecasts]


def run(file, *options):
    return CliRunner().invoke(command, [str(CASES / file), *options], catch_exceptions=False).stdout


def test_each_forecast_has_its_time_and_step():
    made = forecast(WALK[:99], stamps(99), delays=[70], horizons=["7d", 300, timedelta(hours=1)], steps=2)
    assert [(each.delay, each.step) for each in made] == [
        (70, 2),
        (300, 5),
        (3600, 60),
        (604800, 10080),
        (60, 1),
        (120, 2),
    ]
    assert [each.time.timestamp() - START - 98 * 60 for each in made] == [120, 300, 3600, 604800, 60, 120]


def test_days_keep_their_local_time_across_a_clock_change():
    index = pd.date_range(end="2024-03-30 09:00", periods=30)
    for made in (
        forecast(pd.Series(NOISE[:30], index.tz_localize("Europe/Berlin")), steps=1),
        forecast(pd.Series(NOISE[:30], index), horizons="1d", timezone="Europe/Berlin"),
    ):
        assert made[0].time.isoformat() == "2024-03-31T09:00:00+02:00"


def test_a_files_offsets_give_its_zone_unless_one_is_stated():
    times = [
        json.loads(run("summer_time.csv", "--steps", "1", "--json", *more))["horizons"][0]["time"]
        for more in ([], ["--timezone", "UTC"])
    ]
    assert times == ["2024-03-31T08:00:00+02:00", "2024-03-31T06:00:00+00:00"]


def test_the_tables_cells_differ_under_a_large_offset():
    assert len(set(run("large_offset.csv", "--steps", "1").strip().splitlines()[-1].split()[-5:])) == 5


@pytest.mark.parametrize("use", ["[neural, ar, kde]", f"[kde, '{HERE / 'counting.py'}']"], ids=["built-in", "plugin"])
def test_it_resumes_exactly_and_asking_again_changes_nothing(tmp_path, use):
    (tmp_path / "c.yaml").write_text(f"strategies: [{{use: {use}}}]")
    original = Forecaster(
        horizons=["5m", "2d"], steps=9, timezone="Asia/Tokyo", bounds=(None, 900), config=tmp_path / "c.yaml"
    )
    original.update(WALK[:2500], stamps(2500))
    first = scenarios(original.forecast())
    original.save(tmp_path / "saved")
    copies = [Forecaster.load(tmp_path / "saved")] + (
        [] if "counting" in use else [pickle.loads(pickle.dumps(original))]
    )
    for each in (original, *copies):
        assert scenarios(each.forecast()) == first
    for value in WALK[2500:2515]:
        for each in (original, *copies):
            each.update(value)
        assert all(scenarios(each.forecast()) == scenarios(original.forecast()) for each in copies)
    assert copies[0].forecast()[0].time.isoformat() == original.forecast()[0].time.isoformat()


def test_old_points_and_foreign_files_are_refused(tmp_path):
    forecaster = Forecaster(steps=1)
    forecaster.update([1, 2, 3], stamps(3))
    with pytest.raises(InputError, match="not later than the last"):
        forecaster.update([3, 4], stamps(4)[2:])
    forecaster.update(4, "2023-11-14T22:16:20Z")
    assert forecaster.forecast()[0].timestamp == START + 240
    (tmp_path / "other").write_bytes(pickle.dumps(forecaster))
    with pytest.raises(InputError, match="cannot be loaded"):
        Forecaster.load(tmp_path / "other")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"steps": 0}, "1 to 10,000"),
        ({"steps": 10_001}, "1 to 10,000"),
        ({"horizons": ["101y"]}, "100 years"),
        ({"horizons": ["soon"]}, "not a duration"),
        ({"bounds": (5, 1)}, "must be under"),
        ({"bounds": "1"}, "two numbers"),
        ({"bounds": (0, 2)}, "3.0 is above"),
        ({"timezone": "Europe/Berlim"}, "Berlin"),
        ({"values": [1]}, "One point is too few"),
    ],
)
def test_bad_settings_are_named(arguments, words):
    with pytest.raises(InputError, match=words):
        forecast(**{"values": [1, 2, 3]} | arguments)


def test_a_stream_is_bounded_by_zero_until_it_has_been_negative():
    falling = np.linspace(300, 1, 2500) + abs(NOISE[:2500])
    (floored,) = forecast(falling, horizons="1h")
    assert floored.quantiles(0) == 0 < floored.distribution.atoms()[0]
    assert place(floored, Terms("classic")).min() >= 0
    assert forecast(falling, horizons="1h", bounds=(None, None))[0].quantiles(0) < 0
    assert forecast([-0.1, *falling], horizons="1h")[0].quantiles(0) < 0


def test_a_daemon_lifts_a_broken_bound_and_never_bounds_z_streams():
    faults = []
    stream = Pipeline(
        "s.json", assignment_for("s", ()), [70], 0, lambda *fault: faults.append(fault[0]), bounds=Bounds(0, 9)
    )
    stream.observe(stamps(3), np.array([1, 12, 3.0]))
    assert (faults, stream.bounds) == (["bounds_violated"], (0, np.inf))
    scores = Pipeline("z1~s~70.json", assignment_for("z1~s~70.json", ()), [70], 0, print)
    scores.observe(stamps(9), abs(NOISE[:9]))
    assert scores.forecast()[0].quantiles(0.05) < -0.5


@pytest.mark.parametrize("values", [[50], [50, 50], [50, 50, 50], [50, 50.001, 50]], ids=str)
def test_a_few_points_give_no_certainty(values):
    stream = pipeline(delays=[30])
    stream.observe(stamps(len(values)), np.array(values, float))
    assert np.ptp(stream.forecast()[0].quantiles([0.1, 0.9])) > 5


@pytest.mark.parametrize(
    "use", ["last", "mean", "ar", "kde", "lag_reversal", "holt_winters", "arima", "var", "neighbours"]
)
def test_a_strategy_alone_widens_far_beyond_its_history(tmp_path, use):
    (tmp_path / "c.yaml").write_text(f"strategies: [{{use: [{use}]}}]")
    made = forecast(WALK[:300], horizons=["1d", "100d", "27y"], bounds=",", config=tmp_path / "c.yaml")
    # A walk's central 80% is 2.56 times the root of the step.
    assert all(np.ptp(each.quantiles([0.1, 0.9])) > each.step**0.5 for each in made)


def test_a_path_tracks_a_few_steps_and_asks_a_light_member_for_no_more(monkeypatch):
    asked, plain = set(), KernelDensity.forecast
    monkeypatch.setattr(KernelDensity, "forecast", lambda *call: asked.update(call[2]) or plain(*call))
    entry = Assignment.model_validate({"use": [{"strategy": "neural", "weight": 1e9}, "kde"]})
    stream = Pipeline("s.json", entry, Targets(steps=720), 0, print)
    for end in range(900, 930):
        stream.observe(stamps(end), WALK[:end])
        if end % 10 == 0:
            assert len(stream.forecast()) == 720
    assert asked == {1, 6, 26, 106}


def test_weights_are_learned_for_horizons_too():
    values = np.tile([0.2, 0.9, 0.5, 0.1, 0.7, 0.8, 0.1, 0.5, 0.9, 0.3], 40) + 0.01 * NOISE[:400]
    use = [{"strategy": "kde", "weight": 20}, {"strategy": "lag_reversal", "options": {"centre": 0.5}}]
    stream = Pipeline("s.json", Assignment.model_validate({"use": use}), Targets.parse(horizons="3m"), 0, print)
    for end in range(1, 398):
        stream.observe(stamps(end), values[:end])
        (made,) = stream.forecast()
    assert made.quantiles([0.1, 0.9]) == pytest.approx([values[399]] * 2, abs=0.06)
