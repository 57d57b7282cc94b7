"""Shared by the tests: recorded data, a clock that is set by hand, and a daemon on a virtual clock."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from crawler.config import Config
from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.feeds.replay import Replay
from crawler.files import Recording
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import Assignment, assignment_for
from crawler.game.rules import DELAYS
from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from strategies import Series

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
START = 1_700_000_000.0
CRAWLER = [sys.executable, "-m", "crawler"]

needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the recorded streams in ../shared are absent")


def vectors(name):
    return json.loads((ROOT / "tests/vectors" / f"{name}.json").read_text())


def crawler(*arguments, check=True, **options):
    """Run the command line in a process of its own."""
    done = subprocess.run([*CRAWLER, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert not check or done.returncode == 0, done.stderr
    return done


def stamps(count, every=60.0, start=START):
    return start + every * np.arange(count)


def series(values, every=60.0):
    values = np.array(values, float)
    return Series("test.json", stamps(len(values), every), values, len(values))


def make_recording(name, values, every=60.0, start=START):
    return Recording(name, stamps(len(values), every, start), np.array(values, float))


def write_csv(path, values, every=60.0):
    rows = zip(stamps(len(values), every).tolist(), np.array(values, float).tolist(), strict=True)
    path.write_text("time,value\n" + "".join(f"{time:.0f},{value!r}\n" for time, value in rows))
    return path


def pipeline(use=None, delays=DELAYS, faults=None):
    """Unless `faults` is a list to gather them in, any fault fails the test."""

    def on_fault(*fault):
        assert faults is not None, fault
        faults.append(fault)

    assignment = Assignment.model_validate({"use": use}) if use else assignment_for("test.json", ())
    return Pipeline("test.json", assignment, delays, 0, on_fault)


class HandClock:
    """A clock that moves only when its `time` is set."""

    speed = 1.0

    def __init__(self, time=START):
        self.time = time

    def now(self):
        return self.time


class World:
    """The polling daemon and the embedded exchange on a virtual clock. `wrap` may stand between them."""

    def __init__(self, recordings, config=None, folder=None, start=START, wrap=lambda client: client, exchange=None):
        exchange = {"rivals": ["baseline"], **(exchange or {})}
        self.config = Config.model_validate({"exchange": exchange, **(config or {})})
        self.driver, self.events, self.database = VirtualDriver(start), LogAggregator(), Database(folder)
        exchange_rng, crawler_rng = np.random.default_rng(self.config.seed).spawn(2)
        workers = InlineWorkers()
        self.engine, jobs = create_exchange(self.config.exchange, self.driver, exchange_rng, workers, self.database)
        self.exchange = wrap(EmbeddedClient(self.engine, "us", "Us"))
        self.crawler = Crawler(
            self.config.plan(), self.driver, crawler_rng, self.exchange, self.database, workers, self.events
        )
        self.jobs = [Replay(self.engine, recordings).job(every=0), *jobs, *self.crawler.jobs()]
        self.records = self.crawler.context.ledger.entries
        self.player = self.engine.players["us"]

    def run(self, seconds):
        async def play():
            await self.driver.drive(self.jobs, self.driver.now() + seconds)
            await self.crawler.stop()
            await self.crawler.sync_rewards()

        self.driver.run(play())
        return self

    def playing(self):
        return {horizon for horizon, record in self.records.items() if record.playing}

    def close(self):
        self.crawler.checkpoint(limit=10_000)
        self.database.save()
        self.database.close()
