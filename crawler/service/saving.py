"""How often a live process writes its database."""

import time

from crawler.runtime.database import Database, Urgency
from crawler.runtime.jobs import Job
from crawler.runtime.log_aggregator import LogAggregator

SAVE_SECONDS = 1.0
ROUTINE_SECONDS, OCCASIONAL_SECONDS = 30.0, 900.0


def saving_job(database: Database, events: LogAggregator, is_remote: bool) -> Job:
    """The job that saves each second when that matters: at another host, or when a part asks for it.

    Otherwise the exchange's books and ours are one database, and a crash merely takes both a little way back. The
    waits grow with the time since the start, so that a first `status` or `report` is fresh.
    """
    started = saved_at = all_saved_at = time.monotonic()

    async def save() -> None:
        nonlocal saved_at, all_saved_at
        now = time.monotonic()
        if now - all_saved_at >= min((now - started) / 2, OCCASIONAL_SECONDS):
            all_saved_at = now
        elif not (is_remote or database.is_urgent or now - saved_at >= min((now - started) / 5, ROUTINE_SECONDS)):
            return
        saved_at = now
        database.try_to_save(events.fault, Urgency.OCCASIONAL if all_saved_at == now else Urgency.PROMPT)

    return Job("save", save, SAVE_SECONDS, wall_clock=True)
