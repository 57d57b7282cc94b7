"""Publishes recorded streams, each row at its own time."""

import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds import PUBLISHER
from crawler.exchange.feeds.offsets import summarise_offsets
from crawler.exchange.interface import StreamFacts
from crawler.files import Recording
from crawler.game.names import stream_names
from crawler.game.rules import MAX_VALUE
from crawler.runtime.jobs import Job

BACKFILL_ROWS = 300


class Replay:
    """A publisher of recordings. Rows from before the start become history; rows with one time appear together."""

    def __init__(self, engine: Engine, recordings: Sequence[Recording]) -> None:
        self._engine, self._recordings = engine, recordings
        self._next: list[tuple[float, int, int]] = []
        for index, recording in enumerate(recordings):
            engine.facts[recording.name] = StreamFacts(offsets=summarise_offsets(recording.times, recording.offsets))
            past = int(np.searchsorted(recording.times, engine.clock.now()))
            if past and recording.name not in engine.streams:
                stream = engine.open_stream(recording.name, PUBLISHER)
                engine.backfill(stream, recording.times[:past], recording.values[:past])
            self._queue(index, past)

    def job(self, every: float = 0.1) -> Job:
        return Job("replay", self._publish, every, due=self.next_time, waits=False)

    def next_time(self) -> float:
        return self._next[0][0] if self._next else math.inf

    async def _publish(self) -> None:
        now = self._engine.clock.now()
        while (time := self.next_time()) <= now:
            streams, values = [], []
            while self.next_time() == time:
                _, index, row = heapq.heappop(self._next)
                recording = self._recordings[index]
                self._queue(index, row + 1)
                if abs(value := float(recording.values[row])) <= MAX_VALUE:
                    streams.append(self._engine.open_stream(recording.name, PUBLISHER))
                    values.append(value)
            self._engine.publish_together(streams, values, [time] * len(streams))

    def _queue(self, index: int, row: int) -> None:
        if row < len(self._recordings[index].times):
            heapq.heappush(self._next, (float(self._recordings[index].times[row]), index, row))


def with_stream_names(recordings: Sequence[Recording]) -> list[Recording]:
    """The recordings, each under a distinct and valid stream name."""
    names = stream_names([recording.name for recording in recordings])
    return [replace(each, name=name) for name, each in zip(names, recordings, strict=True)]


def shifted_to(present: float, recordings: Sequence[Recording], played: float = 0.0) -> list[Recording]:
    """Shift recordings in time so that the replay starts at `present`, `played` seconds in.

    Recordings that were live together share one shift, so that none shows another's future. Where overlaps form a chain
    with no moment in common, the chain is cut into cohorts that share no moment either.
    """
    cohorts = _cohorts(recordings)
    cuts = [-math.inf, *(_cut(*pair) for pair in itertools.pairwise(cohorts)), math.inf]
    moved = []
    for (start, members), first, last in zip(cohorts, cuts, cuts[1:], strict=False):
        for recording in members:
            kept = (recording.times >= first) & (recording.times < last)
            times = recording.times[kept] + (present - played - start)
            offsets = None if recording.offsets is None else recording.offsets[kept]
            moved.append(replace(recording, times=times, values=recording.values[kept], offsets=offsets))
    return moved


Cohort = tuple[float, list[Recording]]


def _cohorts(recordings: Sequence[Recording]) -> list[Cohort]:
    """The fewest starting moments, with their recordings, such that each has rows before and after its start."""

    def ready(recording: Recording) -> float:
        return float(recording.times[min(BACKFILL_ROWS, len(recording.times) // 2)])

    def running_out(recording: Recording) -> float:
        return float(recording.times[-1 - min(BACKFILL_ROWS, len(recording.times) // 4)])

    cohorts: list[Cohort] = []
    waiting = list(recordings)
    while waiting:
        deadline = min(max(running_out(recording), ready(recording)) for recording in waiting)
        members = [recording for recording in waiting if ready(recording) <= deadline]
        waiting = [recording for recording in waiting if ready(recording) > deadline]
        cohorts.append((max(map(ready, members)), members))
    return cohorts


def _cut(earlier: Cohort, later: Cohort) -> float:
    """The time at which one cohort's rows stop and the next one's history begins."""
    end = max(recording.times[-1] for recording in earlier[1])
    beginning = min(recording.times[0] for recording in later[1])
    return float(max(beginning, min(np.nextafter(end, math.inf), (earlier[0] + later[0]) / 2)))
