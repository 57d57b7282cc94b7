"""Saves each stream's history and models, and restores them."""

import sqlite3
from collections.abc import Container, Iterator
from weakref import WeakSet

from crawler.forecasting.pipeline import Pipeline
from crawler.play import strategy_scores
from crawler.runtime.array_codec import decode, encode
from crawler.runtime.database import FILE_NAME, Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.retention import AbsenceTracker
from strategies.state import State

SCHEMA = """
CREATE TABLE IF NOT EXISTS checkpoints (stream TEXT PRIMARY KEY, checksum INTEGER NOT NULL, state BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS stream_histories (
    stream TEXT, part TEXT, checksum INTEGER NOT NULL, state BLOB NOT NULL, PRIMARY KEY (stream, part));
"""
_WRITE_IF_CHANGED = """INSERT INTO stream_histories VALUES (?, ?, ?, ?) ON CONFLICT (stream, part)
    DO UPDATE SET checksum = excluded.checksum, state = excluded.state
    WHERE checksum != excluded.checksum OR state != excluded.state"""


class Checkpoints:
    """The store of pipelines: a row for each part of a stream's history, and one for its models.

    Damaged models are learned again from the stored history, and a damaged history is fetched from the exchange.
    """

    def __init__(self, database: Database, events: LogAggregator) -> None:
        self._connection, self._events = database.connection, events
        self._unsaved: dict[str, Pipeline | None] = {}
        self.provisional: WeakSet[Pipeline] = WeakSet()
        """Pipelines that have run past history which is still to come. They are never saved."""
        database.attach(self, SCHEMA + strategy_scores.SCHEMA)
        self._absences = AbsenceTracker(database, "checkpoint_absences")
        if streams := database.recall("models_to_relearn"):
            reason = f"after an upgrade, the built-in models of {streams} streams are learned again from their history"
            events.add("models_relearned", FILE_NAME, reason)
            database.note("models_to_relearn", 0)

    def keep(self, pipeline: Pipeline) -> None:
        """Write the pipeline at the next save."""
        if pipeline not in self.provisional:
            self._unsaved[pipeline.series.name] = pipeline

    def long_gone(self, listed: Container[str], now: float) -> set[str]:
        """The saved streams that have not been listed for the retention period."""
        return self._absences.overdue(self._streams(), listed, now)

    def _streams(self) -> Iterator[str]:
        for (name,) in self._connection.execute("SELECT stream FROM checkpoints"):
            yield name

    def forget(self, stream: str) -> None:
        """Delete the stream's history and models at the next save."""
        self._unsaved[stream] = None

    def resume(self, pipeline: Pipeline) -> bool:
        """Restore a new pipeline, if its stream was ever saved. False means that it must be replaced by a new one."""
        name = pipeline.series.name
        try:
            history = self._read_history(name)
            try:
                pipeline.restore(history, self._read_models(name))
            except Exception as error:
                pipeline.reset()
                pipeline.restore(history, None)
                self._events.fault("checkpoint_damaged", name, error)
        except Exception as error:
            self._events.fault("checkpoint_damaged", name, error)
            return False
        return True

    def write(self, connection: sqlite3.Connection) -> None:
        for name, pipeline in self._unsaved.items():
            strategy_scores.write_scores(connection, name, pipeline.member_scores() if pipeline else ())
            if pipeline is None:
                connection.execute("DELETE FROM checkpoints WHERE stream = ?", [name])
                connection.execute("DELETE FROM stream_histories WHERE stream = ?", [name])
                continue
            parts = [(name, part, *encode(state)) for part, state in pipeline.history.state().items()]
            connection.executemany(_WRITE_IF_CHANGED, parts)
            try:
                models = encode(pipeline.model_state())
            except Exception as error:
                self._events.fault("checkpoint_failed", name, error)
            else:
                connection.execute("REPLACE INTO checkpoints VALUES (?, ?, ?)", [name, *models])

    def written(self) -> None:
        self._unsaved.clear()

    def _read_history(self, name: str) -> State:
        if name in self._unsaved:
            return pipeline.history.state() if (pipeline := self._unsaved[name]) else {}
        rows = self._connection.execute("SELECT part, checksum, state FROM stream_histories WHERE stream = ?", [name])
        return {part: decode(checksum, state) for part, checksum, state in rows.fetchall()}

    def _read_models(self, name: str) -> State | None:
        if name in self._unsaved:
            return pipeline.model_state() if (pipeline := self._unsaved[name]) else None
        row = self._connection.execute("SELECT checksum, state FROM checkpoints WHERE stream = ?", [name]).fetchone()
        return decode(*row) if row else None
