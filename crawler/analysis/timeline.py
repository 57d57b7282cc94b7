"""Notes the players' balances and the strategies' weights as time goes by, in bounded room."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable

from crawler.play.stream_state import StreamState
from crawler.runtime.database import Database

MAX_SAMPLES = 1000

SCHEMA = "CREATE TABLE IF NOT EXISTS moments (time REAL PRIMARY KEY, balances TEXT NOT NULL, weights TEXT NOT NULL);"


def mean_weights(streams: Iterable[StreamState]) -> dict[str, float]:
    """Each strategy's share of the trust over all the horizons of these streams, the greatest first."""
    sums: dict[str, float] = defaultdict(float)
    for stream in streams:
        for _, strategy, weight, _ in stream.pipeline.member_scores() if stream.pipeline else ():
            sums[strategy] += weight
    total = sum(sums.values())
    return {name: round(sums[name] / total, 3) for name in sorted(sums, key=sums.__getitem__, reverse=True)}


class Timeline:
    def __init__(self, database: Database) -> None:
        self._samples: list[tuple[float, str, str]] = []
        database.attach(self, SCHEMA)

    def note(self, time: float, balances: dict[str, float], weights: dict[str, float]) -> None:
        if len(self._samples) >= MAX_SAMPLES:  # saves have long been failing
            del self._samples[1::2]
        self._samples.append((time, json.dumps(balances), json.dumps(weights)))

    def write(self, connection: sqlite3.Connection) -> None:
        if not self._samples:
            return
        connection.executemany("REPLACE INTO moments VALUES (?, ?, ?)", self._samples)
        count, span = connection.execute("SELECT count(*), max(time) - min(time) FROM moments").fetchone()
        if count > MAX_SAMPLES:
            # A power of two, so that thinning again leaves alone what is thin enough already.
            width = 2.0 ** math.ceil(math.log2(2 * span / MAX_SAMPLES))
            connection.execute(
                "DELETE FROM moments WHERE time NOT IN (SELECT min(time) FROM moments GROUP BY CAST(time / ? AS INT))",
                [width],
            )

    def written(self) -> None:
        self._samples.clear()
