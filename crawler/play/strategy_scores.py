"""The table of each strategy's weight and recent CRPS at each horizon. It imports nothing heavy, for `status`."""

import sqlite3
from collections.abc import Iterable
from typing import Any

from crawler.runtime.database import has_table

SCHEMA = """
CREATE TABLE IF NOT EXISTS strategy_scores (
    stream TEXT, delay INTEGER, strategy TEXT, weight REAL NOT NULL, crps REAL,
    PRIMARY KEY (stream, delay, strategy)) WITHOUT ROWID;
"""


def write_scores(connection: sqlite3.Connection, stream: str, scores: Iterable[tuple[int, str, float, float]]) -> None:
    """Replace a stream's rows with these of delay, strategy, weight and CRPS."""
    connection.execute("DELETE FROM strategy_scores WHERE stream = ?", [stream])
    connection.executemany("REPLACE INTO strategy_scores VALUES (?, ?, ?, ?, ?)", ((stream, *row) for row in scores))


def has_scores(connection: sqlite3.Connection) -> bool:
    """Whether the table exists, which it does once a crawler has run on the state folder."""
    return has_table(connection, "strategy_scores")


def leading_strategy(connection: sqlite3.Connection, stream: str, delay: int) -> str | None:
    """The strategy with the most weight at one horizon, or None if none has been saved."""
    query = "SELECT strategy FROM strategy_scores WHERE stream = ? AND delay = ? ORDER BY weight DESC LIMIT 1"
    row = connection.execute(query, [stream, delay]).fetchone()
    return row[0] if row else None


def overall_weights(connection: sqlite3.Connection) -> list[dict[str, Any]]:
    """Each `strategy`, heaviest first, with its share of all the `weight` and its number of `horizons`."""
    query = """SELECT strategy, sum(weight) / sum(sum(weight)) OVER (), count(*)
        FROM strategy_scores GROUP BY 1 ORDER BY 2 DESC"""
    return [dict(zip(("strategy", "weight", "horizons"), row, strict=True)) for row in connection.execute(query)]


def stream_scores(connection: sqlite3.Connection, stream: str) -> list[dict[str, Any]]:
    """The `delay`, `strategy`, `weight` and `crps` of one stream's members, by delay and then heaviest first."""
    query = "SELECT delay, strategy, weight, crps FROM strategy_scores WHERE stream = ? ORDER BY 1, 3 DESC"
    columns = ("delay", "strategy", "weight", "crps")
    return [dict(zip(columns, row, strict=True)) for row in connection.execute(query, [stream])]
