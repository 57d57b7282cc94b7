"""Gathers the streams of each group into batches as their points come in."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from crawler.forecasting.group import Group
from crawler.forecasting.settings import Assignment
from crawler.play.context import Context
from crawler.play.stream_state import StreamState
from crawler.runtime.jobs import TaskSet
from crawler.runtime.workers import Workers

GATHER_SECONDS = 0.3
"""How long a polled stream waits for the rest of its group."""
PRUNE_SECONDS = 30.0

Batch = dict[StreamState, int]
"""Streams to forecast together, each with its number of new points."""

BatchCallback = Callable[[Group, Batch], Awaitable[None]]


@dataclass
class PendingBatch:
    """A group and its next batch, which waits while the group is `busy` with the one before."""

    group: Group
    streams: Batch = field(default_factory=dict)
    starts_at: float = math.inf
    busy: bool = False


class GroupScheduler:
    """The owner of the groups, which hands each batch to `process_batch` when it is due."""

    def __init__(self, context: Context, worker_factory: Callable[[], Workers], process_batch: BatchCallback) -> None:
        self._context, self._worker_factory, self._process_batch = context, worker_factory, process_batch
        self._pending: list[PendingBatch] = []
        self._tasks = TaskSet()
        self._pruned_at = -math.inf

    def all(self) -> list[Group]:
        return [pending.group for pending in self._pending]

    def add(self, stream: StreamState, new_points: int) -> None:
        """Put the stream in its group's next batch."""
        assert stream.pipeline is not None
        pending = self._pending_for(stream.pipeline.assignment)
        pending.group.join(stream.pipeline)
        pending.streams[stream] = pending.streams.get(stream, 0) + new_points
        wait = 0 if stream.announced else GATHER_SECONDS
        pending.starts_at = min(pending.starts_at, self._context.clock.now() + wait)

    def next_due(self) -> float:
        if not self._pending:  # the usual case, and a backtest asks at every step
            return math.inf
        return min(math.inf if pending.busy else pending.starts_at for pending in self._pending)

    def start_due_batches(self) -> None:
        if not self._pending:
            return
        now = self._context.clock.now()
        if now - self._pruned_at >= PRUNE_SECONDS:
            self._pruned_at = now
            self._prune()
        for pending in self._pending:
            if pending.streams and not pending.busy and pending.starts_at <= now:
                pending.busy = True
                self._tasks.start(self._run(pending))

    async def stop(self) -> None:
        await self._tasks.cancel()
        self.close()

    def close(self) -> None:
        for group in self.all():
            group.close()

    def _pending_for(self, assignment: Assignment) -> PendingBatch:
        for pending in self._pending:
            if pending.group.assignment is assignment or pending.group.assignment == assignment:
                return pending
        context = self._context
        group = Group(
            assignment, context.plan.seed, self._worker_factory, context.clock.now, context.events, context.recordings
        )
        self._pending.append(PendingBatch(group))
        return self._pending[-1]

    def _prune(self) -> None:
        """Drop the streams that are no longer followed, and the groups that have none left."""
        for pending in [each for each in self._pending if not each.busy]:
            for name, pipeline in list(pending.group.pipelines.items()):
                stream = self._context.streams.get(name)
                if stream is None or stream.pipeline is not pipeline:
                    pending.group.leave(name)
            if not pending.group.pipelines:
                pending.group.close()
                self._pending.remove(pending)

    async def _run(self, pending: PendingBatch) -> None:
        batch = {
            stream: new_points
            for stream, new_points in pending.streams.items()
            if stream.pipeline and stream.pipeline is pending.group.pipelines.get(stream.name)
        }
        pending.streams, pending.starts_at = {}, math.inf
        try:
            if batch:
                await self._process_batch(pending.group, batch)
        finally:
            pending.busy = False
