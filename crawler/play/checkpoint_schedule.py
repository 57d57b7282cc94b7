"""When each stream's pipeline is saved."""

import heapq
import zlib
from collections.abc import Iterable

from crawler.play.checkpoints import Checkpoints
from crawler.play.context import Context
from crawler.play.stream_state import StreamState
from crawler.runtime.jobs import Job

CHECKPOINT_SECONDS, MAX_SAVES_PER_PERIOD = 300.0, 1500
"""With more streams than this each is saved less often, which bounds the rate of writing."""
LOCAL_CHECKPOINT_SECONDS, MAX_LOCAL_SAVES_PER_PERIOD = 3600.0, 100
"""The same where the exchange stores its points in our own database, so that a pipeline can always catch up."""
MAX_UNSAVED_POINTS = 480
STREAMS_CHECKED_PER_SECOND = 50


class CheckpointSchedule:
    """The policy that picks the pipelines for the next save."""

    def __init__(self, context: Context, checkpoints: Checkpoints) -> None:
        self._context, self._checkpoints = context, checkpoints
        self._started = context.clock.now()
        self._unvisited: list[str] = []

    def job(self) -> Job:
        """The job that visits a few streams each second, and saves those whose checkpoints are stale."""
        return Job("checkpoint", self._visit, 1.0, wall_clock=True)

    def review(self, stream: StreamState) -> None:
        """Save a stream that has just had its turn, if the exchange would soon drop points that are not saved."""
        if (kept := stream.listing.kept_points) and stream.pipeline:
            most, unsaved = min(kept * 15 // 16, MAX_UNSAVED_POINTS), stream.pipeline.series.count - stream.saved_count
            # Each stream has its own share of that, so that a query's series are not all saved at once.
            if 2 * unsaved > most and 512 * unsaved >= most * (256 + zlib.crc32(stream.name.encode()) % 256):
                self._save([stream])

    def save_oldest(self, limit: int) -> int:
        """Mark the streams that have gone longest unsaved for the next save. Returns how many."""
        unsaved = (stream for stream in self._context.streams.values() if stream.is_unsaved)
        self._save(oldest := heapq.nsmallest(limit, unsaved, key=lambda stream: stream.saved_at))
        return len(oldest)

    async def _visit(self) -> None:
        streams, now = self._context.streams, self._context.clock.now()
        self._unvisited = self._unvisited or list(streams)
        some = [streams[name] for name in self._unvisited[-STREAMS_CHECKED_PER_SECOND:] if name in streams]
        del self._unvisited[-STREAMS_CHECKED_PER_SECOND:]
        remote = CHECKPOINT_SECONDS * max(len(streams) / MAX_SAVES_PER_PERIOD, 1)
        # Sooner after a start, since `crawler status` shows the weights as they were saved.
        local = min(max((now - self._started) * 0.8, CHECKPOINT_SECONDS), LOCAL_CHECKPOINT_SECONDS)
        local *= max(len(streams) / MAX_LOCAL_SAVES_PER_PERIOD, 1)
        self._save(x for x in some if x.is_unsaved and x.saved_at <= now - (local if x.listing.kept_points else remote))

    def _save(self, streams: Iterable[StreamState]) -> None:
        for stream in streams:
            assert stream.pipeline is not None
            self._checkpoints.keep(stream.pipeline)
            stream.mark_saved(self._context.clock.now())
