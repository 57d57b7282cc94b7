"""Stores our entries in the arena's rounds, and reads them for `crawler status` and `crawler export`."""

import sqlite3
from pathlib import Path
from typing import Any

from crawler.analysis.export import query_csv
from crawler.contests.ts_arena.rounds import LEVELS, Entry, Round, Score, SeriesEntry
from crawler.errors import InputError
from crawler.runtime.database import Database, has_table, read_note, reading
from crawler.runtime.queries import select

UNFINISHED = ("open", "entered")
ROUNDS_SHOWN = 10

SCHEMA = """
CREATE TABLE IF NOT EXISTS arena_rounds (
    entrant TEXT, round INTEGER, name TEXT NOT NULL, closes REAL NOT NULL, start REAL NOT NULL,
    interval REAL NOT NULL, steps INTEGER NOT NULL, state TEXT NOT NULL, uploads INTEGER NOT NULL,
    PRIMARY KEY (entrant, round)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS arena_series (
    entrant TEXT, round INTEGER, series TEXT, last_value REAL NOT NULL, accepted INTEGER NOT NULL,
    mase REAL, mae REAL, naive_mae REAL, quantile_loss REAL, quantiles BLOB, outcomes BLOB,
    PRIMARY KEY (entrant, round, series));
"""
EXPORT = """SELECT entrant, round, name, strftime('%Y-%m-%dT%H:%M:%SZ', start, 'unixepoch') AS start, state, series,
    accepted, mase, mae, naive_mae, quantile_loss FROM arena_rounds LEFT JOIN arena_series USING (entrant, round)
    ORDER BY closes, round, series"""


class EntryStore:
    """The writer of the arena's tables, which holds the unfinished entries. A finished one keeps only its scores."""

    def __init__(self, database: Database, entrant: str) -> None:
        """`entrant` names the model and the arena. Those of another entrant are kept apart."""
        self._connection, self._entrant = database.connection, entrant
        self._changed: set[int] = set()
        database.attach(self, SCHEMA)
        database.note("arena_entrant", entrant)
        query = f"SELECT round FROM arena_rounds WHERE entrant = ? AND state IN {UNFINISHED}"
        self._entries: dict[int, Entry] = {}
        for (round_id,) in self._connection.execute(query, [entrant]).fetchall():
            self._load(round_id)

    def entry(self, round: Round) -> Entry:
        """The round's entry, created if it is new."""
        if round.id not in self._entries and not self._load(round.id):
            self._entries[round.id] = Entry(round)
            self._changed.add(round.id)
        return self._entries[round.id]

    def in_state(self, state: str) -> list[Entry]:
        return [each for each in self._entries.values() if each.state == state]

    def recurs(self, entry: Entry) -> bool:
        """Whether an earlier round had one of its series' names. Some rounds make up names of their own."""
        query = "SELECT 1 FROM arena_series WHERE entrant = ? AND round < ? AND series = ? LIMIT 1"
        return bool(self._connection.execute(query, [self._entrant, entry.round.id, min(entry.series)]).fetchone())

    def changed(self, entry: Entry) -> None:
        self._entries[entry.round.id] = entry
        self._changed.add(entry.round.id)

    def write(self, connection: sqlite3.Connection) -> None:
        for entry in map(self._entries.__getitem__, self._changed):
            row = (self._entrant, *entry.round, entry.state, entry.uploads)
            connection.execute("REPLACE INTO arena_rounds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            for name, each in entry.series.items():
                blobs = [each.quantiles.tobytes(), each.outcomes.tobytes()] if entry.state in UNFINISHED else [None] * 2
                scores = each.score or [None] * len(Score._fields)
                values = [self._entrant, entry.round.id, name, each.last_value, each.accepted, *scores, *blobs]
                connection.execute("REPLACE INTO arena_series VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)

    def written(self) -> None:
        self._changed.clear()
        self._entries = {key: each for key, each in self._entries.items() if each.state in UNFINISHED}

    def _load(self, round_id: int) -> bool:
        import numpy as np

        key, where = [self._entrant, round_id], "WHERE entrant = ? AND round = ?"
        row = self._connection.execute(f"SELECT * FROM arena_rounds {where}", key).fetchone()
        if row is None:
            return False
        entry = self._entries[round_id] = Entry(Round(*row[1:-2]), *row[-2:])
        query = (
            f"SELECT series, last_value, quantiles, outcomes, accepted FROM arena_series {where} AND outcomes NOTNULL"
        )
        for name, last_value, quantiles, outcomes, accepted in self._connection.execute(query, key):
            rows = np.frombuffer(quantiles).reshape(-1, len(LEVELS))
            entry.series[name] = SeriesEntry(last_value, rows, np.frombuffer(outcomes).copy(), bool(accepted))
        return True


def rounds_csv(folder: Path) -> str:
    """A row for each series of each round."""
    with reading(folder) as connection:
        if not has_table(connection, "arena_rounds"):
            raise InputError(f"No crawler has played TS-Arena from {folder}.")
        return query_csv(connection, EXPORT)


def read_arena(connection: sqlite3.Connection) -> dict[str, Any] | None:
    """The latest entrant's totals and newest rounds, or None if the folder has had none.

    A mean leaves out the series that the naive forecast got exactly right and we did not, whose ratio is infinite.
    """
    if (entrant := read_note(connection, "arena_entrant")) is None:
        return None
    scores = """count(mae) AS scored, count(*) FILTER (WHERE mae < naive_mae) AS beat_naive,
        avg(mase) FILTER (WHERE mase < 9e999) AS mase, avg(quantile_loss / naive_mae) AS quantile_loss"""
    states = "SELECT state, count(*) AS rounds FROM arena_rounds WHERE entrant = ? GROUP BY 1"
    rounds = f"""SELECT round, name, state, count(series) AS series, count(*) FILTER (WHERE accepted) AS accepted,
        {scores} FROM (SELECT * FROM arena_rounds WHERE entrant = ? AND (state IN {UNFINISHED}) = ?
        ORDER BY closes DESC LIMIT {ROUNDS_SHOWN}) LEFT JOIN arena_series USING (entrant, round)
        GROUP BY round ORDER BY closes DESC"""
    return {
        "entrant": entrant,
        "states": {row["state"]: row["rounds"] for row in select(connection, "arena_rounds", states, entrant)},
        **select(connection, "arena_series", f"SELECT {scores} FROM arena_series WHERE entrant = ?", entrant)[0],
        "rounds": [row for each in (1, 0) for row in select(connection, "arena_rounds", rounds, entrant, each)],
    }
