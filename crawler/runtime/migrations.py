"""Brings a database of an earlier format up to date."""

import json
import re
import sqlite3
import zlib
from typing import Any

import numpy as np

from crawler.runtime.array_codec import encode
from crawler.runtime.database import has_table
from crawler.runtime.inert_pickle import dump_inert, load_inert

_BUILT_IN_KEY = re.compile(
    r"\('[^']*', '(ar|arima|boosted|chronos|copula|forest|holt_winters|kde|lag_reversal|last|lstm|mean|microcrawler"
    r"|neighbours|neural|var|z1|zero)', "
)
"""Format 1 keyed a member by the repr of (label, strategy, options, isolated, refits kept)."""


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """Apply each later migration in its own transaction, so that a crash leaves one whole format or the next."""
    for target, migration in MIGRATIONS.items():
        if target > version:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                migration(connection)
                connection.execute(f"PRAGMA user_version = {target}")


def _to_format_2(connection: sqlite3.Connection) -> None:
    _split_checkpoints(connection)
    _pack_points(connection)


def _pack_points(connection: sqlite3.Connection) -> None:
    """The exchange's rows of points become one snapshot for each stream."""
    if not has_table(connection, "exchange_points"):
        return
    connection.execute(
        """CREATE TABLE exchange_snapshots (
        stream TEXT PRIMARY KEY, serial INTEGER NOT NULL, times BLOB NOT NULL, "values" BLOB NOT NULL)"""
    )
    for (stream,) in connection.execute("SELECT name FROM exchange_streams").fetchall():
        rows = connection.execute("SELECT time, value FROM exchange_points WHERE stream = ? ORDER BY time", [stream])
        times, values = np.array(rows.fetchall(), float).reshape(-1, 2).T
        row = stream, times.tobytes(), values.tobytes()
        connection.execute("INSERT INTO exchange_snapshots VALUES (?, 0, ?, ?)", row)
    connection.execute("DROP TABLE exchange_points")


def _split_checkpoints(connection: sqlite3.Connection) -> None:
    """Each stream's pickle gives up its history and its plugins' state. Built-in models are relearned."""
    if not has_table(connection, "checkpoints"):
        return
    connection.execute(
        """CREATE TABLE stream_histories (
        stream TEXT, part TEXT, checksum INTEGER NOT NULL, state BLOB NOT NULL, PRIMARY KEY (stream, part))"""
    )
    streams = [row[0] for row in connection.execute("SELECT stream FROM checkpoints")]
    for stream in streams:
        row = connection.execute("SELECT checksum, state FROM checkpoints WHERE stream = ?", [stream]).fetchone()
        try:
            history, models = map(encode, _read_format_1(*row))
        except MemoryError:
            raise
        except Exception:
            continue  # the row stays, and is reported as damaged when its stream is resumed
        connection.execute("INSERT INTO stream_histories VALUES (?, 'recent', ?, ?)", [stream, *history])
        connection.execute("REPLACE INTO checkpoints VALUES (?, ?, ?)", [stream, *models])
    connection.execute("REPLACE INTO notes VALUES ('models_to_relearn', ?)", [json.dumps(len(streams))])


def _read_format_1(checksum: int, pickled: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """The history and the models of one checkpoint, in the form of format 2."""
    if zlib.crc32(pickled) != checksum:
        raise ValueError("its checksum is wrong")
    old = load_inert(pickled)
    *columns, count = old["history"]
    times, values = (np.frombuffer(column.arguments[0]) for column in columns)  # of NumPy's _frombuffer(bytes, ...)
    members = {}
    for key, member in old["members"].items():
        if member and not _BUILT_IN_KEY.match(key):
            is_isolated = key.rsplit(", ", 2)[1] == "True"
            state, fitted, fresh = member["strategy"] if is_isolated else (dump_inert(member["strategy"]), None, 0)
            members[key] = {
                "pickle": np.frombuffer(state, np.uint8),
                "pickled_fit": np.frombuffer(fitted or b"", np.uint8),
                "fresh": fresh,
                "next_fit": member["next_fit"],
            }
    return {"times": times, "values": values, "count": count}, {"version": 1, "count": count, "members": members}


MIGRATIONS = {2: _to_format_2}
"""Each format after the first, in order, with the step that leads to it from the one before."""
