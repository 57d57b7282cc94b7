"""Overload: reports the streams that wait too long for a turn, and leaves their horizons."""

import math

from crawler.game.names import Horizon
from crawler.play.context import Context
from crawler.play.snapshot import Progress
from crawler.play.stream_queue import StreamQueue
from crawler.play.stream_state import StreamState
from crawler.runtime.jobs import Job

SHED = "the crawler is overloaded, and serves more valuable streams first"
ADVICE = "it has waited too long for a turn; narrow `streams` or the query, or add shards"
REVIEW_SECONDS = 10.0
GRACE_PERIODS, GRACE_SECONDS = 2, 120.0
MIN_LOADED_SHARE = 0.05
"""Streams that wait for their first turn are not late while this share of them gets it in each GRACE_SECONDS."""


class OverloadMonitor:
    """The judge of which streams are late. It cancels stale submissions, and a stream comes back at its next turn.

    After a start every stream is due at once, so a long wait for a first turn is no overload while they are loading.
    """

    def __init__(self, context: Context, queue: StreamQueue, progress: Progress) -> None:
        self._context, self._queue, self._progress = context, queue, progress
        self._unloaded: set[StreamState] = set()
        self._logged: set[StreamState] = set()
        """Since the last count, so that the log's count is one of streams."""
        self._counted_at, self._is_loading = -math.inf, True

    async def review(self) -> None:
        context, ready = self._context, self._queue.ready()
        now, late = context.clock.now(), 0
        if not 0 <= now - self._counted_at < GRACE_SECONDS:
            before, self._unloaded = self._unloaded, {stream for stream, _ in ready if stream.pipeline is None}
            self._counted_at, self._logged = now, set()
            self._is_loading = len(before - self._unloaded) >= MIN_LOADED_SHARE * len(before)
        for stream, due in ready:
            if now - due >= max(GRACE_PERIODS * stream.poller.period, GRACE_SECONDS):
                is_late = stream.pipeline is not None or not self._is_loading
                late += is_late
                if (self._shed(stream) or is_late) and stream not in self._logged:
                    self._logged.add(stream)
                    context.events.fault("overloaded", stream.name, ADVICE)
        self._progress.late_streams = late

    def _shed(self, stream: StreamState) -> bool:
        """Leave the stream's horizons. Returns whether any was being played."""
        context = self._context
        horizons = (Horizon(stream.name, delay) for delay in context.delays())
        playing = [each for each in horizons if (entry := context.ledger.entries.get(each)) and entry.playing]
        for horizon in playing:
            context.positions.leave(horizon, SHED)
            stream.request_forecast()
        return bool(playing)


def overload_job(context: Context, queue: StreamQueue, interval_scale: float, progress: Progress) -> Job:
    review = OverloadMonitor(context, queue, progress).review
    return Job("overload", review, REVIEW_SECONDS * interval_scale, waits=False)
