"""The stored view of the watched streams, which `crawler status` and the report read."""

import json
import sqlite3
from typing import Any

from crawler.runtime.database import Database, has_table, read_note
from crawler.runtime.queries import Rows, select, write_rows
from crawler.watch.alerts import read_alerts

SCHEMA = """
CREATE TABLE IF NOT EXISTS watched (stream TEXT PRIMARY KEY, priority REAL NOT NULL, record TEXT NOT NULL);
"""
CHARTS_TOPIC = "watch_charts"
RESOLVED_SHOWN = 10


class WatchRecords:
    """The table of the watched streams' latest records."""

    def __init__(self, database: Database) -> None:
        self._unsaved: dict[str, tuple[float, str] | None] = {}
        database.attach(self, SCHEMA)
        self.names = {name for (name,) in database.connection.execute("SELECT stream FROM watched")}

    def keep(self, name: str, priority: float, record: dict[str, Any]) -> None:
        self.names.add(name)
        self._unsaved[name] = priority, json.dumps(record, separators=(",", ":"))

    def forget(self, name: str) -> None:
        self.names.discard(name)
        self._unsaved[name] = None

    def write(self, connection: sqlite3.Connection) -> None:
        write_rows(connection, "watched", "stream", (((name,), row) for name, row in self._unsaved.items()))

    def written(self) -> None:
        self._unsaved.clear()


def read_watch(connection: sqlite3.Connection, shown: int) -> dict[str, Any] | None:
    """The alerts and the most abnormal streams, or None if nothing is watched."""
    if not has_table(connection, "watched"):
        return None
    (count,) = connection.execute("SELECT count(*) FROM watched").fetchone()
    rows = select(connection, "watched", "SELECT record FROM watched ORDER BY priority DESC, stream LIMIT ?", shown)
    streams = [json.loads(row["record"]) for row in rows]
    alerts = read_alerts(connection, RESOLVED_SHOWN)
    return {"streams": count, "alerts": alerts, "most_abnormal": streams} if count or alerts else None


def read_watched_stream(connection: sqlite3.Connection, name: str) -> dict[str, Any] | None:
    """One stream's record, with its alerts."""
    rows = select(connection, "watched", "SELECT record FROM watched WHERE stream = ?", name)
    return json.loads(rows[0]["record"]) | {"alerts": read_alerts(connection, RESOLVED_SHOWN, name)} if rows else None


def read_watched_names(connection: sqlite3.Connection, prefix: str) -> list[str]:
    query = "SELECT stream FROM watched WHERE substr(stream, 1, ?) = ? LIMIT 5000"
    return [row["stream"] for row in select(connection, "watched", query, len(prefix), prefix)]


def read_charts(connection: sqlite3.Connection) -> Rows:
    """For the most abnormal streams: their points, their quantiles into the future, and their limits."""
    return read_note(connection, CHARTS_TOPIC) or []
