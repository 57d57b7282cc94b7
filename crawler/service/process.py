"""What the daemon and the lone exchange share: the state folder, signals, saving and reloading."""

import asyncio
import contextlib
import gc
import resource
import signal
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import structlog
import uvloop
from threadpoolctl import threadpool_limits

from crawler.config import Config, load_config
from crawler.errors import InputError
from crawler.exchange.feeds.publisher import FeedStatus, Publisher
from crawler.runtime.database import Database, Urgency, explained
from crawler.runtime.jobs import Job
from crawler.runtime.live import drive
from crawler.runtime.log_aggregator import LogAggregator
from crawler.service.logs import configure_logging
from crawler.service.notify import notify
from crawler.service.saving import saving_job
from strategies.loading import reloading

log = structlog.get_logger()

OPEN_FILES = 65_536
NEEDS_RESTART = ("state_dir", "key_file", "sponsor_key_file", "exchange", "shard", "monitoring", "ts_arena")
LISTENER_SETTINGS = {"host", "port", "tls_certificate", "tls_key"}


class ServiceProcess:
    """A long-running process's state folder, event loop, signal handlers and reloading.

    `config` is the latest valid configuration, and the `on_reload` callbacks receive each new one.
    """

    database: Database

    def __init__(self, config: Config, config_path: Path | None, folder: Path) -> None:
        self.config, self._config_path, self.folder = config, config_path, folder
        self._initial_config = config
        self.jobs: list[Job] = []
        self.feed_statuses: list[FeedStatus] = []
        """Of the configured feeds, kept up to date by their publisher."""
        self.publisher: Publisher | None = None
        """There is none in a replay, nor at `exchange.url` unless the process started with feeds."""
        self.events = LogAggregator(log_each=True)
        self.stop = asyncio.Event()
        self.stack = contextlib.AsyncExitStack()
        """Closes whatever was opened, when the process ends."""
        self.on_reload: list[Callable[[Config], None]] = []

    def run(self, main: Callable[[], Awaitable[None]]) -> None:
        async def run_and_close() -> None:
            async with self.stack:
                await main()
            self.save(Urgency.AT_STOP)
            self.events.flush(float("inf"))
            log.info("stopped")

        configure_logging(self.config.logging)
        # Until the loop takes over the signals, there is nothing to save.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        _raise_file_limit()
        self.database = Database(self.folder)
        with contextlib.closing(self.database), explained(self.folder), threadpool_limits(1):
            uvloop.run(run_and_close())

    async def run_jobs(self, speed: float, duration: float | None) -> None:
        """Run the jobs until a signal, the duration or `stop` ends them."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self.stop.set)
        loop.add_signal_handler(signal.SIGHUP, self._reload)
        if duration is not None:
            loop.call_later(duration, self.stop.set)
        # The libraries' objects are never freed, and scanning them at each collection would stall the loop.
        gc.freeze()
        gc.set_threshold(20_000)
        notify("READY=1")
        saving = saving_job(self.database, self.events, is_remote=bool(self.config.exchange.url))
        await drive([*self.jobs, saving], speed, self.stop)
        notify("STOPPING=1")

    def save(self, up_to: Urgency = Urgency.PROMPT) -> bool:
        return self.database.try_to_save(self.events.fault, up_to)

    def _reload(self) -> None:
        try:
            with reloading() as edited:
                config = load_config(self._config_path)
                waiting = self._needing_restart(config)
                if "server.host" in waiting and config.server.admit is None:
                    raise InputError("server.admit must stay until the server has been restarted on its new host")
                if self._initial_config.exchange.url and any(feed.discover for feed in config.feeds):
                    raise InputError("`discover` needs the embedded exchange, and leaving exchange.url needs a restart")
        except InputError as error:
            log.error("reload_rejected", reason=str(error))
            return
        self.config = config
        configure_logging(config.logging)
        for callback in self.on_reload:
            callback(config)
        log.info("reloaded", needs_restart=waiting, edited_plugins=[file.name for file in edited])

    def _needing_restart(self, config: Config) -> list[str]:
        initial = self._initial_config
        keys = NEEDS_RESTART if self.publisher else (*NEEDS_RESTART, "feeds")
        waiting = [key for key in keys if getattr(config, key) != getattr(initial, key)]
        listener = [key for key in LISTENER_SETTINGS if getattr(config.server, key) != getattr(initial.server, key)]
        parts = [part for each in config.strategies for part in (*each.use, *each.post)]
        plugins = {f"plugin {part.reference}" for part in parts if part.needs_restart()}
        return [*waiting, *(f"server.{key}" for key in sorted(listener)), *sorted(plugins)]


def _raise_file_limit() -> None:
    """The usual soft limit of 1,024 open files is for programs that use select(), and too few for a busy server."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))
