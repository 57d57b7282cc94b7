import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest
import structlog
from apscheduler.job import Job as ScheduledJob
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from crawler.runtime.clock import WallClock
from crawler.runtime.jobs import Job
from crawler.runtime.live import _reschedule_after_clock_step, drive
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import ProcessWorkers


def test_virtual_jobs_keep_time_although_one_hangs_and_one_fails():
    driver, runs = VirtualDriver(1e9), {"steady": [], "hangs": [], "fails": []}

    def job(name, then):
        async def run():
            runs[name].append(driver.now() - 1e9)
            await then()

        return Job(name, run, 50)

    jobs = [job("steady", lambda: asyncio.sleep(1)), job("hangs", asyncio.Event().wait), job("fails", lambda: 1 / 0)]
    driver.run(driver.drive(jobs, 1e9 + 160))
    assert runs == {"steady": [0, 50, 100, 150], "hangs": [0, 120], "fails": [0, 50, 100, 150]}


def test_live_jobs_repeat_although_they_fail():
    async def main():
        stop, runs = asyncio.Event(), []

        async def run():
            runs.append(1)
            if len(runs) == 5:
                stop.set()
            raise RuntimeError

        await drive([Job("job", run, 3.0)], 100, stop)
        return len(runs)

    assert asyncio.run(main()) >= 5


def test_jobs_left_in_the_future_by_a_clock_set_back_are_brought_forward():
    async def main():
        scheduler = AsyncIOScheduler(timezone=UTC)
        scheduler.start()
        job = scheduler.add_job(print, "interval", seconds=5, next_run_time=datetime.now(UTC) + timedelta(hours=1))
        _reschedule_after_clock_step(scheduler)
        return scheduler.get_job(job.id).next_run_time - datetime.now(UTC)

    assert asyncio.run(main()) <= timedelta(seconds=5)


def test_the_runs_that_a_step_forward_skips_are_not_listed(monkeypatch):
    readings, runs, ahead = [], [], [timedelta()]

    class Stepped(datetime):
        """The scheduler's time, which can be set ahead."""

        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + ahead[0]

    def counted(job, now, list_runs=ScheduledJob._get_run_times):
        readings.append(len(times := list_runs(job, now)))
        return times

    for module in ("apscheduler.schedulers.base", "crawler.runtime.live"):
        monkeypatch.setattr(f"{module}.datetime", Stepped)
    monkeypatch.setattr(ScheduledJob, "_get_run_times", counted)

    async def main():
        stop = asyncio.Event()

        async def run():
            runs.append(1)
            ahead[0] = timedelta(minutes=10)
            if len(runs) == 4:
                stop.set()

        await asyncio.wait_for(drive([Job("job", run, 0.02)], 1, stop), 60)

    asyncio.run(main())
    assert max(readings) == 1


def test_the_clock_follows_a_step_forward_but_never_goes_back():
    wall, steady = [1000.0], [0.0]
    clock = WallClock(lambda: wall[0], lambda: steady[0])
    readings = []
    for wall[0], steady[0] in [(5000, 10), (1020, 20), (101_020, 100_020)]:
        readings.append(clock.now())
    assert readings == [5000, 5009, 101_020]


def test_a_worker_that_overruns_is_killed_and_replaced():
    async def main():
        workers = ProcessWorkers()
        try:
            with pytest.raises(TimeoutError):
                await workers.run(0.2, time.sleep, 1000)
            return await workers.run(60, divmod, 7, 2)
        finally:
            workers.close()

    assert asyncio.run(main()) == (3, 1)


def test_a_repeated_fault_is_summarised():
    events = LogAggregator()
    structlog.reset_defaults()
    with structlog.testing.capture_logs() as lines:
        for second in range(61):
            for stream in range(100):
                events.fault("request_failed", f"{stream}.json", "down")
            events.flush(second)
    assert [(line["count"], len(line["examples"])) for line in lines] == [(100, 3), (6000, 3)]
