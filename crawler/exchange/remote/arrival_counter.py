"""Counts each stream's arrivals, from the points that were fetched anyway."""

import sqlite3
from dataclasses import dataclass, fields
from operator import attrgetter

import numpy as np

from crawler.runtime.database import Database
from crawler.runtime.queries import write_rows
from strategies.compiled import Floats
from strategies.gaps import usual_gap

SCHEMA = """
CREATE TABLE IF NOT EXISTS remote_pulses (
    stream TEXT PRIMARY KEY, newest REAL NOT NULL, polled_at REAL NOT NULL, gap REAL NOT NULL,
    count INTEGER NOT NULL, counted INTEGER NOT NULL) WITHOUT ROWID;
"""


@dataclass(slots=True)
class Arrivals:
    """The count and timing of one stream's arrivals."""

    newest: float
    polled_at: float
    gap: float
    """The usual seconds between points, or 0 if that is not known."""
    count: int = 0
    counted: int = 0
    """The count when the account was last read."""

    def likely_count(self, now: float) -> int:
        """The count, plus an estimate of the arrivals since the last poll, as during a restart."""
        return self.count + (int((now - self.polled_at) / self.gap) if self.gap else 0)


class ArrivalCounter:
    """The stored count of each stream's arrivals, which stands in for settlements that a host does not show."""

    def __init__(self, database: Database) -> None:
        database.attach(self, SCHEMA)
        rows = database.connection.execute("SELECT * FROM remote_pulses")
        self.streams = {name: Arrivals(*row) for name, *row in rows}
        self._unsaved: set[str] = set()

    def record(self, stream: str, times: Floats, now: float) -> int:
        """Count the new points of a poll, and return how many. Those of a first poll are history, and do not count."""
        if not len(times):
            return 0
        newest, arrivals = times.item(-1), self.streams.get(stream)
        if arrivals is None or newest < arrivals.newest - 3600:
            count = arrivals.count if arrivals else 0
            arrivals = self.streams[stream] = Arrivals(newest, now, usual_gap(times) or 0.0, count, count)
        new_points = len(times) - int(times.searchsorted(arrivals.newest, "right"))
        if new_points:
            gap = usual_gap(np.append(arrivals.newest, times[-new_points:])) or arrivals.gap
            arrivals.gap += (gap - arrivals.gap) / (8 if arrivals.gap else 1)
            arrivals.newest, arrivals.count = newest, arrivals.count + new_points
        arrivals.polled_at = now
        self._unsaved.add(stream)
        return new_points

    def mark_counted(self, counts: dict[str, int]) -> None:
        for stream, count in counts.items():
            if stream in self.streams and self.streams[stream].counted != count:
                self.streams[stream].counted = count
                self._unsaved.add(stream)

    def keep_only(self, streams: dict[str, float]) -> None:
        for stream in self.streams.keys() - streams.keys():
            del self.streams[stream]
            self._unsaved.add(stream)

    def write(self, connection: sqlite3.Connection) -> None:
        rows = (((name,), _columns(self.streams[name]) if name in self.streams else None) for name in self._unsaved)
        write_rows(connection, "remote_pulses", "stream", rows)

    def written(self) -> None:
        self._unsaved.clear()


_columns = attrgetter(*(field.name for field in fields(Arrivals)))
