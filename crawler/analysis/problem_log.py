"""The stored problems that `crawler status` shows: the latest faults, and the streams that are ignored."""

import itertools
import json
import sqlite3
import time
from collections.abc import Mapping
from typing import Any

from crawler.runtime.database import Database
from crawler.runtime.queries import Rows, select
from crawler.runtime.text import printable

MAX_FAULTS = 50
MAX_IGNORED = 100_000

SCHEMA = """
CREATE TABLE IF NOT EXISTS faults (
    event TEXT, reason TEXT, count INTEGER NOT NULL, last_at REAL NOT NULL, examples TEXT NOT NULL,
    PRIMARY KEY (event, reason)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ignored (stream TEXT PRIMARY KEY, reason TEXT NOT NULL) WITHOUT ROWID;
"""


class ProblemLog:
    """The writer of the `faults` and `ignored` tables."""

    def __init__(self, database: Database) -> None:
        self._faults: dict[tuple[str, str], tuple[int, float, str]] = {}
        self._ignored: dict[str, str] | None = None
        self._ignored_changed = False
        database.attach(self, SCHEMA)

    def set_ignored(self, reasons: Mapping[str, str]) -> None:
        if reasons != self._ignored:
            self._ignored, self._ignored_changed = dict(reasons), True

    def record_fault(self, event: dict[str, Any]) -> None:
        """Count a logged warning or error under its name and reason."""
        name, count = event["event"], event.get("count", 1)
        reason = next((str(event[key]) for key in ("reason", "note", "message", "job") if key in event), "")
        kind = name, printable(reason[:300])
        count += self._faults.pop(kind, (0,))[0]
        self._faults[kind] = count, time.time(), json.dumps(event.get("examples", []))
        if len(self._faults) > MAX_FAULTS:
            del self._faults[next(iter(self._faults))]

    def write(self, connection: sqlite3.Connection) -> None:
        if self._faults:
            connection.executemany(
                """INSERT INTO faults VALUES (?, ?, ?, ?, ?) ON CONFLICT (event, reason) DO UPDATE
                SET count = count + excluded.count, last_at = excluded.last_at, examples = excluded.examples""",
                [(*kind, *row) for kind, row in self._faults.items()],
            )
            first_excess = f"SELECT last_at FROM faults ORDER BY 1 DESC LIMIT 1 OFFSET {MAX_FAULTS}"
            connection.execute(f"DELETE FROM faults WHERE last_at <= ({first_excess})")
        if self._ignored_changed and self._ignored is not None:
            rows = ((printable(name[:205]), reason) for name, reason in self._ignored.items())
            connection.execute("DELETE FROM ignored")
            connection.executemany("REPLACE INTO ignored VALUES (?, ?)", itertools.islice(rows, MAX_IGNORED))

    def written(self) -> None:
        self._faults.clear()
        self._ignored_changed = False


def read_faults(connection: sqlite3.Connection) -> Rows:
    """The stored faults, the latest first."""
    rows = select(connection, "faults", "SELECT * FROM faults ORDER BY last_at DESC")
    return [row | {"examples": json.loads(row["examples"])} for row in rows]


def count_ignored(connection: sqlite3.Connection) -> Rows:
    """For each reason, how many streams are ignored, with an example."""
    query = "SELECT reason, count(*) AS streams, min(stream) AS example FROM ignored GROUP BY 1 ORDER BY 2 DESC"
    return select(connection, "ignored", query)


def why_ignored(connection: sqlite3.Connection, name: str, other_spelling: str) -> str | None:
    rows = select(connection, "ignored", "SELECT reason FROM ignored WHERE stream IN (?, ?)", name, other_spelling)
    return rows[0]["reason"] if rows else None
