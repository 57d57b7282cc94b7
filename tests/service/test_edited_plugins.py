"""An edit to a plugin takes effect at a restart and at SIGHUP, and only unchanged code keeps its state."""

import asyncio
import contextlib
import pickle
import signal
import sys
import time

import pytest
import requests

from crawler.config import load_config
from crawler.errors import InputError
from crawler.forecasting import registry
from crawler.runtime.workers import ProcessWorkers
from strategies.loading import reloading
from tests.exchange.support import logged, process
from tests.support import START, World, make_recording, pipeline, series

PLUGIN = """
from pathlib import Path
from strategies import Distribution, Strategy
import {helper}

class Level(Strategy):
    def reset(self):
        self.level = {level} + {helper}.SHIFT + int(Path(__file__).with_name("extra").read_text())

    def forecast(self, series, steps):
        return [Distribution.normal(self.level, 0.01) for _ in steps]
"""


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes a plugin that forecasts the sum of three numbers, as they were when its attributes were set up."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    helper = f"helper_{abs(hash(tmp_path))}"

    def write(level, shift=0, extra=0):
        (tmp_path / "level.py").write_text(PLUGIN.format(level=level, helper=helper))
        (tmp_path / f"{helper}.py").write_text(f"SHIFT = {shift}")
        (tmp_path / "extra").write_text(str(extra))

    return write


@pytest.mark.parametrize("isolate", [True, False])
def test_after_a_restart_only_unchanged_code_keeps_its_attributes(tmp_path, edit, isolate):
    config = {"strategies": [{"use": [{"strategy": str(tmp_path / "level.py"), "isolate": isolate}]}]}
    recordings, medians = [make_recording("a.json", range(20))], []
    for run, numbers in enumerate([(100, 0, 0), (100, 0, 50), (200, 0, 0), (200, 100, 0)]):
        edit(*numbers)
        with reloading():  # as a new process would
            world = World(recordings, config, tmp_path / "state", START + 150 * run, exchange={"delays": [70]})
        world.run(140).close()
        medians.append(world.engine.streams["a.json"].pools[70].newest["us"].scenarios[112])
    assert medians == pytest.approx([100, 100, 200, 300], abs=5)


def test_sighup_takes_an_edit_and_plays_on_past_a_broken_one(tmp_path, edit):
    (tmp_path / "c.yaml").write_text(
        "exchange: {rivals: [], delays: [1], z_streams: false}\nstrategies: [{use: [level.py]}]\n"
        "feeds: [{name: a, machine: load, every: 0.5}]"
    )
    edit(1000)

    def wait_for_median(level):
        deadline = time.monotonic() + 100
        while time.monotonic() < deadline:
            quantiles = requests.get(f"{url}/forecast/a.json").json()["horizons"][0]["quantiles"]
            if quantiles and abs(quantiles["0.5"] - level) < 100:
                return
            time.sleep(0.2)
        pytest.fail(f"the forecast stayed at {quantiles}")

    with process("run", "--config", tmp_path / "c.yaml", "--port", 0) as daemon:
        url = logged(daemon, "listening")["url"]
        logged(daemon, "summary")
        wait_for_median(1000)
        edit("(")
        daemon.send_signal(signal.SIGHUP)
        assert "SyntaxError" in logged(daemon, "reload_rejected")["reason"]
        edit(2000)
        daemon.send_signal(signal.SIGHUP)
        assert logged(daemon, "reloaded")["edited_plugins"] == ["level.py"]
        wait_for_median(2000)


def test_a_rejected_reload_leaves_the_old_code_in_use(tmp_path, edit):
    (path := tmp_path / "c.yaml").write_text("strategies: [{use: [level.py]}]")
    edit(1)
    (member,) = load_config(path).strategies[0].use
    edit(2, shift=5)
    path.write_text("strategies: [{use: [level.py]}]\nseed: many")
    with pytest.raises(InputError), reloading():
        load_config(path)
    assert not member.is_replaced
    assert pickle.loads(pickle.dumps(member.build(0))).level == 1


def test_an_installed_plugin_that_has_changed_asks_for_a_restart(tmp_path, edit, monkeypatch, request):
    edit(1)
    (info := tmp_path / "level-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: level\nVersion: 1.0")
    (info / "entry_points.txt").write_text("[forecast_crawler.strategies]\nlevel = level:Level")
    monkeypatch.syspath_prepend(tmp_path)
    registry.installed.cache_clear()
    request.addfinalizer(registry.installed.cache_clear)
    (path := tmp_path / "c.yaml").write_text("strategies: [{use: [level]}]")
    (member,) = load_config(path).strategies[0].use
    assert not member.needs_restart()
    edit(2)
    assert member.needs_restart()


def test_the_shared_worker_fits_with_the_edited_code_of_a_plugin_that_is_not_isolated(tmp_path, edit):
    async def fitted(workers, number):
        edit(1)
        with (tmp_path / "level.py").open("a") as file:
            file.write(f"\n    def fit(self, series, steps):\n        return {number}\n")
        with reloading():
            (member,) = pipeline([{"strategy": str(tmp_path / "level.py"), "isolate": False}]).members
        member.learn(known := series(range(60)), 60), member.forecast(known, [1])
        return await workers.run(100, member.fit_call(known, [1]))

    async def main():
        with contextlib.closing(ProcessWorkers()) as workers:
            return [await fitted(workers, number) for number in (1, 2)]

    assert asyncio.run(main()) == [1, 2]
