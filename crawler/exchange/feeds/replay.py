"""Publishes recorded streams, each row at its own time."""

import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds import PUBLISHER
from crawler.files import Recording
from crawler.game.names import stream_names
from crawler.game.rules import MAX_VALUE
from crawler.runtime.jobs import Job
from strategies.compiled import Floats

HISTORY_ROWS = 300


@dataclass(frozen=True)
class Track:
    """A stream's name, and its rows at the times when they are to appear."""

    name: str
    times: Floats
    values: Floats


class Replay:
    """Rows from before the start become history. Rows with one time are published together."""

    def __init__(self, engine: Engine, tracks: Sequence[Track]) -> None:
        self._engine, self._tracks = engine, tracks
        self._next: list[tuple[float, int, int]] = []
        for index, track in enumerate(tracks):
            past = int(np.searchsorted(track.times, engine.clock.now()))
            if past and track.name not in engine.streams:
                engine.backfill(engine.open_stream(track.name, PUBLISHER), track.times[:past], track.values[:past])
            self._queue(index, past)

    def job(self, every: float = 0.1) -> Job:
        return Job("replay", self._publish, every, due=self.next_time)

    def next_time(self) -> float:
        return self._next[0][0] if self._next else math.inf

    async def _publish(self) -> None:
        now = self._engine.clock.now()
        while (time := self.next_time()) <= now:
            streams, values = [], []
            while self.next_time() == time:
                _, index, row = heapq.heappop(self._next)
                track = self._tracks[index]
                self._queue(index, row + 1)
                if abs(value := float(track.values[row])) <= MAX_VALUE:
                    streams.append(self._engine.open_stream(track.name, PUBLISHER))
                    values.append(value)
            self._engine.publish_together(streams, values, time)

    def _queue(self, index: int, row: int) -> None:
        if row < len(self._tracks[index].times):
            heapq.heappush(self._next, (float(self._tracks[index].times[row]), index, row))


def tracks_of(recordings: Sequence[Recording]) -> list[Track]:
    names = stream_names([recording.name for recording in recordings])
    return [Track(name, each.times, each.values) for name, each in zip(names, recordings, strict=True)]


def moved_to(present: float, tracks: Sequence[Track], played: float = 0.0) -> list[Track]:
    """Shift recorded tracks so that the replay starts at `present`, `played` seconds in.

    Tracks that were live together share one shift, so that none shows another's future. Where overlaps
    form a chain with no moment in common, the chain is cut into eras that share no moment either.
    """
    eras = _eras(tracks)
    cuts = [-math.inf, *(_cut(*pair) for pair in itertools.pairwise(eras)), math.inf]
    moved = []
    for (start, members), first, last in zip(eras, cuts, cuts[1:], strict=False):
        for track in members:
            kept = (track.times >= first) & (track.times < last)
            moved.append(Track(track.name, track.times[kept] + (present - played - start), track.values[kept]))
    return moved


Era = tuple[float, list[Track]]


def _eras(tracks: Sequence[Track]) -> list[Era]:
    """The fewest starting moments such that each track has history before one of them and rows after it."""

    def ready(track: Track) -> float:
        return float(track.times[min(HISTORY_ROWS, len(track.times) // 2)])

    def running_out(track: Track) -> float:
        return float(track.times[-1 - min(HISTORY_ROWS, len(track.times) // 4)])

    eras: list[Era] = []
    waiting = list(tracks)
    while waiting:
        deadline = min(max(running_out(track), ready(track)) for track in waiting)
        members = [track for track in waiting if ready(track) <= deadline]
        waiting = [track for track in waiting if ready(track) > deadline]
        eras.append((max(map(ready, members)), members))
    return eras


def _cut(earlier: Era, later: Era) -> float:
    """Where one era's rows stop and the next one's history begins."""
    end = max(track.times[-1] for track in earlier[1])
    beginning = min(track.times[0] for track in later[1])
    return float(max(beginning, min(np.nextafter(end, math.inf), (earlier[0] + later[0]) / 2)))
