"""Alerts in the daemon's own loop, on streams whose incidents are planted."""

import numpy as np
import pytest

from crawler.analysis.status import explain_stream, read_status
from crawler.config import Config
from crawler.watch.recorder import WatchRecorder
from crawler.watch.records import read_charts
from tests.support import START, make_recording
from tests.watch.support import PAST, QUICK, minute, noise, watching


def stuck(start=20, end=200, count=400):
    values = noise(PAST + count)
    values[PAST + start : PAST + end] = noise(end - start, 1, 97.0)
    return values


def test_an_incident_is_one_alert_that_says_what_was_expected_and_stays_until_it_is_over():
    world = watching(stuck()).run(190 * 60)
    (firing,) = world.changes
    assert (firing["status"], firing["kind"], minute(firing["started"])) == ("firing", "high", 20)
    assert firing["value"] == stuck()[PAST + 20]
    assert (firing["low"], firing["expected"], firing["high"]) == pytest.approx((25.35, 30, 34.65), abs=1)
    assert firing["summary"].startswith(f"is {firing['value']:.4g}; expected {firing['expected']:.4g} (")
    stream = world.watcher.streams["cpu"]
    assert stream.expected[2] == pytest.approx(30, abs=1), "the band does not follow the incident"
    _, resolved = world.run(200 * 60).changes
    assert (resolved["id"], resolved["outcome"], minute(resolved["ended"])) == (firing["id"], "back to normal", 244)


def test_the_band_for_now_is_the_forecast_that_was_made_a_point_before():
    world, before, inside = watching(noise(PAST + 400), horizons=["1w", "5m"]), None, []

    def check(stream):
        nonlocal before
        if before is not None:
            assert np.array_equal(stream.expected, before)
            inside.append(before[1] <= stream.value <= before[3])
        before = stream.quantiles[-1].copy()
        assert [time - stream.time for time in stream.target_times] == [300, 7 * 86400, 60]

    world.watcher.on_update.append(check)
    world.run(399 * 60)
    assert (world.changes, world.events.faults, len(inside) > 390) == ([], {}, True)
    assert np.mean(inside) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    ("rule", "starts"),
    [
        ({"direction": "up"}, [20]),
        ({"direction": "down"}, []),
        ({"min_deviation": 50}, [20]),
        ({"min_deviation": 80}, []),
        ({"min_deviation": "150%"}, [20]),
        ({"min_deviation": "300%"}, []),
        ({"min_duration": "10m"}, [30]),
        ({"min_duration": "1h"}, []),
        ({"anomalies": False}, []),
        ({"anomalies": False, "match": "disk*"}, [20]),
        ({"anomalies": False, "labels": {"job": "?*"}}, [20]),
    ],
)
def test_a_rule_decides_what_counts(rule, starts):
    changes = watching(stuck(end=50), rule).run(100 * 60).changes
    assert [minute(each["started"]) for each in changes if each["status"] == "firing"] == starts


@pytest.mark.parametrize(("sensitivity", "caught"), [(0.25, [40]), (1, [20, 40]), (3, [10, 20, 40])])
def test_a_higher_sensitivity_catches_smaller_spikes(sensitivity, caught):
    values = noise(PAST + 700)
    for size in (10, 20, 40):
        values[PAST + 15 * size] = 30 + size
    changes = watching(values, {"sensitivity": sensitivity}).run(690 * 60).changes
    assert [round(each["value"] - 30) for each in changes[::2] if each["value"] % 1 == 0] == caught


def test_a_lasting_change_is_accepted_and_a_quick_resolution_can_be_asked_for():
    _, accepted = watching(stuck(end=400), {"accept_after": "2h"}).run(390 * 60).changes
    assert (accepted["outcome"], minute(accepted["ended"])) == ("accepted as the new normal", 140)
    _, resolved = watching(stuck(end=50), {"resolve_after": "3m"}).run(100 * 60).changes
    assert minute(resolved["ended"]) == 52


@pytest.mark.parametrize("is_clean", [True, False])
def test_an_alert_survives_a_restart_and_is_not_raised_again(tmp_path, is_clean):
    world = watching(stuck(), folder=tmp_path).run(5 * 60)
    world.crawler.checkpoint(limit=10)
    world.database.save()
    (firing,) = world.run(60 * 60).changes
    world.database.save()
    world.close() if is_clean else world.database.close()
    world = watching(stuck(), folder=tmp_path, after=70 * 60).run(10 * 60)
    assert ([each.id for each in world.watcher.alerts.firing.values()], world.changes) == ([firing["id"]], [])
    (resolved,) = world.run(200 * 60).changes
    assert (resolved["id"], minute(resolved["ended"])) == (firing["id"], 244)
    world.close()


def paused(first, last):
    recording = make_recording("cpu.json", noise(PAST + 200), start=START - 60 * PAST)
    kept = (recording.times < START + 60 * first) | (recording.times >= START + 60 * last)
    return [type(recording)(recording.name, recording.times[kept], recording.values[kept])]


