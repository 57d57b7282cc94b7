"""Load shedding: leaves the horizons of streams that wait too long for a turn."""

from crawler.game.names import Horizon
from crawler.play.context import Context
from crawler.play.stream_queue import StreamQueue
from crawler.runtime.jobs import Job

SHED = "the crawler is overloaded, and serves more valuable streams first"
REVIEW_SECONDS = 10.0
GRACE_PERIODS, GRACE_SECONDS = 2, 120.0


def overload_job(context: Context, queue: StreamQueue, interval_scale: float) -> Job:
    """The job that cancels those streams' stale submissions. A stream comes back at its next turn."""

    async def shed() -> None:
        now = context.clock.now()
        for stream, due in queue.ready():
            if now - due < max(GRACE_PERIODS * stream.poller.period, GRACE_SECONDS):
                continue
            if stream.listing.facts.is_discovered:
                context.events.fault(
                    "overloaded", stream.name, "it is not being watched; narrow the query, or add shards"
                )
            for horizon in (Horizon(stream.name, delay) for delay in context.delays()):
                entry = context.ledger.entries.get(horizon)
                if entry and entry.playing:
                    context.events.fault("overloaded", str(horizon), "narrow `streams`, or split them with `shard`")
                    context.positions.leave(horizon, SHED)
                    stream.request_forecast()

    return Job("overload", shed, REVIEW_SECONDS * interval_scale)
