"""Groups, plugins and confidence in the daemon's own loop."""

import asyncio
import contextlib
import textwrap

import numpy as np
import pytest

from crawler.analysis import backtest
from crawler.analysis.backtest_run import BacktestRun
from crawler.config import Config
from crawler.files import Recording
from crawler.forecasting.group import Group
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import Assignment
from crawler.play.processor import UNCERTAIN
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import InlineWorkers, ProcessWorkers
from tests.support import START, World, make_recording, stamps

HEADER = "import ctypes, os, pathlib, time\nimport numpy as np\nfrom strategies import *\nHOARD = []\n"


def plugin(folder, text):
    (folder / "mine.py").write_text(HEADER + textwrap.dedent(text))
    return str(folder / "mine.py")


def faulty(folder, fault, when="20 <= series.count < 23"):
    """Says 500 when it works, far from the data, so that its vote can be seen."""
    text = f"""
    class Mine(Strategy):
        def forecast(self, series, steps):
            if {when}:
                {fault}
            return [Distribution.normal(500, 1)] * len(steps)
    """
    return {"strategy": plugin(folder, text), "limits": {"seconds": 1, "megabytes": 200}}


def noise(count, rows, seed=0):
    rng = np.random.default_rng(seed)
    return [make_recording(f"s{index}.json", rng.standard_normal(rows)) for index in range(count)]


def played(recordings, entry):
    config = Config.model_validate({"strategies": [entry], "exchange": {"delays": [70], "rivals": []}})
    run = BacktestRun(recordings, config.plan(), config.exchange)
    recorded = run.record_scenarios()
    return run.play(), {name: scenarios[:, 0] for name, scenarios in recorded.items()}


def voted(scenarios):
    return scenarios[:, -1] > 400


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("raise KeyError('oops')", "KeyError: 'oops' (mine.py, line 9)"),
        ("return 'nonsense'", "list of Distribution"),
        ("return [Distribution.normal(np.nan, 1)]", "not finite"),
        ("while True: pass", "no answer in 1 s"),
        ("ctypes.PyDLL(None).sleep(1000)", "no answer in 1 s"),
        ("while True: HOARD.append(bytearray(10**7))", "limit of memory"),
        ("self.hoard = bytes(10**7 * 2)", "state has grown"),
        ("os._exit(3)", "ProcessExpired"),
    ],
)
def test_a_faulty_plugin_loses_its_vote_is_logged_once_and_comes_back(tmp_path, fault, words):
    result, recorded = played(noise(1, 45), {"use": ["kde", faulty(tmp_path, fault)], "ensemble": "mean"})
    scenarios = recorded["s0.json"]
    assert np.isfinite(scenarios).all()
    assert voted(scenarios)[[5, 18, 19, 21, 40]].tolist() == [True, True, False, False, True]
    (((_, reason), count),) = result.faults.items()
    assert words in reason
    assert count == 1


def test_a_plugin_that_hangs_on_one_stream_keeps_its_vote_on_the_others(tmp_path):
    member = faulty(tmp_path, "time.sleep(1000)", when="series.name == 's1.json'")
    result, recorded = played(noise(3, 12), {"use": ["kde", member], "ensemble": "mean"})
    assert [bool(voted(each)[-1]) for each in recorded.values()] == [True, False, True]
    assert sum(result.faults.values()) == 1


LEARNER = """
class Mine(PointStrategy):
    refit_every = 10

    def reset(self):
        self.total, self.offset = 0.0, 0.0

    def learn(self, series, fresh):
        self.total += series.values[-fresh:].sum()

    def fit(self, series, steps):
        return series.values[-5:].mean()

    def adopt(self, fitted):
        self.offset = fitted

    def predict(self, series, step):
        print("noise on standard output")
        return self.total / series.count + self.offset
"""


def test_a_plugin_forecasts_the_same_in_a_worker_as_outside(tmp_path):
    name = plugin(tmp_path, LEARNER)
    runs = [played(noise(2, 70), {"use": [{"strategy": name, "isolate": isolate}]}) for isolate in (True, False)]
    assert not runs[0][0].faults
    assert np.array_equal(runs[0][1]["s1.json"], runs[1][1]["s1.json"])


def test_a_plugin_works_when_a_backtest_is_split_over_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(backtest, "MIN_ROWS_FOR_PARALLEL", 0)
    config = Config.model_validate({"strategies": [{"use": [plugin(tmp_path, LEARNER)]}], "exchange": {"rivals": []}})
    recordings = [Recording(each.name, each.times, each.values) for each in noise(2, 30)]
    runs = [backtest.backtest(recordings, config.plan(), config.exchange, jobs=jobs) for jobs in (2, 1)]
    assert not runs[0]["faults"]
    assert runs[0]["horizons"][0]["crps"] == runs[1]["horizons"][0]["crps"]