@pytest.mark.parametrize(("silence", "starts"), [(True, [29]), ("3m", [22]), ("2h", []), (False, [])])
def test_silence_is_an_alert_until_values_resume(silence, starts):
    changes = watching(paused(20, 80), {"silence": silence}).run(120 * 60).changes
    assert [minute(each["started"]) for each in changes[::2]] == starts
    assert [(each["outcome"], minute(each["ended"]) - 80 <= 5) for each in changes[1::2]] == [
        ("values have resumed", True)
    ] * len(starts)


def test_a_restart_neither_ends_a_silence_nor_counts_its_own_absence_as_one(tmp_path):
    watching(paused(20, 80), folder=tmp_path).run(40 * 60).close()
    world = watching(paused(20, 80), folder=tmp_path, after=45 * 60).run(20 * 60)
    assert (world.changes, list(world.watcher.alerts.firing)) == ([], [("cpu", "silence")])
    world.close()
    world = watching(noise(PAST + 900)).run(600)
    world.driver.stall(36_000)
    assert world.run(600).changes == []


def test_a_filling_disk_alerts_a_day_before_its_limit_and_resolves_when_it_is_cleared():
    values = 90 + (np.arange(PAST + 200) - PAST - 1500) / 200 + noise(PAST + 200, level=0) / 200
    values[PAST + 120 :] -= 40
    world = watching(values, {"above": 90, "anomalies": False}).run(100 * 60)
    (firing,) = world.changes
    assert (firing["kind"], firing["topic"]) == ("limit", "above")
    assert minute(firing["started"]) == pytest.approx(60, abs=20)
    assert "will likely reach 90 in 24 hours" in firing["summary"]
    assert minute(world.watcher.streams["cpu"].crossings["above"].likely) == pytest.approx(1500, abs=20)
    _, resolved = world.run(90 * 60).changes
    assert 120 <= minute(resolved["ended"]) <= 140


def test_a_value_past_its_limit_alerts_once_it_has_stayed_there():
    values = stuck()
    values[PAST + 5] = 95
    changes = watching(values, {"above": 80, "anomalies": False, "min_duration": "4m"}).run(60 * 60).changes
    assert [(minute(each["started"]), each["summary"][-28:]) for each in changes] == [
        (24, " at or above its limit of 80")
    ]


def test_a_reload_changes_the_rules_and_an_excluded_stream_ends_its_alerts():
    world = watching(stuck(), {"below": 50}).run(10 * 60)
    watch = {"include": "*", "levels": [0.25], "horizons": ["2h"]}
    world.crawler.adopt(Config.model_validate(QUICK | {"watch": watch}).plan())
    assert [each["outcome"] for each in world.run(5).changes] == [None, "its rule was changed"]
    assert world.run(30 * 60).watcher.streams["cpu"].quantiles.shape == (2, 2)
    world.crawler.adopt(Config.model_validate(QUICK | {"watch": watch, "streams": {"exclude": "cpu"}}).plan())
    assert [each["outcome"] for each in world.run(60).changes[2:]] == [None, "the stream is no longer watched"]


def test_status_and_the_report_open_with_the_stream_that_is_firing(tmp_path):
    recordings = [
        make_recording(f"{name}.json", values, start=START - 60 * PAST)
        for name, values in {"a": noise(PAST + 99, 5), "b": stuck(), "c": noise(PAST + 99, 6)}.items()
    ]
    world = watching(recordings, folder=tmp_path)
    world.jobs.append(WatchRecorder(world.watcher, world.driver, world.database).job())
    world.run(30 * 60 + 30).database.save()
    watch = read_status(tmp_path)["watch"]
    assert (watch["streams"], [each["stream"] for each in watch["alerts"]]) == (3, ["b"])
    assert [each["stream"] for each in watch["most_abnormal"]][:1] == ["b"]
    assert explain_stream(tmp_path, "b")["watch"]["value"] == stuck()[PAST + 30]
    chart = read_charts(world.database.connection)[0]
    assert (chart["stream"], max(chart["values"])) == ("b", stuck()[: PAST + 31].max())
    assert chart["future"][0] == chart["times"][-1] < chart["future"][-1]
    world.close()


def test_one_tick_of_a_young_stream_is_no_reason_to_expect_its_limit():
    recording = make_recording("disk.json", np.repeat([29.8, 29.9], 40), start=START, every=1)
    world = watching([recording], {"above": 99, "warn_within": "30d"}).run(79)
    assert (world.changes, list(world.watcher.streams["disk"].crossings)) == ([], ["above"])


@pytest.mark.parametrize(
    ("rule", "alerts"),
    [({}, [("high", 20)]), ({"anomalies": False}, [("frozen", 34)]), ({"anomalies": False, "frozen": False}, [])],
)
def test_a_value_that_jumps_and_freezes_is_frozen_where_the_jump_does_not_count(rule, alerts):
    values = noise(PAST + 100)
    values[PAST + 20 :] = 97
    assert [(each["kind"], minute(each["started"])) for each in watching(values, rule).run(60 * 60).changes] == alerts
