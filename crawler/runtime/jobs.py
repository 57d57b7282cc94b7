"""Periodic jobs, which APScheduler drives live and the virtual driver in a backtest, and background tasks."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

import structlog

from crawler.errors import OUT_OF_MEMORY

log = structlog.get_logger()

MAX_RUN_SECONDS = 120.0
_NO_LIMIT = contextlib.nullcontext()


@dataclass(frozen=True)
class Job:
    """A coroutine function that is run at an interval."""

    name: str
    run: Callable[[], Awaitable[None]]
    every: float
    """Seconds between runs, on the daemon's clock."""
    due: Callable[[], float] | None = None
    """When there is next anything to do, if the job knows. It lets a virtual clock skip idle runs."""
    wall_clock: bool = False
    """Whether `every` is in real seconds even when the clock runs fast."""
    waits: bool = True
    """False if it never awaits anything, so that it cannot hang and needs no timer."""

    async def attempt(self) -> None:
        """Run once. A run that fails or hangs is logged, and does not cost the next one."""
        try:
            async with asyncio.timeout(MAX_RUN_SECONDS) if self.waits else _NO_LIMIT:
                await self.run()
        except MemoryError:
            log.error("job_failed", job=self.name, reason=OUT_OF_MEMORY)
        except Exception:
            log.exception("job_failed", job=self.name)


class TaskSet:
    """A set of background tasks, which logs their failures and can cancel them all."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            cause = {"reason": OUT_OF_MEMORY} if isinstance(error, MemoryError) else {"exc_info": error}
            log.error("job_failed", job=getattr(task.get_coro(), "__name__", ""), **cause)

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
