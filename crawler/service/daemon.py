"""The life of the `crawler run` process: start, signals, saving and a clean end."""

import asyncio
import contextlib
import signal
import sqlite3
import sys
import time
from pathlib import Path

import numpy as np
import structlog
from threadpoolctl import threadpool_limits

from crawler.config import Config, load_config
from crawler.errors import InputError
from crawler.forecasting.warm_up import warm_up
from crawler.play.bulletin import Bulletin
from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from crawler.runtime.digest import Digest
from crawler.runtime.jobs import Job
from crawler.runtime.live import drive
from crawler.runtime.workers import ProcessWorkers
from crawler.service.identity import obtain_key
from crawler.service.logs import configure_logging
from crawler.service.notify import notify, watchdog_job
from crawler.service.venue import ReplayRequest, open_venue

log = structlog.get_logger()

SAVE_SECONDS = 1.0
SECONDS_FOR_LAST_CHECKPOINTS = 2.0
NEEDS_RESTART = ("state_dir", "key_file", "exchange")


class Daemon:
    def __init__(self, config: Config, config_path: Path | None, folder: Path) -> None:
        self._config, self._config_path, self._folder = config, config_path, folder
        self._digest = Digest(in_full=True)

    def run(self, replay: ReplayRequest | None, duration: float | None) -> None:
        configure_logging(self._config.logging)
        # Until the loop takes over the signals, there is nothing to save.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        with contextlib.closing(Database(self._folder)) as database, threadpool_limits(1):
            asyncio.run(self._play(database, replay, duration))

    async def _play(self, database: Database, replay: ReplayRequest | None, duration: float | None) -> None:
        config, stop = self._config, asyncio.Event()
        key = obtain_key(config.key_file, self._folder)
        warm_up(config.exchange.terms(), lambda: log.info("compiling", note="first start only; under a minute"))
        with contextlib.closing(ProcessWorkers()) as fitters, contextlib.closing(ProcessWorkers()) as rivals:
            venue = open_venue(config.exchange, key, database, rivals, self._digest, replay, stop.set)
            rng = np.random.default_rng()
            crawler = Crawler(config.plan(), venue.clock, rng, venue.exchange, database, fitters, self._digest)
            bulletin = Bulletin(crawler, config.logging.summary_seconds)

            async def save() -> None:
                self._save(database)

            loop = asyncio.get_running_loop()
            for number in (signal.SIGTERM, signal.SIGINT):
                loop.add_signal_handler(number, stop.set)
            loop.add_signal_handler(signal.SIGHUP, self._reload, crawler)
            if duration is not None:
                loop.call_later(duration, stop.set)
            jobs = [
                *venue.jobs,
                *crawler.jobs(),
                crawler.checkpoint_job(),
                Job("save", save, SAVE_SECONDS, for_people=True),
                bulletin.job(),
                watchdog_job(lambda: crawler.progress.beats, lambda: bulletin.headline),
            ]
            database.note("player", {"name": key.animal, "code": key.code})
            log.info("started", name=key.animal, rules=config.exchange.rules, state_dir=str(self._folder))
            notify("READY=1")
            await drive(jobs, venue.clock.speed, stop)
            notify("STOPPING=1")
            await self._wind_down(crawler, database)
            bulletin.summarise()
        log.info("stopped")

    async def _wind_down(self, crawler: Crawler, database: Database) -> None:
        await crawler.stop()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(crawler.sync_rewards(), 1.0)
        deadline = time.monotonic() + SECONDS_FOR_LAST_CHECKPOINTS
        while self._save(database) and time.monotonic() < deadline and crawler.checkpoint(most=200):
            pass
        self._digest.flush(float("inf"))

    def _save(self, database: Database) -> bool:
        """Changes that cannot be written, as on a full disk, wait in memory for the next try."""
        try:
            database.save()
        except sqlite3.Error as error:
            self._digest.fault("save_failed", str(self._folder), error)
            return False
        return True

    def _reload(self, crawler: Crawler) -> None:
        try:
            config = load_config(self._config_path)
        except InputError as error:
            log.error("reload_rejected", reason=str(error))
            return
        configure_logging(config.logging)
        crawler.adopt(config.plan())
        waiting = [key for key in NEEDS_RESTART if getattr(config, key) != getattr(self._config, key)]
        log.info("reloaded", needs_restart=waiting)
