"""Stores the streams' points: a snapshot of each stream, and one log of the points that have come since.

A row for each point would dirty a page of each stream at every save. The log takes one row a save.
"""

import itertools
import sqlite3
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping

from crawler.exchange.embedded.state import Stream
from crawler.runtime.database import has_table

SCHEMA = """
CREATE TABLE IF NOT EXISTS exchange_snapshots (
    stream TEXT PRIMARY KEY, serial INTEGER NOT NULL, times BLOB NOT NULL, "values" BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS exchange_log (
    serial INTEGER PRIMARY KEY, streams BLOB NOT NULL, times BLOB NOT NULL, "values" BLOB NOT NULL);
"""
MAX_LOGGED_AT_ONCE = 256
LOGGED_PER_STREAM, MIN_LOGGED = 256, 1024
"""The log may hold so many points before its oldest are folded into snapshots."""
MAX_FOLDED_AT_ONCE = 1000


class PointStore:
    """The writer of those two tables. A snapshot holds every point that was logged up to its serial."""

    def __init__(self, connection: sqlite3.Connection, streams: Mapping[str, Stream]) -> None:
        self._streams = streams
        self._serials: dict[str, int] = dict(connection.execute("SELECT stream, serial FROM exchange_snapshots"))
        last, size = connection.execute("SELECT max(serial), total(length(times)) FROM exchange_log").fetchone()
        self._serial, self._logged = max([last or 0, *self._serials.values()]) + 1, int(size) // 8
        self._new_points: Counter[str] = Counter()
        self._rewritten: set[str] = set()
        self._removed: set[str] = set()
        self._logged_change = 0

    def add(self, name: str, new_points: int) -> None:
        """Note a stream's new points. Zero means that it was created, or has lost some."""
        if new_points:
            self._new_points[name] += new_points
        else:
            self._rewritten.add(name)

    def remove(self, name: str) -> None:
        self._new_points.pop(name, None)
        self._rewritten.discard(name)
        self._removed.add(name)

    def write(self, connection: sqlite3.Connection) -> None:
        connection.executemany("DELETE FROM exchange_snapshots WHERE stream = ?", zip(self._removed))
        self._logged_change = self._append(connection) - self._fold(connection)
        rows = ((name, self._serial, self._streams[name].times, self._streams[name].values) for name in self._rewritten)
        connection.executemany("REPLACE INTO exchange_snapshots VALUES (?, ?, ?, ?)", rows)

    def written(self) -> None:
        for name in self._removed:
            self._serials.pop(name, None)
        self._serials.update(dict.fromkeys(self._rewritten, self._serial))
        self._serial, self._logged = self._serial + 1, self._logged + self._logged_change
        for changes in (self._new_points, self._rewritten, self._removed):
            changes.clear()

    def _append(self, connection: sqlite3.Connection) -> int:
        """Log the new points, and return how many. A stream that has many gets a snapshot instead."""
        names, times, values = [], array("d"), array("d")
        for name, count in self._new_points.items():
            stream = self._streams[name]
            if count > MAX_LOGGED_AT_ONCE or count >= len(stream.times):
                self._rewritten.add(name)
            elif name not in self._rewritten:
                names += [name] * count
                times += stream.times[-count:]
                values += stream.values[-count:]
        if names:
            row = self._serial, zlib.compress("\n".join(names).encode(), 1), times, values
            connection.execute("INSERT INTO exchange_log VALUES (?, ?, ?, ?)", row)
        return len(names)

    def _fold(self, connection: sqlite3.Connection) -> int:
        """Delete the oldest rows of a log that is too long, once their streams have snapshots. Returns their points."""
        deleted = 0
        while self._logged - deleted > MIN_LOGGED + LOGGED_PER_STREAM * len(self._streams):
            serial, packed = connection.execute(
                "SELECT serial, streams FROM exchange_log ORDER BY 1 LIMIT 1"
            ).fetchone()
            names = _names(packed)
            behind = {name for name in names if name in self._streams and self._serials.get(name, 0) < serial}
            self._rewritten.update(itertools.islice(behind - self._rewritten, MAX_FOLDED_AT_ONCE))
            if not behind <= self._rewritten:
                break
            connection.execute("DELETE FROM exchange_log WHERE serial = ?", [serial])
            deleted += len(names)
            if len(self._rewritten) >= MAX_FOLDED_AT_ONCE:
                break
        return deleted


def read_points(connection: sqlite3.Connection) -> Iterator[tuple[str, array, array]]:
    """Each stream's stored times and values, oldest first. The oldest may be more than the exchange keeps."""
    if not has_table(connection, "exchange_snapshots"):
        return
    stored = {
        name: (serial, array("d", times), array("d", values))
        for name, serial, times, values in connection.execute("SELECT * FROM exchange_snapshots")
    }
    for serial, packed, times, values in connection.execute("SELECT * FROM exchange_log ORDER BY serial"):
        for name, time, value in zip(_names(packed), array("d", times), array("d", values), strict=True):
            if (own := stored.get(name)) and own[0] < serial:
                own[1].append(time)
                own[2].append(value)
    yield from ((name, times, values) for name, (_, times, values) in stored.items())


def _names(packed: bytes) -> list[str]:
    return zlib.decompress(packed).decode().split("\n")
