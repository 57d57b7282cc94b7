"""The players' winnings over time, in bounded space."""

from __future__ import annotations

import math
import sqlite3
from typing import TYPE_CHECKING

from crawler.runtime.database import Database
from crawler.runtime.queries import select

if TYPE_CHECKING:  # `crawler export` imports this module, and need not load numpy
    from crawler.exchange.embedded.engine import Engine

MAX_SAMPLES = 400
FIRST_INTERVAL = 2.0

SCHEMA = """
CREATE TABLE IF NOT EXISTS exchange_standings (
    time REAL, code TEXT, winnings REAL NOT NULL, PRIMARY KEY (code, time)) WITHOUT ROWID;
"""


class StandingsRecorder:
    """The writer of the `exchange_standings` table. Its interval doubles whenever that has over MAX_SAMPLES times."""

    def __init__(self, engine: Engine, database: Database) -> None:
        self._engine, self._database = engine, database
        self._interval: float = database.recall("standings_interval") or FIRST_INTERVAL
        self._sampled_at, self._has_changed = -math.inf, False
        database.attach(self, SCHEMA)
        engine.on_settlement.append(self._settled)

    def write(self, connection: sqlite3.Connection) -> None:
        now = self._engine.clock.now()
        if not self._has_changed or now - self._sampled_at < self._interval:
            return
        self._sampled_at, self._has_changed = now, False
        rows = [(now, code, player.winnings) for code, player in self._engine.players.items() if player.earnings]
        connection.executemany("REPLACE INTO exchange_standings VALUES (?, ?, ?)", rows)
        if connection.execute("SELECT count(DISTINCT time) FROM exchange_standings").fetchone()[0] > MAX_SAMPLES:
            self._interval *= 2
            self._database.note("standings_interval", self._interval)
            kept = "SELECT min(time) FROM exchange_standings GROUP BY CAST(time / ? AS INT)"
            connection.execute(f"DELETE FROM exchange_standings WHERE time NOT IN ({kept})", [self._interval])

    def written(self) -> None:
        """Nothing is kept for another try: the next sample makes up for a lost one."""

    def _settled(self, *settlement: object) -> None:
        self._has_changed = True


def read_standings(connection: sqlite3.Connection, code: str) -> list[tuple[float, float]]:
    """One player's times and winnings, oldest first."""
    query = "SELECT time, winnings FROM exchange_standings WHERE code = ? ORDER BY time"
    return [(row["time"], row["winnings"]) for row in select(connection, "exchange_standings", query, code)]
