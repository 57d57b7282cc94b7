"""Alerts, and the stored record of those that are firing or were lately."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from crawler.runtime.database import Database
from crawler.runtime.queries import Rows, select, write_rows

SCHEMA = """
CREATE TABLE IF NOT EXISTS alerts (id TEXT PRIMARY KEY, stream TEXT NOT NULL, ended REAL, alert TEXT NOT NULL);
"""
MAX_RESOLVED = 10_000

Topic = Literal["anomaly", "silence", "above", "below"]
"""A stream has at most one alert of each topic at a time."""
TOPICS: tuple[Topic, ...] = get_args(Topic)


@dataclass(slots=True)
class Alert:
    """One incident on one stream. Times are epoch seconds, and the numbers are those of its start."""

    stream: str
    """Without `.json`. For a query whose series have all gone silent, the feed's name."""
    topic: Topic
    kind: str
    """high, low, erratic, frozen, silent or limit."""
    started: float
    last_point: float
    """The time of the stream's newest point then."""
    summary: str
    """What was expected and what came, in one line."""
    severity: str = "warning"
    labels: dict[str, str] = field(default_factory=dict)
    value: float | None = None
    expected: float | None = None
    low: float | None = None
    high: float | None = None
    ended: float | None = None
    outcome: str | None = None
    """Why it ended."""
    serial: int = 0
    """The number of its latest change, among the changes of all alerts."""

    @property
    def id(self) -> str:
        """The same for an alert that is raised again after a crash."""
        return hashlib.sha256(f"{self.stream} {self.topic} {self.started:.3f}".encode()).hexdigest()[:16]

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        del fields["serial"]
        return {"id": self.id, "status": "firing" if self.ended is None else "resolved"} | fields


class AlertLog:
    """The alerts that are firing, and the latest that were resolved. `on_change` callbacks get each start and end."""

    def __init__(self, database: Database) -> None:
        self.firing: dict[tuple[str, Topic], Alert] = {}
        self.resolved: dict[str, Alert] = {}
        """By id, in the order in which they ended."""
        self.on_change: list[Callable[[Alert], None]] = []
        self.forgotten = 0
        """The serial of the latest alert that made way for newer ones."""
        self._unsaved: dict[str, Alert | None] = {}
        self._database = database
        database.attach(self, SCHEMA)
        saved = [Alert(**json.loads(text)) for (text,) in database.connection.execute("SELECT alert FROM alerts")]
        for alert in sorted(saved, key=lambda each: each.serial):
            if alert.ended is None:
                self.firing[alert.stream, alert.topic] = alert
            else:
                self.resolved[alert.id] = alert
        self.serial = max((each.serial for each in saved), default=0)

    def of(self, stream: str) -> list[Alert]:
        """The stream's firing alerts."""
        return [alert for topic in TOPICS if (alert := self.firing.get((stream, topic)))] if self.firing else []

    def fire(self, alert: Alert) -> None:
        if alert.id not in self.resolved:  # a detector that catches up may find an incident again
            self.firing[alert.stream, alert.topic] = alert
            self._changed(alert)

    def resolve(self, stream: str, topic: Topic, time: float, outcome: str) -> None:
        """End the stream's alert on this topic, if it has one."""
        if alert := self.firing.pop((stream, topic), None):
            alert.ended, alert.outcome = max(time, alert.started), outcome
            self.resolved[alert.id] = alert
            self._changed(alert)
            if len(self.resolved) > MAX_RESOLVED:
                oldest = self.resolved.pop(next(iter(self.resolved)))
                self._unsaved[oldest.id], self.forgotten = None, oldest.serial

    def changed_since(self, serial: int) -> Iterator[Alert]:
        """The alerts that have started or ended since that change, in order."""
        alerts = (*self.firing.values(), *self.resolved.values()) if serial < self.serial else ()
        return iter(sorted((each for each in alerts if each.serial > serial), key=lambda each: each.serial))

    def write(self, connection: sqlite3.Connection) -> None:
        rows = (
            ((key,), (alert.stream, alert.ended, json.dumps(asdict(alert))) if alert else None)
            for key, alert in self._unsaved.items()
        )
        write_rows(connection, "alerts", "id", rows)

    def written(self) -> None:
        self._unsaved.clear()

    def _changed(self, alert: Alert) -> None:
        self.serial = alert.serial = self.serial + 1
        self._unsaved[alert.id], self._database.is_urgent = alert, True
        for callback in self.on_change:
            callback(alert)


def read_alerts(connection: sqlite3.Connection, resolved: int, stream: str | None = None) -> Rows:
    """The firing alerts and so many of the last resolved, of one stream or of all, the newest first."""
    chosen = "SELECT alert FROM alerts WHERE coalesce(stream = ?, 1) AND ended IS"
    firing = select(connection, "alerts", f"{chosen} NULL ORDER BY rowid DESC", stream)
    ended = select(connection, "alerts", f"{chosen} NOT NULL ORDER BY ended DESC LIMIT ?", stream, resolved)
    return [Alert(**json.loads(row["alert"])).as_json() for row in firing + ended]
