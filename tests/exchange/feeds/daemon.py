"""A whole daemon on a virtual clock, and a Prometheus for it to discover series in."""

import asyncio
import contextlib
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from structlog.testing import capture_logs

from crawler.config import Config
from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.feeds import history_loader, history_store
from crawler.exchange.feeds.feed import FeedError
from crawler.exchange.feeds.publisher import Publisher
from crawler.exchange.feeds.sources import FeedFactory
from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from tests.faults.simulation.machine import cancel_the_daemons_tasks
from tests.support import START

DAY, ALWAYS = 86400, (0, math.inf)
FEED = {"name": "cpu", "prometheus": "http://127.0.0.1", "query": "x", "discover": True, "history_days": 3}


def value_of(pod, time):
    return round(time - START) + ord(pod[0]) / 1000


class Prometheus:
    """A server that takes a second for a range. `pods` maps a label to when its series exists."""

    def __init__(self, clock):
        self._clock, self.pods, self.not_numbers, self.is_down = clock, {"a": ALWAYS, "b": ALWAYS}, set(), False
        self.readings, self.ranges, self.value_of = 0, [], value_of

    async def fetch(self, address, max_bytes, query, start=None, end=None, step=None):
        if self.is_down:
            raise FeedError("Connection refused")
        times = np.arange(float(start), float(end) + 1e-2, step).tolist() if step else [self._clock.now()]
        self.readings += not step
        if step:
            self.ranges.append((self._clock.now(), times))
            await asyncio.sleep(1)
        result = []
        for pod, (first, last) in self.pods.items():
            text = "NaN" if pod in self.not_numbers else None
            if points := [[time, text or str(self.value_of(pod, time))] for time in times if first <= time <= last]:
                result.append({"metric": {"pod": pod}} | ({"values": points} if step else {"value": points[0]}))
        data = {"resultType": "matrix" if step else "vector", "result": result}
        return 200, json.dumps({"status": "success", "data": data}).encode()


class Daemon:
    """The publisher, the exchange and the crawler."""

    def __init__(self, folder):
        self._folder, self.clock, self.database = folder, VirtualDriver(START), None
        self.server, self.events = Prometheus(self.clock), LogAggregator()
        self.alerts = []
        """The stream, the kind and any outcome of each alert that has started or ended."""

    async def start(self, *feeds, after=0, shard=None, **exchange):
        """Start, or start again after a kill and a pause."""
        await self.kill()
        await asyncio.sleep(after)
        self._stack, self.database, rng = contextlib.AsyncExitStack(), Database(self._folder), np.random.default_rng(0)
        config = Config.model_validate(
            {"exchange": {"rivals": ["baseline"], "delays": [70], **exchange}, "strategies": [{"use": ["last"]}]}
        )
        self.engine, _ = create_exchange(config.exchange, self.clock, rng, InlineWorkers(), self.database, live=True)
        self._factory = FeedFactory(self._stack, shard=shard)
        self.publisher = Publisher(self.engine, self.clock, self._feeds(feeds), self.events, self.database, shard)
        self.client = EmbeddedClient(self.engine, "us", "Us")
        self.crawler = Crawler(config.plan(), self.clock, rng, self.client, self.database, InlineWorkers(), self.events)
        self.client.announce_own_streams(self.crawler.announce)
        self.crawler.watcher.alerts.on_change.append(
            lambda new: self.alerts.append((new.stream, new.kind, new.outcome))
        )
        jobs = [self.publisher.job(), *self.crawler.jobs(), replace(self.crawler.checkpoint_job(), every=30)]
        self._running = asyncio.create_task(self.clock.drive([*jobs, Job("save", self._save, 10)], START + 1e8))
        await asyncio.sleep(0.9)

    def reload(self, *feeds):
        self.publisher.configure(self._feeds(feeds))

    async def kill(self):
        if self.database:
            self.database.close()
            await cancel_the_daemons_tasks()
            await self._stack.aclose()

    def series(self, pod):
        (series,) = self.crawler.snapshot().series([f"cpu.{pod}.json"])
        return series

    def logged(self, event):
        with capture_logs() as logs:
            self.events.flush(math.inf)
        return [(entry["reason"], entry["examples"]) for entry in logs if entry["event"] == event]

    def assert_whole(self, pod, days):
        """Its pipeline has each recent minute with its own value, and every five minutes of so many days."""
        series = self.series(pod)
        assert series.values.tolist() == [value_of(pod, time) for time in series.times.tolist()]
        assert (np.diff([*series.times, self.clock.now()]).max() < 120, np.diff(series.times).min() > 29) == (1, 1)
        means = series.memory.tiers[300].means
        assert (np.isnan(means).sum(), len(means)) == (0, pytest.approx(days * 288, abs=15))
        assert np.abs(np.diff(means) - 300).max() < 300

    def _feeds(self, feeds):
        made = self._factory.feeds(Config.model_validate({"feeds": feeds}).feeds)
        for feed in made:
            feed.fetch = self.server.fetch
        return made

    async def _save(self):
        self.database.save()


def in_a_daemon(test):
    """Run an async test with small pages and blocks, so that a few series need many."""

    def run(tmp_path, monkeypatch):
        monkeypatch.setattr(history_loader, "PAGE_SAMPLES", 200)
        monkeypatch.setattr(history_store, "BLOCK_STREAMS", 2)
        daemon = Daemon(tmp_path)

        async def main():
            asyncio.current_task().set_name("outside")
            try:
                await test(daemon, daemon.server)
            finally:
                await daemon.kill()

        daemon.clock.run(main())

    return run
