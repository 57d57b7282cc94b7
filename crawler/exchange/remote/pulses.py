"""Counts each stream's arrivals, from the points that were fetched anyway."""

import sqlite3
from dataclasses import dataclass, fields
from operator import attrgetter

from crawler.runtime.database import Database
from strategies.compiled import Floats

SCHEMA = """
CREATE TABLE IF NOT EXISTS remote_pulses (
    stream TEXT PRIMARY KEY, newest REAL NOT NULL, polled_at REAL NOT NULL, gap REAL NOT NULL,
    count INTEGER NOT NULL, counted INTEGER NOT NULL) WITHOUT ROWID;
"""


@dataclass(slots=True)
class Pulse:
    newest: float
    polled_at: float
    gap: float
    """The usual seconds between points, or 0 if that is not known."""
    count: int = 0
    counted: int = 0
    """The count when the account was last read."""

    def likely_count(self, now: float) -> int:
        """With those that must have come since the last poll, as during a restart."""
        return self.count + (int((now - self.polled_at) / self.gap) if self.gap else 0)


class Pulses:
    def __init__(self, database: Database) -> None:
        database.attach(self, SCHEMA)
        self.of = {name: Pulse(*row) for name, *row in database.connection.execute("SELECT * FROM remote_pulses")}
        self._unsaved: set[str] = set()

    def note(self, stream: str, times: Floats, now: float) -> int:
        """Returns how many of the points are new. Those of a stream's first poll are history, and do not count."""
        if not len(times):
            return 0
        newest, pulse = times.item(-1), self.of.get(stream)
        if pulse is None or newest < pulse.newest - 3600:
            count = pulse.count if pulse else 0
            gap = (newest - times.item(0)) / max(len(times) - 1, 1)
            pulse = self.of[stream] = Pulse(newest, now, gap, count, count)
        fresh = len(times) - int(times.searchsorted(pulse.newest, "right"))
        if fresh:
            gap = (newest - pulse.newest) / fresh
            pulse.gap += (gap - pulse.gap) / (8 if pulse.gap else 1)
            pulse.newest, pulse.count = newest, pulse.count + fresh
        pulse.polled_at = now
        self._unsaved.add(stream)
        return fresh

    def mark_counted(self, counts: dict[str, int]) -> None:
        for stream, count in counts.items():
            if stream in self.of and self.of[stream].counted != count:
                self.of[stream].counted = count
                self._unsaved.add(stream)

    def keep_only(self, streams: dict[str, float]) -> None:
        for stream in self.of.keys() - streams.keys():
            del self.of[stream]
            self._unsaved.add(stream)

    def write(self, connection: sqlite3.Connection) -> None:
        connection.executemany("DELETE FROM remote_pulses WHERE stream = ?", zip(self._unsaved - self.of.keys()))
        connection.executemany(
            "REPLACE INTO remote_pulses VALUES (?, ?, ?, ?, ?, ?)",
            ((name, *_columns(self.of[name])) for name in self._unsaved if name in self.of),
        )

    def written(self) -> None:
        self._unsaved.clear()


_columns = attrgetter(*(field.name for field in fields(Pulse)))
