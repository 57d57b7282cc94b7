"""The players' balances and the strategies' weights over time, stored in bounded space."""

import json
import math
import sqlite3

import numpy as np

from crawler.runtime.database import Database
from crawler.runtime.queries import select
from strategies.compiled import Floats

MAX_SAMPLES = 1000

SCHEMA = "CREATE TABLE IF NOT EXISTS moments (time REAL PRIMARY KEY, balances TEXT NOT NULL, weights TEXT NOT NULL);"


class Timeline:
    """The writer of the `moments` table, which it thins evenly once there are over MAX_SAMPLES rows."""

    def __init__(self, database: Database) -> None:
        self._samples: list[tuple[float, str, str]] = []
        database.attach(self, SCHEMA)

    def record(self, time: float, balances: dict[str, float], weights: dict[str, float]) -> None:
        if len(self._samples) >= MAX_SAMPLES:  # saves have long been failing
            del self._samples[1::2]
        self._samples.append((time, json.dumps(balances), json.dumps(weights)))

    def write(self, connection: sqlite3.Connection) -> None:
        if not self._samples:
            return
        connection.executemany("REPLACE INTO moments VALUES (?, ?, ?)", self._samples)
        count, span = connection.execute("SELECT count(*), max(time) - min(time) FROM moments").fetchone()
        if count > MAX_SAMPLES:
            # A power of two, so that thinning again leaves alone the part that is thin enough already.
            width = 2.0 ** math.ceil(math.log2(2 * span / MAX_SAMPLES))
            # Of each span, the sample that has the most players.
            players = "(SELECT count(*) FROM json_each(balances))"
            order = f"row_number() OVER (PARTITION BY CAST(time / ? AS INT) ORDER BY {players} DESC, time) AS place"
            kept = f"SELECT time FROM (SELECT time, {order} FROM moments) WHERE place = 1"
            connection.execute(f"DELETE FROM moments WHERE time NOT IN ({kept})", [width])

    def written(self) -> None:
        self._samples.clear()


def read_timeline(connection: sqlite3.Connection) -> tuple[Floats, dict[str, Floats], dict[str, Floats]]:
    """The samples' times, each player's balances and each strategy's weights."""
    rows = select(connection, "moments", "SELECT * FROM moments ORDER BY time")
    balances, weights = ([json.loads(row[column]) for row in rows] for column in ("balances", "weights"))
    return np.array([row["time"] for row in rows]), _columns(balances, np.nan), _columns(weights, 0.0)


def _columns(rows: list[dict[str, float]], absent: float) -> dict[str, Floats]:
    names = dict.fromkeys(name for row in reversed(rows) for name in row)
    return {name: np.array([row.get(name, absent) for row in rows]) for name in names}
