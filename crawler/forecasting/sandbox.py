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

TIME_LIMIT, TIME_LIMIT_IF_SLOW = 5.0, 60.0
TIME_LIMIT_TO_LOAD = 600.0
LOAD_WAIT_SECONDS = 0.1
"""How long a batch waits for a worker that is still loading."""
MIN_COOLDOWN, MAX_COOLDOWN = 60.0, 3600.0
"""In seconds."""
MIN_SKIPPED_BATCHES, MAX_SKIPPED_BATCHES = 4, 512


class Unavailable(Exception):
    """The error raised when a plugin's worker gives no result. `killed` means that it was killed in this call."""

    def __init__(self, reason: str, killed: bool = False) -> None:
        super().__init__(reason)
        self.killed = killed


class BlockingWorkers:
    """A worker process whose calls block the loop, so that a virtual clock stands still while it works."""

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
    """A worker process for one plugin, with limits on its time and memory and a cooldown after each failure."""

    def __init__(
        self,
        settings: MemberSettings | StepSettings,
        worker_factory: Callable[[], Workers],
        now: Callable[[], float],
        on_fault: FaultCallback,
    ) -> None:
        self.settings, self._worker_factory, self._now, self._on_fault = settings, worker_factory, now, on_fault
        self.had_answered = False
        """Whether the worker that was last killed had answered before, which points to one task as the cause."""
        self.seconds = settings.limits.seconds or (
            TIME_LIMIT_IF_SLOW if getattr(settings.found, "slow", False) else TIME_LIMIT
        )
        self._worker: Workers | None = None
        self._loading: asyncio.Task[None] | None = None
        self._tasks = self._failures = self._batches_to_skip = 0
        self._retry_at = -math.inf
        self._answered = False

    @property
    def is_loading(self) -> bool:
        return self._loading is not None

    async def run(self, function: Callable[..., Any], *arguments: Any, seconds: float | None = None) -> Any:
        """The function's result from the worker. Raises Unavailable if that is loading or cooling down, or fails."""
        worker = await self._ready()
        seconds = seconds or self.seconds
        try:
            result = await worker.run(seconds, _call_in_worker, function, *arguments)
        except Exception as error:
            self.had_answered = self._answered
            raise Unavailable(self._start_cooldown(error, seconds), killed=True) from None
        self._answered = True
        self._tasks += 1
        if self._tasks >= TASKS_PER_PROCESS - 2:  # the pool would replace the process with one that is not loaded
            self._failures = 0
            self.close()
        return result

    def clear_cooldown(self) -> None:
        """Retry at once, since the last failure was due to one stream."""
        self._retry_at, self._batches_to_skip = -math.inf, 0

    def close(self) -> None:
        if self._loading is not None and not self._loading.done():
            self._loading.cancel()
        if self._worker is not None:
            self._worker.close()
        self._worker = self._loading = None

    async def _ready(self) -> Workers:
        if self._worker is None:
            # Batches count too: on slow streams even the longest cooldown is over before the next batch.
            self._batches_to_skip -= 1
            if self._now() < self._retry_at or self._batches_to_skip >= 0:
                raise Unavailable("it is cooling down")
            self._worker, self._tasks, self._answered = self._worker_factory(), 0, False
            self._loading = asyncio.create_task(self._load(self._worker))
        if self._loading is not None:
            await asyncio.wait([self._loading], timeout=LOAD_WAIT_SECONDS)
        if self._worker is None or self._loading is not None:
            raise Unavailable("it is not loaded")
        return self._worker

    async def _load(self, worker: Workers) -> None:
        try:
            await worker.run(TIME_LIMIT_TO_LOAD, _call_in_worker, _prepare_worker, self.settings, os.getpid())
        except Exception as error:
            self._loading = None
            self._start_cooldown(error, TIME_LIMIT_TO_LOAD)
        self._loading = None

    def _start_cooldown(self, error: Exception, seconds: float) -> str:
        reason = failure_reason(error, seconds)
        if not self._failures:
            self._on_fault("plugin_failed", self.settings.name, f"{self.settings.name}: {reason}")
        factor = 2 ** min(self._failures, 20)
        self._retry_at = self._now() + min(MIN_COOLDOWN * factor, MAX_COOLDOWN)
        self._batches_to_skip = min(MIN_SKIPPED_BATCHES * factor, MAX_SKIPPED_BATCHES)
        self._failures += 1
        self.close()
        return reason


def failure_reason(error: Exception, seconds: float) -> str:
    """Why a task in a worker gave no result, in words for the log."""
    if isinstance(error, TimeoutError):
        return f"it gave no answer in {seconds:g} s"
    if isinstance(error, MemoryError):
        return "it went over its limit of memory"
    return str(error) if isinstance(error, _PluginError) else described(error)


class _PluginError(Exception):
    """A plugin's error as text, since the daemon may not be able to unpickle the error itself."""


def _call_in_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    # What a plugin prints must not end up inside a command's JSON.
    with contextlib.redirect_stdout(sys.stderr):
        try:
            return function(*arguments)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise _PluginError(described(error)) from None


def _prepare_worker(settings: MemberSettings | StepSettings, daemon: int) -> None:
    """Load the plugin and the kernels, and then limit the worker's threads and memory."""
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
        limit = psutil.Process().memory_info().data + settings.limits.megabytes * 2**20
        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (limit if ceiling < 0 else min(limit, ceiling), ceiling))
