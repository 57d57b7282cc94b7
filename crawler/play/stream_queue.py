"""Which stream to serve next."""

import heapq
import itertools
import math

from crawler.play.stream_state import StreamState


def _precedence(stream: StreamState) -> tuple[bool, float, float]:
    """Lowest first: streams in play before those still to be learned, then by budget, then by our edge."""
    edge = sum(standing.edge for standing in stream.horizons.values())
    return stream.pipeline is None, -stream.listing.budget, -edge


class StreamQueue:
    """A stream waits until it is due, and then behind any more valuable ones. It is never listed twice."""

    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, StreamState]] = []
        self._ready: list[tuple[tuple[bool, float, float], float, int, StreamState]] = []
        self._in_hand: set[StreamState] = set()
        self._tickets = itertools.count()

    def schedule(self, stream: StreamState, due: float) -> None:
        """Have the stream served at `due`, unless that is already planned for sooner."""
        if due < stream.due:
            stream.due = due
            if stream not in self._in_hand:
                heapq.heappush(self._waiting, (due, next(self._tickets), stream))

    def next_due(self) -> float:
        return self._waiting[0][0] if self._waiting else math.inf

    def enqueue_due(self, now: float) -> int:
        """Line up the streams that are due. Returns how many are in line."""
        while self._waiting and self._waiting[0][0] <= now:
            due, ticket, stream = heapq.heappop(self._waiting)
            if due == stream.due and stream not in self._in_hand:
                self._in_hand.add(stream)
                heapq.heappush(self._ready, (_precedence(stream), due, ticket, stream))
        return len(self._ready)

    def in_line(self) -> list[tuple[StreamState, float]]:
        """The streams that are due, and since when."""
        return [(stream, due) for _, due, _, stream in self._ready]

    def take(self) -> tuple[StreamState, float] | None:
        """The most valuable stream in line and when it was due. Hand it back with `finish`."""
        if not self._ready:
            return None
        _, due, _, stream = heapq.heappop(self._ready)
        stream.due = math.inf
        return stream, due

    def finish(self, stream: StreamState, due: float) -> None:
        self._in_hand.discard(stream)
        due, stream.due = min(due, stream.due), math.inf
        self.schedule(stream, due)
