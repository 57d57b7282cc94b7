"""The order in which streams take their turns."""

import heapq
import itertools
import math

from crawler.play.stream_state import StreamState


def _priority(stream: StreamState) -> tuple[bool, float, float]:
    """The sort key, lowest first: streams in play before those still to be learned, then by budget, then by edge."""
    return stream.pipeline is None, -stream.listing.budget, -sum(each.priority for each in stream.horizons.values())


class StreamQueue:
    """A priority queue of streams. Each waits until it is due, then behind more valuable ones, and is listed once."""

    def __init__(self) -> None:
        self._due: dict[StreamState, float] = {}
        self._waiting: list[tuple[float, int, StreamState]] = []
        self._ready: list[tuple[tuple[bool, float, float], float, int, StreamState]] = []
        self._active: set[StreamState] = set()
        """The streams that are ready or taking their turn."""
        self._sequence = itertools.count()

    def schedule(self, stream: StreamState, due: float) -> None:
        """Give the stream a turn at `due`, unless it has an earlier one."""
        if due < self._due.get(stream, math.inf):
            self._due[stream] = due
            if stream not in self._active:
                heapq.heappush(self._waiting, (due, next(self._sequence), stream))

    def unschedule(self, stream: StreamState) -> float:
        """Cancel the stream's next turn. Returns when it would have been."""
        return self._due.pop(stream, math.inf)

    def next_due(self) -> float:
        return self._waiting[0][0] if self._waiting else math.inf

    def enqueue_due(self, now: float) -> int:
        """Make the streams that are due ready. Returns how many are ready."""
        while self._waiting and self._waiting[0][0] <= now:
            due, sequence, stream = heapq.heappop(self._waiting)
            if due == self._due.get(stream) and stream not in self._active:
                self._active.add(stream)
                heapq.heappush(self._ready, (_priority(stream), due, sequence, stream))
        return len(self._ready)

    def ready(self) -> list[tuple[StreamState, float]]:
        """The streams that are ready, and since when."""
        return [(stream, due) for _, due, _, stream in self._ready]

    def take(self) -> tuple[StreamState, float] | None:
        """The most valuable ready stream and when it was due. Call `finish` after its turn."""
        if not self._ready:
            return None
        _, due, _, stream = heapq.heappop(self._ready)
        self.unschedule(stream)
        return stream, due

    def finish(self, stream: StreamState) -> None:
        """End the stream's turn, and queue any that was scheduled meanwhile."""
        self._active.discard(stream)
        self.schedule(stream, self.unschedule(stream))
