"""Drives the table of jobs on a virtual clock, which jumps ahead whenever nothing can run."""

import asyncio
import math
import selectors
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, TypeVar

from crawler.runtime.jobs import Job, TaskSet

Result = TypeVar("Result")


class _IdleSelector(selectors.SelectSelector):
    """A selector that calls `on_idle` with the timeout instead of blocking."""

    def __init__(self, on_idle: Callable[[float], None]) -> None:
        super().__init__()
        self._on_idle = on_idle

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout != 0:
            self._on_idle(math.inf if timeout is None else timeout)
        return []


class _VirtualLoop(asyncio.SelectorEventLoop):
    """An event loop that takes its time from a VirtualDriver."""

    def __init__(self, driver: "VirtualDriver") -> None:
        super().__init__(_IdleSelector(driver.skip_ahead))
        self._driver = driver
        # At epoch magnitudes the default nanosecond is lost in rounding, and due timers would never fire.
        self._clock_resolution = 1e-5

    def time(self) -> float:
        return self._driver.now()


class VirtualDriver:
    """A clock and a scheduler in one. Sleeps and time-outs in the driven code take virtual time too."""

    speed = 1.0

    def __init__(self, start: float) -> None:
        self._now = start
        self._jobs: Sequence[Job] = ()
        self._last_started: list[float] = []
        self._tasks = TaskSet()

    def now(self) -> float:
        return self._now

    def stall(self, seconds: float) -> None:
        """Let time pass while nothing runs."""
        self._now += seconds

    def run(self, main: Coroutine[Any, Any, Result]) -> Result:
        with asyncio.Runner(loop_factory=lambda: _VirtualLoop(self)) as runner:
            return runner.run(main)

    async def drive(self, jobs: Sequence[Job], until: float) -> None:
        """Run the jobs until the given time. Those due together run one after another, in order."""
        self._jobs, self._last_started = jobs, [-math.inf] * len(jobs)
        try:
            await asyncio.sleep(until - self._now)
        finally:
            self._jobs = ()
            await self._tasks.cancel()

    def skip_ahead(self, until_next_timer: float) -> None:
        """Advance the clock to the next timer or job, and start that job."""
        first, soonest = None, self._now + until_next_timer
        for index, job in enumerate(self._jobs):
            due = self._last_started[index] + job.every
            if job.due is not None and due < soonest:
                due = max(due, job.due())
            if due < soonest:
                first, soonest = index, max(due, self._now)
        if soonest == math.inf:
            raise RuntimeError("Everything is waiting, and nothing is due.")
        self._now = soonest
        if first is not None:
            self._last_started[first] = math.inf
            self._tasks.start(self._attempt(first))

    async def _attempt(self, index: int) -> None:
        started = self._now
        await self._jobs[index].attempt()
        self._last_started[index] = started
