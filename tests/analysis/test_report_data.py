from statistics import NormalDist

import numpy as np
import pytest

from crawler.analysis import timeline, traces
from crawler.analysis.report_data import ReportData, merged, read_report_data
from crawler.forecasting.group import GroupForecast
from crawler.game.forecast import Forecast
from crawler.runtime.database import Database, reading
from strategies import Distribution
from tests.support import START, series


def test_each_point_is_paired_with_the_forecast_that_was_playing_and_old_ones_are_dropped():
    database, values = Database(None), np.arange(700.0)
    timeline.Timeline(database)
    recorder = traces.TraceRecorder(database, np.random.default_rng(0))
    recorder.trace(["test.json"])
    for count in range(1, 701):
        known = series(values[:count])
        for delay in (70, 3555):
            forecast = Forecast(delay, Distribution.normal(known.values[-1], 2))
            recorder.record_forecast(known, GroupForecast(forecast, forecast), None)
        recorder.record_points([known])
        database.save()
    history = read_report_data(database.connection)
    trace = history.traces["test.json"]
    assert trace.values.tolist() == values[-traces.RING_SIZE :].tolist()
    for delay, steps in ((70, 2), (3555, 60)):
        fan = trace.fans[delay]
        assert 30 < len(fan) <= traces.RING_SIZE
        assert fan[:, 3] == pytest.approx((fan[:, 0] - START) / 60 - steps)
    assert history.calibration[70].argmax() == int(20 * NormalDist(0, 2).cdf(2))
    recorder.trace(["other.json"])
    database.save()
    assert not read_report_data(database.connection).traces


def test_the_sample_is_small_steady_and_takes_preferred_streams_first():
    names = [f"{kind}{number}.json" for number in range(3000) for kind in ("s", "z1~s", "z2~s")]
    chosen = traces.sample(names, lambda name: name == "s7.json")
    assert chosen == traces.sample(names[::-1], lambda name: name == "s7.json")
    assert (chosen[0], len(chosen), sum("~" in name for name in chosen)) == ("s7.json", 28, 4)


def test_a_long_timeline_stays_small_and_covers_all_of_its_span():
    database = Database(None)
    moments = timeline.Timeline(database)
    for time in range(0, 200_000, 10):
        moments.record(START + time, {"us": time}, {})
        if time % 500 == 0:
            database.save()
    times = [time for (time,) in database.connection.execute("SELECT time FROM moments ORDER BY 1")]
    assert len(times) <= timeline.MAX_SAMPLES
    assert times[0] == START
    assert np.diff(times).max() < 200_000 / 200


def test_thinning_keeps_the_rivals_although_they_are_read_less_often():
    database = Database(None)
    moments = timeline.Timeline(database)
    for time in range(0, 60_000, 10):
        moments.record(START + time, {"us": time} | ({"rival": 0} if time % 60 == 50 else {}), {})
        if time % 500 == 0:
            database.save()
    assert np.isfinite(timeline.read_timeline(database.connection)[1]["rival"][:400]).all()


def test_runs_that_were_played_apart_are_summed():
    first = ReportData(np.array([0.0, 10]), {"us": np.array([0.0, 4])}, {"a": np.ones(2)})
    second = ReportData(np.array([500.0, 900]), {"us": np.array([0.0, -1])}, {"b": np.ones(2)})
    whole = merged([first, second])
    assert whole.balances["us"][[100, -1]].tolist() == [1.5, 3]
    assert whole.weights["a"][-1] == whole.weights["b"][-1] == 0.5


def test_the_daemon_records_what_was_published(played):
    with reading(played.folder) as connection:
        history = read_report_data(connection)
    trace, published = history.traces["-wave.json"], played.engine.streams["-wave.json"].values
    assert trace.values.tolist() == published[: len(trace.values)].tolist()
    assert len(trace.values) >= len(published) - 1
    assert sorted(trace.fans) == [70, 910]
    assert "tracing_failed" not in played.events.faults
