"""Whether the daemon is well, and what it has to complain of: for `crawler status` and the health endpoint."""

import itertools
import json
import sqlite3
import time
from collections import Counter, deque
from typing import Any

from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.runtime.text import printable

PULSE_SECONDS = 2.0
STUCK_SECONDS = 60.0
MAX_FAULTS = 50
MAX_IGNORED = 100_000

SCHEMA = """
CREATE TABLE IF NOT EXISTS faults (
    event TEXT, reason TEXT, count INTEGER NOT NULL, last_at REAL NOT NULL, examples TEXT NOT NULL,
    PRIMARY KEY (event, reason)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ignored (stream TEXT PRIMARY KEY, reason TEXT NOT NULL) WITHOUT ROWID;
"""


class HealthMonitor:
    def __init__(self, crawler: Crawler, database: Database) -> None:
        self._crawler, self._database = crawler, database
        self.warnings: Counter[str] = Counter()
        """How often each warning or error has happened since the start."""
        self._faults: dict[tuple[str, str], tuple[int, float, str]] = {}
        self._ignored: dict[str, str] | None = None
        self._ignored_changed = False
        self._beats, self._account = crawler.progress.heartbeats, crawler.rewards.account
        self._beat_at = self._answered_at = time.monotonic()
        self._late_turns = deque([0], maxlen=round(60 / PULSE_SECONDS) + 1)
        database.attach(self, SCHEMA)

    def job(self) -> Job:
        async def pulse() -> None:
            self.check()

        return Job("vitals", pulse, PULSE_SECONDS, wall_clock=True)

    def trouble(self) -> str | None:
        """What keeps the daemon from playing, if anything does."""
        now = time.monotonic()
        if now - self._beat_at >= STUCK_SECONDS:
            return "the loop is not making progress"
        if now - self._answered_at >= STUCK_SECONDS:
            return "the exchange is not answering"
        return None if self._crawler.rewards.account else "the exchange has yet to answer"

    def check(self, running: bool = True) -> None:
        crawler, now = self._crawler, time.monotonic()
        if crawler.progress.heartbeats != self._beats:
            self._beats, self._beat_at = crawler.progress.heartbeats, now
        if crawler.rewards.account is not self._account:
            self._account, self._answered_at = crawler.rewards.account, now
        if crawler.discovery.ignored != self._ignored:
            self._ignored, self._ignored_changed = dict(crawler.discovery.ignored), True
        self._late_turns.append(crawler.progress.late_turns)
        pulse = {"running": running, "trouble": self.trouble(), "late": self._late_turns[-1] - self._late_turns[0]}
        self._database.note("pulse", pulse | {"time": time.time()})

    def record_warning(self, event: dict[str, Any]) -> None:
        """Is shown each warning and error that is logged."""
        name, count = event["event"], event.get("count", 1)
        self.warnings[name] += count
        if name != "surprise":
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
            connection.execute(
                "DELETE FROM faults WHERE last_at <= (SELECT last_at FROM faults ORDER BY 1 DESC LIMIT 1 OFFSET ?)",
                [MAX_FAULTS],
            )
        if self._ignored_changed and self._ignored is not None:
            rows = ((printable(name[:205]), reason) for name, reason in self._ignored.items())
            connection.execute("DELETE FROM ignored")
            connection.executemany("REPLACE INTO ignored VALUES (?, ?)", itertools.islice(rows, MAX_IGNORED))

    def written(self) -> None:
        self._faults.clear()
        self._ignored_changed = False