def test_a_live_batch_does_not_wait_for_a_plugin_to_load(tmp_path):
    text = f"""
    class Mine(Strategy):
        @classmethod
        def prepare(cls, options):
            while not pathlib.Path({str(tmp_path / "go")!r}).exists():
                time.sleep(0.01)

        def forecast(self, series, steps):
            return [Distribution.normal(500, 1)] * len(steps)
    """
    entry, events = Assignment.model_validate({"use": [plugin(tmp_path, text)]}), LogAggregator()
    pipeline = Pipeline("s.json", entry, [70], 0, events.fault)
    pipeline.observe(stamps(30), np.sin(np.arange(30.0)))

    async def median():
        return (await group.forecast([pipeline]))["s.json"][0].forecast.median

    async def play():
        assert abs(await median()) < 2
        (tmp_path / "go").touch()
        async with asyncio.timeout(100):
            while await median() < 400:
                await asyncio.sleep(0.05)

    with contextlib.closing(group := Group(entry, 0, ProcessWorkers, lambda: START, events)):
        group.join(pipeline)
        asyncio.run(play())
    assert not events.faults


def test_a_plugin_that_is_slower_than_its_streams_still_votes(tmp_path):
    recordings = [make_recording(each.name, each.values, every=1) for each in noise(2, 100)]
    world = World(
        recordings, {"strategies": [{"use": [faulty(tmp_path, "pass")]}], "streams": {"delays": [70]}}, start=START + 50
    )
    world.crawler.groups._worker_factory = lambda: InlineWorkers(lands_after=3)
    medians = []
    world.crawler.on_forecast.append(lambda series, result, scenarios: medians.append(result.forecast.median))
    world.run(40)
    assert len(medians) > 15
    assert min(medians[-8:]) > 400


def test_a_plugin_post_processor_moves_the_submission_and_is_timed(tmp_path):
    text = """
    class Up(PostProcessor):
        def apply(self, section):
            assert len(section.series) == 3
            return [each.shifted(100) for each in section.distributions]
    """
    _, plain = played(noise(3, 20), {"use": ["kde"]})
    result, moved = played(noise(3, 20), {"use": ["kde"], "post": [plugin(tmp_path, text)]})
    assert moved["s2.json"][5:] == pytest.approx(plain["s2.json"][5:] + 100)
    assert result.post_calls == {"mine": 20}
    assert result.post_microseconds["mine"] > 0


def test_changing_the_future_of_any_stream_changes_no_earlier_submission():
    entry = {
        "use": ["neighbours", "var"],
        "post": ["standardize", {"step": "neutralize", "options": {"features": ["lag_2", "crowd"]}}],
        "confidence": {"score": "neighbours", "sit_out": 0.2},
    }
    runs = []
    for seed in (1, 2):
        recordings = noise(6, 70)
        for each, future in zip(recordings, noise(6, 10, seed), strict=True):
            each.values[60:] = future.values
        result, recorded = played(recordings, entry)
        assert not result.faults
        runs.append(np.array(list(recorded.values())))
    assert np.array_equal(runs[0][:, :60], runs[1][:, :60])
    assert not np.array_equal(runs[0][:, 60], runs[1][:, 60])


def test_the_polling_daemon_sits_out_the_least_certain_share():
    rng = np.random.default_rng(0)
    recordings = [make_recording(f"s{index}.json", 100 + 1.5**index * rng.standard_normal(150)) for index in range(10)]
    entry = {"use": ["kde"], "confidence": {"score": "width", "sit_out": 0.2}}
    config = {"strategies": [entry], "streams": {"delays": [70]}, "bankroll": {"policy": "everything"}}
    world = World(recordings, config, start=START + 6000)
    results = []
    world.crawler.on_forecast.append(lambda series, result, _: results.append((series.name, result.sits_out)))
    world.run(1800)
    assert np.mean([sits_out for _, sits_out in results]) == pytest.approx(0.2, abs=0.05)
    playing = {horizon.stream for horizon in world.playing()}
    assert playing >= {f"s{index}.json" for index in range(8)}
    assert "s9.json" not in playing
    assert UNCERTAIN in {record.reason for record in world.records.values()}


def test_a_group_resumes_after_a_restart(tmp_path):
    config = {"strategies": [{"use": ["neighbours", plugin(tmp_path, LEARNER)]}], "streams": {"delays": [70]}}
    recordings = noise(3, 120)
    World(recordings, config, tmp_path / "state", START + 3600).run(600).close()
    world = World(recordings, config, tmp_path / "state", START + 4300).run(600)
    pipeline = world.crawler.context.streams["s0.json"].pipeline
    pooled, mine = pipeline.members
    assert pooled.strategy.models
    assert mine.task(pipeline.series, [2]).strategy().total == pytest.approx(pipeline.series.values.sum())
    assert not world.events.faults
    world.close()
