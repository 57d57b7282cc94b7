"""Each player's CRPS beside the crowd's, on the same arrivals."""

from __future__ import annotations

import sqlite3
from collections.abc import Container
from typing import TYPE_CHECKING, Any

from crawler.game.names import RETIRED, Horizon
from crawler.runtime.database import Database, read_note
from crawler.runtime.queries import select

if TYPE_CHECKING:  # `crawler status` imports this module, and must not load numpy
    from crawler.exchange.embedded.engine import Engine
    from crawler.exchange.embedded.state import Pool
    from crawler.game.settlement import Settlement

HORIZONS_LISTED = 1000

SCHEMA = """
CREATE TABLE IF NOT EXISTS exchange_accuracy (
    code TEXT, stream TEXT, delay INTEGER, scored INTEGER NOT NULL, crps REAL NOT NULL, crowd_crps REAL NOT NULL,
    PRIMARY KEY (code, stream, delay)) WITHOUT ROWID;
"""
_RATIO = "coalesce(crps / crowd_crps, 1)"
RELATIVE_CRPS = f"sum(scored * {_RATIO}) / sum(scored)"
"""The mean over arrivals of their horizon's ratio, since streams differ in scale."""
_ADD = """ON CONFLICT (code, stream, delay) DO UPDATE SET
    scored = scored + excluded.scored, crps = crps + excluded.crps, crowd_crps = crowd_crps + excluded.crowd_crps"""


class AccuracyTracker:
    """The writer of the `exchange_accuracy` table. The crowd is the pooled scenarios of all who were paid."""

    def __init__(self, engine: Engine, database: Database) -> None:
        from crawler.game.crps import pool_crps

        self._engine, self._pool_crps = engine, pool_crps
        self._unsaved: dict[tuple[str, Horizon], tuple[int, float, float]] = {}
        self._retired: list[Container[str]] = []
        database.attach(self, SCHEMA)
        engine.on_settlement.append(self._settled)
        engine.on_retirement.append(self._retired.append)

    def write(self, connection: sqlite3.Connection) -> None:
        rows = ((code, *horizon, *sums) for (code, horizon), sums in self._unsaved.items())
        connection.executemany(f"INSERT INTO exchange_accuracy VALUES (?, ?, ?, ?, ?, ?) {_ADD}", rows)
        for names in self._retired:
            # Merged in units of the crowd's CRPS, which leaves each player's overall figure as it was.
            connection.create_function("is_retired", 1, names.__contains__)
            merged = f"SELECT code, ?, ?, scored, scored * {_RATIO}, scored FROM exchange_accuracy"
            connection.execute(f"INSERT INTO exchange_accuracy {merged} WHERE is_retired(stream) {_ADD}", RETIRED)
            connection.execute("DELETE FROM exchange_accuracy WHERE is_retired(stream)")

    def written(self) -> None:
        self._unsaved.clear()
        self._retired.clear()

    def _settled(self, pool: Pool, truth: float, settlement: Settlement) -> None:
        competitors = self._engine.streams[pool.horizon.stream].competitors(pool)
        submissions = [entry.scenarios for entry in competitors.values() if entry.scenarios is not None]
        own, crowd = self._pool_crps(submissions, truth)
        for code, crps in zip(competitors, own, strict=True):
            scored, own_sum, crowd_sum = self._unsaved.get((code, pool.horizon), (0, 0.0, 0.0))
            self._unsaved[code, pool.horizon] = scored + 1, own_sum + crps, crowd_sum + crowd


def read_accuracy(connection: sqlite3.Connection, code: str) -> dict[str, Any]:
    """One player's count of `scored` arrivals, its `relative_crps`, and the mean CRPS on its busiest `horizons`."""
    overall = f"SELECT sum(scored) AS scored, {RELATIVE_CRPS} AS relative_crps FROM exchange_accuracy WHERE code = ?"
    horizons = f"""SELECT stream, delay, scored, crps / scored AS crps, crowd_crps / scored AS crowd_crps
        FROM exchange_accuracy WHERE code = ? AND delay > 0 ORDER BY scored DESC LIMIT {HORIZONS_LISTED}"""
    rows = select(connection, "exchange_accuracy", overall, code)
    totals = rows[0] if rows and rows[0]["scored"] else {"scored": 0, "relative_crps": None}
    return totals | {"horizons": select(connection, "exchange_accuracy", horizons, code)}


def read_own_accuracy(connection: sqlite3.Connection) -> dict[str, Any] | None:
    """The accuracy of the folder's own player, as its host last stated it or as its own server measured it."""
    player = read_note(connection, "player") or {}
    found = (
        read_note(connection, "accuracy") if player.get("url") else read_accuracy(connection, player.get("code", ""))
    )
    return found if found and found["scored"] else None


def read_relative_crps(connection: sqlite3.Connection) -> dict[str, float]:
    """Every player's CRPS over the crowd's, by code."""
    query = f"SELECT code, {RELATIVE_CRPS} AS ratio FROM exchange_accuracy GROUP BY code"
    return {row["code"]: row["ratio"] for row in select(connection, "exchange_accuracy", query)}
