"""One simulated run of a daemon that publishes its own feeds, through faults, reloads and changed settings."""

import asyncio
import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from structlog.processors import format_exc_info
from structlog.testing import capture_logs

from crawler.config import Config
from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.feeds.publisher import Publisher
from crawler.exchange.feeds.sources import FeedFactory
from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from tests.faults.simulation import feed_promises
from tests.faults.simulation.feed_storms import FAULTS
from tests.faults.simulation.machine import cancel_the_daemons_tasks
from tests.faults.simulation.sources import PAST_ROWS, PERIOD, TOKEN, FileWriter, Prometheus
from tests.support import START

STORMS = 6
PACE = 10
JOB_SECONDS = {"save": 200, "checkpoint": 900, "exchange_sweep": 120}


async def inline(function, *arguments):
    """The virtual clock would not wait for a thread."""
    return function(*arguments)


class FeedDay:
    """One seeded run with a CSV feed, a Prometheus feed, one that discovers its series, and the embedded exchange."""

    def __init__(self, seed, only=None):
        """`only` lists the faults of a single storm, which is there from the first start."""
        self.seed, self._only, self.rng = seed, only, np.random.default_rng(seed)
        self.driver, self.crawler, self.disk_full = VirtualDriver(START), None, False
        self.settings = {"exchange": {"rivals": ["baseline"], "z_streams": False, "delays": [70]}}
        """The configuration, which faults edit."""
        self.without_feeds = False
        self.story, self.broken, self.recoveries = [], [], 0

    def run(self):
        with (
            tempfile.TemporaryDirectory() as folder,
            patch("asyncio.to_thread", inline),
            capture_logs([format_exc_info]) as self.logs,
        ):
            self.folder = Path(folder)
            self.writer, self.prometheus = FileWriter(self.folder / "rows.csv", self.driver), Prometheus(self.driver)
            self.driver.run(self._live())
        return self

    async def start(self):
        config, clock, self.stack = self.config(), self.driver, contextlib.AsyncExitStack()
        self.database, self.events = Database(self.folder / "state"), LogAggregator(log_each=True)
        self.engine, jobs = create_exchange(config.exchange, clock, self.rng, InlineWorkers(), self.database, PACE)
        self._factory = FeedFactory(self.stack)
        publisher = self._publisher = Publisher(self.engine, clock, self._feeds(), self.events, self.database)
        client = EmbeddedClient(self.engine, "us", "Us")
        self.crawler = Crawler(config.plan(), clock, self.rng, client, self.database, InlineWorkers(), self.events)
        client.announce_own_streams(self.crawler.announce)
        self.fill_disk(self.disk_full)
        jobs += [publisher.job(), *self.crawler.jobs(PACE), self.crawler.checkpoint_job(), Job("save", self.save, 1)]
        jobs = [replace(job, every=JOB_SECONDS.get(job.name, job.every)) for job in jobs]
        self._running = asyncio.create_task(clock.drive(jobs, clock.now() + 1e8))

    async def kill(self):
        self.database.close()
        self.crawler = None
        await cancel_the_daemons_tasks()
        await self.stack.aclose()

    async def save(self):
        self.database.try_to_save(self.events.fault)

    def fill_disk(self, full):
        self.disk_full = full
        if self.crawler:
            self.database.connection.execute(f"PRAGMA query_only = {full}")

    def reload(self):
        if self.crawler:
            self._publisher.configure(self._feeds())
            self.crawler.adopt(self.config().plan())

    def config(self):
        # The past that Prometheus is asked for must outlast the longest stop.
        prometheus = {"prometheus": "http://127.0.0.1", "query": "x", "history_days": PAST_ROWS * PERIOD / 86400}
        prometheus |= {"every": PERIOD, "headers": {"Authorization": f"Bearer {TOKEN}"}}
        feeds = [
            {"name": "file", "csv": self.writer.path, "every": PERIOD / 2},
            {"name": "metric", **prometheus},
            {"name": "pods", **prometheus, "query": "pods", "discover": True, "absent_hours": 0.5},
        ]
        given = {"feeds": [] if self.without_feeds else feeds, "bankroll": {"policy": "everything"}}
        return Config.model_validate(given | {"strategies": [{"use": ["kde"]}]} | self.settings)

    def _feeds(self):
        feeds = self._factory.feeds(self.config().feeds)
        for feed in feeds:
            feed.fetch = self.prometheus.fetch
        return feeds

    async def _live(self):
        asyncio.current_task().set_name("outside")
        writing = asyncio.create_task(self.writer.run(), name="outside")
        await self.start()
        for _ in range(1 if self._only else STORMS):
            await self._storm(self._only or self.rng.choice(list(FAULTS), self.rng.integers(1, 6), False).tolist())
        await asyncio.sleep(4000)
        await self.save()
        self.broken += feed_promises.at_the_end(self)
        writing.cancel()
        await self.kill()

    async def _storm(self, faults):
        async def strike(fault, after, seconds):
            await asyncio.sleep(after)
            self.story.append((round(self.driver.now() - START), fault, round(seconds)))
            await FAULTS[fault](self, seconds)

        # The sources' faults may be there before the first reading.
        starts = [
            0 if fault.startswith("prometheus") and not self.story else self.rng.uniform(1, 6000) for fault in faults
        ]
        if self._only:
            starts = [start and 5000 + 400 * index for index, start in enumerate(starts)]
        timed = [(fault, start, self.rng.uniform(400, 3000)) for fault, start in zip(faults, starts, strict=True)]
        await asyncio.gather(*(asyncio.create_task(strike(*each), name="outside") for each in timed))
        await asyncio.sleep(2 * PERIOD + 30 * PACE + 600)
        self.broken += feed_promises.after_a_storm(self)
