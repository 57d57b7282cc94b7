"""Drives the table of jobs in real time, with APScheduler."""

import asyncio
import contextlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.interval import IntervalTrigger

from crawler.runtime.jobs import Job, TaskSet

MIN_INTERVAL = 0.02


class _SkippingTrigger(IntervalTrigger):
    """An interval that skips the runs it has missed. APScheduler would list each, for minutes after a clock step."""

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        following = (previous_fire_time or now) + self.interval
        return following if following > now else now + self.interval


async def drive(jobs: Sequence[Job], speed: float, stop: asyncio.Event) -> None:
    """Run each job now and then at its interval, until `stop` is set."""
    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
    tasks = TaskSet()
    busy: set[Job] = set()

    async def attempt(job: Job) -> None:
        try:
            await job.attempt()
        finally:
            busy.discard(job)

    async def launch(job: Job) -> None:
        if job not in busy:
            busy.add(job)
            tasks.start(attempt(job))

    for job in jobs:
        seconds = job.every if job.wall_clock else max(job.every / speed, MIN_INTERVAL)
        scheduler.add_job(
            launch, _SkippingTrigger(seconds=seconds, timezone=UTC), [job], next_run_time=datetime.now(UTC)
        )
    scheduler.start()
    try:
        while not stop.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), 1.0)
            _reschedule_after_clock_step(scheduler)
    finally:
        scheduler.pause()
        await asyncio.sleep(0.01)  # runs that were already handed out start, and can then be cancelled
        scheduler.shutdown(wait=False)
        await tasks.cancel()


def _reschedule_after_clock_step(scheduler: AsyncIOScheduler) -> None:
    """Bring forward the jobs that a clock which was set back has left far in the future."""
    now = datetime.now(UTC)
    for scheduled in scheduler.get_jobs():
        if scheduled.next_run_time > now + scheduled.trigger.interval + timedelta(seconds=1):
            scheduled.modify(next_run_time=now + scheduled.trigger.interval)
