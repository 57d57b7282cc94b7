"""The daemon's side: its clock, its disk, and the process that can be killed."""

import asyncio
import contextlib
import math
import sqlite3
from collections import defaultdict, deque
from dataclasses import replace
from pathlib import Path

from crawler.config import Config
from crawler.forecasting.defaults import ENSEMBLE
from crawler.game.names import Horizon
from crawler.play.crawler import Crawler
from crawler.runtime.clock import WallClock
from crawler.runtime.database import FILE_NAME, Database
from crawler.runtime.jobs import Job
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import InlineWorkers
from crawler.service.health import HealthMonitor
from crawler.service.identity import claim_ledger
from crawler.service.report_recorder import ReportRecorder
from crawler.service.summary import SummaryLogger
from tests.exchange.support import RICH, client

PLUGIN = str(Path(__file__).with_name("flaky.py"))
JOB_SECONDS = {"save": 30, "summary": 60, "checkpoint": 300, "cancel": 2, "health": 600, "report": 600}
"""Seconds between runs, before the pace. Saves are rarer than in life, so that a crash loses more."""
TURN_GRID_SECONDS = 2
"""Turns begin at multiples of this, times the pace, so that they share requests as those of many streams do."""


async def cancel_the_daemons_tasks():
    while doomed := [task for task in asyncio.all_tasks() if task.get_name() != "outside"]:
        for task in doomed:
            task.cancel()
        await asyncio.gather(*doomed, return_exceptions=True)


class Machine:
    """The daemon's host, with a clock and a disk that can fail. `pace` stretches the housekeeping intervals."""

    def __init__(self, driver, market, network, rng, folder, pace):
        self._driver, self._market, self._network, self._rng = driver, market, network, rng
        self.folder, self._pace = folder, pace
        self.clock_error = 0.0
        self.worker_fault = None
        self.disk_full = False
        self.excluded, self.withdrawn = (), ()
        self.starts = []
        self.forecasts = defaultdict(lambda: deque(maxlen=8))
        """For each horizon, the latest scenarios and the stamp of the point that each followed."""
        self.crawler = None

    def start(self):
        self.starts.append(self._market.now())
        clock = WallClock(lambda: self._market.now() + self.clock_error, self._driver.now)
        self.database, self.events, config = Database(self.folder), LogAggregator(log_each=True), self._config()
        claim_ledger(self.database, self.folder, RICH, config.exchange)
        exchange = client(self._network, clock, RICH, self.database, requests_per_second=500)
        self.crawler = Crawler(
            config.plan(),
            clock,
            self._rng,
            exchange,
            self.database,
            InlineWorkers(),
            self.events,
            lambda: PluginWorker(self),
        )
        self.crawler.discovery.withdraw(self.withdrawn)
        self.crawler.on_forecast.append(self._watch)
        self.health, self.report_recorder = (
            HealthMonitor(self.crawler, self.database),
            ReportRecorder(self.crawler, self.database, "Us", ()),
        )
        self.fill_disk(self.disk_full)
        housekeeping = [
            self.crawler.checkpoint_job(),
            SummaryLogger(self.crawler, 30).job(),
            Job("save", self.save, 1),
        ]
        housekeeping += [self.health.job(), self.report_recorder.job()]
        jobs = [self._timed(job, clock) for job in [*self.crawler.jobs(self._pace), *housekeeping]]
        self._running = asyncio.create_task(self._driver.drive(jobs, self._driver.now() + 1e8))

    async def kill(self):
        """Nothing more is saved, and nothing in hand is finished."""
        self.database.close()
        self.crawler = None
        await cancel_the_daemons_tasks()

    async def save(self):
        self.database.try_to_save(self.events.fault)

    def fill_disk(self, full):
        self.disk_full = full
        if self.crawler:
            self.database.connection.execute(f"PRAGMA query_only = {full}")

    def damage_checkpoints(self):
        with contextlib.closing(sqlite3.connect(self.folder / FILE_NAME)) as connection, connection:
            connection.execute("UPDATE checkpoints SET state = substr(state, 1, 999)")

    def reload(self):
        if self.crawler:
            self.crawler.adopt(self._config().plan())
            self.crawler.discovery.withdraw(self.withdrawn)

    def _config(self):
        return Config.model_validate(
            {
                "exchange": {"url": "http://127.0.0.1"},
                "streams": {"exclude": self.excluded},
                "strategies": [{"match": "walk", "use": [*ENSEMBLE, PLUGIN]}],
                "bankroll": {"policy": "everything"},
            }
        )

    def _watch(self, series, result, scenarios):
        self.forecasts[Horizon(series.name, result.forecast.delay)].append((series.times[-1], scenarios))

    def _timed(self, job, clock):
        """The driver keeps true time, and a job's `due` goes by the machine's clock."""

        def due():
            at = job.due()
            if math.isinf(at):
                return at
            at = self._driver.now() + (at - clock.now())
            return at + -at % (TURN_GRID_SECONDS * self._pace) if job.name == "dispatch" else at

        every = JOB_SECONDS[job.name] * self._pace if job.name in JOB_SECONDS else job.every
        return replace(job, every=every, due=job.due and due)


class PluginWorker(InlineWorkers):
    """A plugin's worker, which fails as a real one does when the plugin hangs or leaks."""

    def __init__(self, machine):
        super().__init__(lands_after=0.01)
        self._machine = machine

    async def run(self, seconds, function, *arguments):
        if fault := self._machine.worker_fault:
            await asyncio.sleep(min(seconds, 5))
            raise fault()
        return await super().run(seconds, function, *arguments)
