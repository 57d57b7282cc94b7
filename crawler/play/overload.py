"""When there is more to do than time allows, gives up the streams that the agenda never gets to."""

from crawler.game.names import Horizon
from crawler.play.agenda import Agenda
from crawler.play.context import Context
from crawler.runtime.jobs import Job

SHED = "the crawler is overloaded, and serves more valuable streams first"
REVIEW_SECONDS = 10.0
PERIODS_OF_GRACE, SECONDS_OF_GRACE = 2, 120.0


def overload_job(context: Context, agenda: Agenda, pace: float) -> Job:
    """A stale submission would keep playing, so it is cancelled. The stream comes back at its next turn."""

    async def shed() -> None:
        now = context.clock.now()
        for stream, due in agenda.in_line():
            if now - due < max(PERIODS_OF_GRACE * stream.rhythm.period, SECONDS_OF_GRACE):
                continue
            for horizon in (Horizon(stream.name, delay) for delay in context.delays()):
                record = context.ledger.records.get(horizon)
                if record and record.playing:
                    context.events.fault("overloaded", str(horizon), "narrow `streams`, or split them with `shard`")
                    context.positions.leave(horizon, SHED)
                    stream.owes_forecast = True

    return Job("overload", shed, REVIEW_SECONDS * pace)
