"""Runs the strategies' slow fits in a worker, so that they never delay a submission."""

import asyncio
import math
from collections.abc import Iterable
from itertools import islice, takewhile

from crawler.forecasting.fits import Fit, run_fits
from crawler.runtime.jobs import Job
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import Workers

MAX_BATCH = 32
IDLE_SECONDS = 120.0
"""The worker holds 150 MB of libraries, so it is stopped after this long without work."""


class RefitQueue:
    """A queue of fits that run in a worker, oldest first. A newer fit of one model replaces a waiting one."""

    def __init__(self, workers: Workers, events: LogAggregator) -> None:
        self._workers, self._events = workers, events
        self._waiting: dict[object, Fit] = {}
        self._idle_at = math.inf

    def job(self) -> Job:
        return Job("refit", self._run_batch, 0.5, due=lambda: -math.inf if self._waiting else self._idle_at)

    def add(self, fits: Iterable[Fit]) -> None:
        for fit in fits:
            self._waiting[fit.owner] = fit

    async def _run_batch(self) -> None:
        now = asyncio.get_running_loop().time
        if not self._waiting:
            if now() >= self._idle_at:
                self._workers.close()
                self._idle_at = math.inf
            return
        oldest = list(islice(self._waiting.values(), MAX_BATCH))
        batch = list(takewhile(lambda fit: fit.sandbox is oldest[0].sandbox, oldest))
        for fit in batch:
            del self._waiting[fit.owner]
        if not await run_fits(batch, self._workers, self._events.fault):
            self.add(batch)
        self._idle_at = now() + IDLE_SECONDS
