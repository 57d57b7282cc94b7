"""Saves what each stream's pipeline has learned, and each strategy's weight and score."""

import pickle
import sqlite3
import zlib

from crawler.forecasting.pipeline import Pipeline
from crawler.play import strategy_scores
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator

SCHEMA = """
CREATE TABLE IF NOT EXISTS checkpoints (stream TEXT PRIMARY KEY, checksum INTEGER NOT NULL, state BLOB NOT NULL);
"""


class Checkpoints:
    """A checkpoint only saves time: one that is missing or damaged is rebuilt from the exchange's history."""

    def __init__(self, database: Database, events: LogAggregator) -> None:
        self._connection, self._events = database.connection, events
        self._waiting: dict[str, Pipeline | None] = {}
        database.attach(self, SCHEMA + strategy_scores.SCHEMA)

    def keep(self, pipeline: Pipeline) -> None:
        self._waiting[pipeline.series.name] = pipeline

    def forget(self, stream: str) -> None:
        self._waiting[stream] = None

    def resume(self, pipeline: Pipeline) -> bool:
        """Restore a new pipeline, if it was ever saved. False means that it is spoilt and must be made anew."""
        name = pipeline.series.name
        try:
            if name in self._waiting:
                if unsaved := self._waiting[name]:
                    pipeline.restore(unsaved.state())
                return True
            query = "SELECT checksum, state FROM checkpoints WHERE stream = ?"
            for checksum, state in self._connection.execute(query, [name]).fetchall():
                if zlib.crc32(state) != checksum:
                    raise ValueError("its checksum is wrong")
                pipeline.restore(pickle.loads(state))
        except Exception as error:
            self._events.fault("checkpoint_damaged", name, error)
            return False
        return True

    def write(self, connection: sqlite3.Connection) -> None:
        for name, pipeline in self._waiting.items():
            strategy_scores.write_scores(connection, name, pipeline.member_scores() if pipeline else ())
            if pipeline is None:
                connection.execute("DELETE FROM checkpoints WHERE stream = ?", [name])
                continue
            try:
                state = pickle.dumps(pipeline.state(), protocol=5)
            except Exception as error:
                self._events.fault("checkpoint_failed", name, error)
            else:
                connection.execute("REPLACE INTO checkpoints VALUES (?, ?, ?)", [name, zlib.crc32(state), state])

    def written(self) -> None:
        self._waiting.clear()
