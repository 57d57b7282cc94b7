"""The warm-up reaches every kernel that play does. Calls are compared, since other tests have loaded kernels."""

import importlib
import subprocess

import numba
import numpy as np
import pytest

from crawler.forecasting import warm_up as module
from crawler.forecasting.anomalies import Criteria
from crawler.forecasting.crossing import find_crossing
from crawler.forecasting.fits import own_fits
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import Assignment, assignment_for
from crawler.forecasting.targets import Targets
from crawler.forecasting.warm_up import warm_up
from crawler.game.bounds import Bounds
from crawler.game.placement import place
from crawler.game.rules import DELAYS, Terms
from crawler.runtime.array_codec import decode, encode
from strategies.calendars import UTC, Region
from strategies.compiled import Kernel, _writable

RNG = np.random.default_rng(0)
NOISE, ROWS = RNG.normal(size=2200), np.arange(2200.0)
WATCHED = Targets.parse(horizons=["10m", "1d", "1w"], steps=1)


@pytest.fixture
def calls(monkeypatch):
    """Each kernel that Python calls, with its arguments' types. Workers' calls are left out."""
    seen = set()

    def record(kernel, *arguments):
        seen.add((kernel.__module__, kernel.function.__name__, *(_writable(numba.typeof(each)) for each in arguments)))
        return kernel.dispatcher(*arguments)

    monkeypatch.setattr(Kernel, "__call__", record)
    return seen


def play(calls, name, times, values, terms, assignments=(), targets=DELAYS, region=UTC, bounds=None):
    def start():
        return Pipeline(name, assignment_for(name, assignments), targets, 0, print, region, bounds, Criteria())

    pipeline = start()
    for end in (1, 2, 5, 9, len(times) - 3, len(times) - 2, len(times) - 1, len(times)):
        pipeline.observe(1.7e9 + times[:end], values[:end])
        for fit in own_fits(pipeline):
            before, fitted = set(calls), fit.call()()
            calls &= before
            fit.land(fitted)
        for forecast in pipeline.forecast():
            place(forecast, terms)
            forecast.quantiles([0.1, 0.9])
            forecast.distribution.cdf(1)
        if end == len(times) - 2:
            history = {part: decode(*encode(state)) for part, state in pipeline.history.state().items()}
            models, pipeline = decode(*encode(pipeline.model_state())), start()
            pipeline.restore(history, models)
    return pipeline


@pytest.mark.parametrize("rules", ["nearest", "classic"])
def test_no_stream_needs_a_kernel_that_the_warm_up_left_out(calls, rules):
    terms = Terms(rules)
    warm_up(terms, lambda: None, watches=True)
    loaded = set(calls)
    calls.clear()
    for name in ("z1~a~70.json", "z2~a~b~70.json", "z3~a~b~c~70.json"):
        play(calls, name, 60 * ROWS[:50], NOISE[:50], terms)
    play(
        calls, "irregular.json", RNG.exponential(100, 60).cumsum(), NOISE[:60].round(), terms, bounds=Bounds(-9.0, 9.0)
    )
    if rules == "nearest":
        play(calls, "flat.json", ROWS[:20], np.zeros(20), terms)
        play(calls, "angle.json", 60 * ROWS[:99], (25 * ROWS[:99] + 5 * NOISE[:99]) % 360, terms)
        play(calls, "many_rows.json", 86400 * ROWS[:20], NOISE[:20], terms, targets=Targets(steps=70))
        for level in (0, 1e12):  # the second needs a memory of 64 bits
            long = play(calls, "long.json", 30 * ROWS, level + NOISE, terms, (), WATCHED, Region("Europe/Berlin", "DE"))
            find_crossing(long.series, level + 9)
    assert len(calls) > 20
    assert calls - loaded == set()


@pytest.mark.parametrize(
    "entry",
    [
        {"use": ["last", "mean", "var", "kde"], "ensemble": "geometric"},
        {"use": ["holt_winters"], "ensemble": "donate"},
        {"use": [{"strategy": "arima", "options": {"order": [1, 0, 0]}}]},
        {"use": [{"strategy": "neighbours", "options": {"pooled": False}}]},
        {"use": [{"strategy": "forest", "options": {"pooled": False, "trees": 2}}]},
        {"use": [{"strategy": "lstm", "options": {"pooled": False, "updates": 1}}]},
    ],
    ids=lambda entry: str(entry["use"][0])[:24],
)
def test_no_named_strategy_needs_a_kernel_that_the_warm_up_left_out(calls, entry):
    for strategy, library in (("forest", "sklearn"), ("lstm", "torch")):
        if strategy in str(entry):
            pytest.importorskip(library)
    assignments = [Assignment.model_validate(entry)]
    warm_up(Terms(), lambda: None, True, assignments)
    loaded = set(calls)
    play(calls, "a.json", 60 * ROWS[:200], NOISE[:200], Terms(), assignments, [70])
    assert calls - loaded == set()


def test_other_processes_are_given_the_compiling_and_what_they_leave_is_done_here(tmp_path, monkeypatch):
    (tmp_path / "new.py").write_text("from strategies.compiled import kernel\n@kernel\ndef twice(x): return 2 * x")
    monkeypatch.syspath_prepend(tmp_path)
    twice, happened, wait = importlib.import_module("new").twice, [], subprocess.Popen.wait
    monkeypatch.setattr(module, "_load_network", lambda: happened.append(("result", twice(4))))
    monkeypatch.setattr(subprocess.Popen, "wait", lambda process: happened.append(("exit", wait(process))))
    warm_up(Terms(), lambda: happened.append("notice"))
    assert (happened[0], set(happened[1:-1]), happened[-1]) == ("notice", {("exit", 0)}, ("result", 8))
