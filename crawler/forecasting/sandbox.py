"""One plugin's worker: started in the background, held to its limits, killed when it fails and retried later."""

import asyncio
import contextlib
import math
import multiprocessing
import os
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from crawler.forecasting.member import FaultCallback
from crawler.forecasting.settings import MemberSettings, StepSettings
from crawler.runtime.workers import TASKS_PER_PROCESS, ProcessWorkers, Workers
from strategies.loading import described

SECONDS, SECONDS_IF_SLOW = 5.0, 60.0
SECONDS_TO_LOAD = 600.0
PATIENCE = 0.1
"""How long a round waits for a worker that is still loading."""
MIN_COOLDOWN, MAX_COOLDOWN = 60.0, 3600.0
FIRST_ROUNDS, MAX_ROUNDS = 4, 512


class Unavailable(Exception):
    def __init__(self, reason: str, killed: bool = False) -> None:
        super().__init__(reason)
        self.killed = killed


class BlockingWorkers:
    """A real process for a virtual clock, which stands still while it works."""

    def __init__(self) -> None:
        # Inside one of joblib's processes, a child would inherit a start method that it does not know.
        if multiprocessing.get_start_method(allow_none=True) == "loky":
            multiprocessing.set_start_method("spawn", force=True)
        self._process, self._thread = ProcessWorkers(niceness=0), ThreadPoolExecutor(1)

    async def run(self, seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._thread.submit(asyncio.run, self._process.run(seconds, function, *arguments)).result()

    def close(self) -> None:
        self._process.close()
        self._thread.shutdown()


class Sandbox:
    def __init__(
        self,
        settings: MemberSettings | StepSettings,
        worker_factory: Callable[[], Workers],
        now: Callable[[], float],
        on_fault: FaultCallback,
    ) -> None:
        self.settings, self._worker_factory, self._now, self._on_fault = settings, worker_factory, now, on_fault
        self.serves_others = False
        """Whether the worker has answered since it was last killed, which puts the blame on one request."""
        self.seconds = settings.limits.seconds or (
            SECONDS_IF_SLOW if getattr(settings.found, "slow", False) else SECONDS
        )
        self._worker: Workers | None = None
        self._loading: asyncio.Task[None] | None = None
        self._tasks = self._failures = self._rounds_to_miss = 0
        self._retry_at = -math.inf
        self._answered = False

    @property
    def is_loading(self) -> bool:
        return self._loading is not None

    async def run(self, function: Callable[..., Any], *arguments: Any, seconds: float | None = None) -> Any:
        """Raises Unavailable if the plugin is loading or resting, or fails now."""
        worker = await self._ready()
        seconds = seconds or self.seconds
        try:
            result = await worker.run(seconds, _quietly, function, *arguments)
        except Exception as error:
            self.serves_others = self._answered
            raise Unavailable(self._give_up(error, seconds), killed=True) from None
        self._answered = True
        self._tasks += 1
        if self._tasks >= TASKS_PER_PROCESS - 2:  # the pool would replace the process with one that is not loaded
            self._failures = 0
            self.close()
        return result

    def clear_cooldown(self) -> None:
        """The last failure was one stream's, so the others need not wait."""
        self._retry_at, self._rounds_to_miss = -math.inf, 0

    def close(self) -> None:
        if self._loading is not None and not self._loading.done():
            self._loading.cancel()
        if self._worker is not None:
            self._worker.close()
        self._worker = self._loading = None

    async def _ready(self) -> Workers:
        if self._worker is None:
            # Rounds count too: on slow streams every round comes after the longest rest.
            self._rounds_to_miss -= 1
            if self._now() < self._retry_at or self._rounds_to_miss >= 0:
                raise Unavailable("it is resting")
            self._worker, self._tasks, self._answered = self._worker_factory(), 0, False
            self._loading = asyncio.create_task(self._load(self._worker))
        if self._loading is not None:
            await asyncio.wait([self._loading], timeout=PATIENCE)
        if self._worker is None or self._loading is not None:
            raise Unavailable("it is not loaded")
        return self._worker

    async def _load(self, worker: Workers) -> None:
        try:
            await worker.run(SECONDS_TO_LOAD, _quietly, _settle_in, self.settings, os.getpid())
        except Exception as error:
            self._loading = None
            self._give_up(error, SECONDS_TO_LOAD)
        self._loading = None

    def _give_up(self, error: Exception, seconds: float) -> str:
        reason = explained(error, seconds)
        if not self._failures:
            self._on_fault("plugin_failed", self.settings.name, f"{self.settings.name}: {reason}")
        longer = 2 ** min(self._failures, 20)
        self._retry_at = self._now() + min(MIN_COOLDOWN * longer, MAX_COOLDOWN)
        self._rounds_to_miss = min(FIRST_ROUNDS * longer, MAX_ROUNDS)
        self._failures += 1
        self.close()
        return reason


def explained(error: Exception, seconds: float) -> str:
    """Why a task in a worker gave no result."""
    if isinstance(error, TimeoutError):
        return f"it gave no answer in {seconds:g} s"
    if isinstance(error, MemoryError):
        return "it went over its limit of memory"
    return str(error) if isinstance(error, _Raised) else described(error)


class _Raised(Exception):
    """Carries a plugin's error as text, since the daemon may not be able to unpickle the error itself."""


def _quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    # What a plugin prints must not end up inside a command's JSON.
    with contextlib.redirect_stdout(sys.stderr):
        try:
            return function(*arguments)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise _Raised(described(error)) from None


def _settle_in(settings: MemberSettings | StepSettings, daemon: int) -> None:
    import numpy as np
    import psutil
    from threadpoolctl import threadpool_limits

    from strategies import Distribution, Series
    from strategies.baselines import Last
    from strategies.validity import checked

    if isinstance(settings, MemberSettings):
        settings.found.prepare(settings.options)
    # Loading the kernels takes seconds, which the first batch does not have.
    for forecast in checked(Last().forecast(Series("", np.arange(2.0), np.arange(2.0), 2), [1]), 1):
        Distribution.mixture([forecast], [1.0]).cdf(forecast.median)
    if os.getpid() != daemon:
        threadpool_limits(1)
        most = psutil.Process().memory_info().data + settings.limits.megabytes * 2**20
        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (most if ceiling < 0 else min(most, ceiling), ceiling))
