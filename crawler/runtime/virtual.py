"""Drives the table of jobs on a virtual clock, which jumps ahead whenever nothing can run."""

import asyncio
import math
import selectors
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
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


@dataclass(slots=True)
class _Schedule:
    """When a job may next run, which is never while it is running, and the future that lets it."""

    job: Job
    allowed_at: float = -math.inf
    turn: asyncio.Future[None] = field(default_factory=asyncio.Future)


class VirtualDriver:
    """A clock and a scheduler in one. Sleeps and time-outs in the driven code take virtual time too."""

    speed = 1.0

    def __init__(self, start: float) -> None:
        self._now = start
        self._schedules: list[_Schedule] = []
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
        self._schedules = [_Schedule(job) for job in jobs]
        for schedule in self._schedules:
            self._tasks.start(self._repeat(schedule))
        try:
            await asyncio.sleep(until - self._now)
        finally:
            self._schedules = []
            await self._tasks.cancel()

    def skip_ahead(self, until_next_timer: float) -> None:
        """Advance the clock to the next timer or job, and start that job."""
        now = self._now
        first, soonest = None, now + until_next_timer
        for schedule in self._schedules:
            due = schedule.allowed_at
            if due < soonest and schedule.job.due is not None and (wanted_at := schedule.job.due()) > due:
                due = wanted_at
            if due < soonest:
                first, soonest = schedule, due if due > now else now
        if soonest == math.inf:
            raise RuntimeError("Everything is waiting, and nothing is due.")
        self._now = soonest
        if first is not None:
            first.allowed_at = math.inf
            first.turn.set_result(None)

    async def _repeat(self, schedule: _Schedule) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await schedule.turn
            started = self._now
            await schedule.job.attempt()
            schedule.allowed_at, schedule.turn = started + schedule.job.every, loop.create_future()
