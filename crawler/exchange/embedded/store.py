"""Stores the embedded exchange's state in the database, and reads it for `crawler status`."""

import sqlite3
from dataclasses import asdict
from typing import TYPE_CHECKING

from crawler.exchange.embedded import point_store
from crawler.exchange.embedded.state import Hold, Journal, Player, PoolEntry, Stream
from crawler.exchange.interface import Earnings
from crawler.game.names import RETIRED, Horizon
from crawler.runtime.database import Database, Urgency
from crawler.runtime.queries import Rows, select, write_rows
from crawler.runtime.retention import RETENTION_SECONDS, AbsenceTracker

if TYPE_CHECKING:
    from crawler.exchange.embedded.engine import Engine

SCHEMA = """
CREATE TABLE IF NOT EXISTS exchange_streams (
    name TEXT PRIMARY KEY, owner TEXT NOT NULL, budget REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS exchange_entries (
    serial INTEGER PRIMARY KEY, stream TEXT NOT NULL, delay INTEGER NOT NULL, code TEXT NOT NULL,
    live_at REAL NOT NULL, scenarios BLOB);
CREATE TABLE IF NOT EXISTS exchange_players (
    code TEXT PRIMARY KEY, name TEXT NOT NULL, house INTEGER NOT NULL, balance REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS exchange_earnings (
    code TEXT, stream TEXT, delay INTEGER, total REAL NOT NULL, subsidy REAL NOT NULL,
    settlements INTEGER NOT NULL, PRIMARY KEY (stream, delay, code)) WITHOUT ROWID;
"""


class NewEntries(dict[int, tuple[Horizon, PoolEntry]]):
    """Submissions and cancellations that have yet to be stored, by serial."""

    def write(self, connection: sqlite3.Connection) -> None:
        rows = (
            (serial, *horizon, code, live_at, None if scenarios is None else scenarios.tobytes())
            for horizon, (serial, code, live_at, scenarios) in self.values()
        )
        connection.executemany("INSERT INTO exchange_entries VALUES (?, ?, ?, ?, ?, ?)", rows)

    def written(self) -> None:
        self.clear()


class ExchangeStore(Journal):
    """The writer of the exchange's tables. It loads them into an empty engine, then gathers each change."""

    def __init__(self, database: Database, engine: "Engine") -> None:
        self._engine = engine
        self._budgets: dict[str, float] = {}
        """As they are stored."""
        self._changed_streams: set[str] = set()
        self._removed_streams: set[str] = set()
        self._added, self._added_locally = NewEntries(), NewEntries()
        self._expired: list[int] = []
        self._players: set[str] = set()
        self._earnings: set[tuple[str, Horizon]] = set()
        database.attach(self, SCHEMA + point_store.SCHEMA)
        database.attach(self._added, "")
        # The players of this process submit again after a crash, and their submissions are most of what changes.
        database.attach(self._added_locally, "", Urgency.AT_STOP)
        self._points = point_store.PointStore(database.connection, engine.streams)
        self._database = database
        self._load(database.connection)
        self._review_history_setting()
        for stream in engine.streams.values():
            engine.trim(stream)
        engine.journal = self
        database.note("terms", asdict(engine.terms))
        self._absences = AbsenceTracker(database, "exchange_absences")

    async def retire(self) -> None:
        """Merge the earnings on streams that have been gone for the retention period."""
        engine = self._engine
        if engine.points_kept > engine.settings.history:
            self._review_history_setting()
        paid_on = (each.stream for player in engine.players.values() for each in player.earnings if each != RETIRED)
        if gone := self._absences.overdue(paid_on, engine.streams, engine.clock.now()):
            engine.retire(gone)

    def stream_changed(self, stream: Stream, new_points: int) -> None:
        self._points.add(stream.name, new_points)
        if self._budgets.get(stream.name) != stream.budget:
            self._changed_streams.add(stream.name)
        if (facts := self._engine.facts.get(stream.name)) and facts.feed:
            self._database.is_urgent = True  # a user's value may not be had again

    def holds_changed(self) -> None:
        self._database.note("holds", self._engine.holds)

    def stream_removed(self, stream: Stream) -> None:
        self._points.remove(stream.name)
        self._budgets.pop(stream.name, None)
        self._changed_streams.discard(stream.name)
        self._removed_streams.add(stream.name)

    def entry_added(self, horizon: Horizon, entry: PoolEntry) -> None:
        can_wait = entry.scenarios is not None and self._engine.players[entry.code].is_local
        (self._added_locally if can_wait else self._added)[entry.serial] = horizon, entry

    def entries_expired(self, entries: list[PoolEntry]) -> None:
        for entry in entries:
            if not (self._added_locally.pop(entry.serial, None) or self._added.pop(entry.serial, None)):
                self._expired.append(entry.serial)

    def player_changed(self, player: Player, horizon: Horizon | None = None) -> None:
        self._players.add(player.code)
        if horizon is not None:
            self._earnings.add((player.code, horizon))

    def write(self, connection: sqlite3.Connection) -> None:
        connection.executemany("DELETE FROM exchange_streams WHERE name = ?", zip(self._removed_streams))
        streams = map(self._engine.streams.__getitem__, self._changed_streams)
        write_rows(connection, "exchange_streams", "name", (((x.name,), (x.owner, x.budget)) for x in streams))
        self._points.write(connection)
        connection.executemany("DELETE FROM exchange_entries WHERE serial = ?", zip(self._expired))
        players = self._engine.players
        rows = (
            ((code,), (players[code].name, players[code].built_in, players[code].balance)) for code in self._players
        )
        write_rows(connection, "exchange_players", "code", rows)
        earnings = (((code, *horizon), players[code].earnings.get(horizon)) for code, horizon in self._earnings)
        write_rows(connection, "exchange_earnings", "code, stream, delay", earnings)

    def written(self) -> None:
        self._points.written()
        self._budgets.update((name, self._engine.streams[name].budget) for name in self._changed_streams)
        self._changed_streams, self._removed_streams = set(), set()
        self._expired, self._players, self._earnings = [], set(), set()

    def _review_history_setting(self) -> None:
        """Set how many points are kept. A lowered `history` deletes none until it has stood for the retention time."""
        import structlog

        engine, note = self._engine, self._database.recall("history")
        wanted, now = engine.settings.history, engine.clock.now()
        # Format 1 did not record the setting, but its longest stream shows it.
        note = note or {"kept": max((len(stream.times) for stream in engine.streams.values()), default=0)}
        lowered_at = note["lowered_at"] if note.get("wanted") == wanted else now
        kept = max(note["kept"], wanted) if now - lowered_at < RETENTION_SECONDS else wanted
        if kept > max(wanted, engine.points_kept):
            days_left = round((lowered_at + RETENTION_SECONDS - now) / 86400, 1)
            log = structlog.get_logger()
            log.warning("history_lowered", kept=kept, history=wanted, days_left=days_left)
        engine.points_kept = kept
        for stream in engine.streams.values() if kept < note["kept"] else ():
            engine.trim(stream)
            self._points.add(stream.name, 0)
        if note != (current := {"kept": kept, "wanted": wanted, "lowered_at": lowered_at}):
            self._database.note("history", current)

    def _load(self, connection: sqlite3.Connection) -> None:
        import numpy as np

        engine = self._engine
        holds = self._database.recall("holds") or {}
        engine.holds = {name: [Hold(*hold) for hold in each] for name, each in holds.items()}
        for code, name, built_in, balance in connection.execute("SELECT * FROM exchange_players"):
            engine.join(code, name, bool(built_in)).balance = balance
        for code, name, delay, *totals in connection.execute("SELECT * FROM exchange_earnings"):
            engine.players[code].earnings[Horizon(name, delay)] = Earnings(*totals)
            engine.players[code].winnings += totals[0]
        for name, owner, budget in connection.execute("SELECT * FROM exchange_streams"):
            # Time spent switched off does not count towards a stream's lapse.
            self._budgets[name] = engine.open_stream(name, owner, budget).budget
        for name, times, values in point_store.read_points(connection):
            engine.streams[name].times, engine.streams[name].values = times, values
        query = "SELECT * FROM exchange_entries ORDER BY serial"
        for serial, name, delay, code, live_at, blob in connection.execute(query):
            engine.last_serial = serial
            scenarios = None if blob is None else np.frombuffer(blob)
            fits = scenarios is None or len(scenarios) == engine.terms.scenarios
            if fits and delay in engine.terms.delays:
                engine.hold(engine.streams[name].pools[delay], PoolEntry(serial, code, live_at, scenarios))
            else:
                self._expired.append(serial)


def count_streams(connection: sqlite3.Connection) -> int | None:
    """How many streams the exchange carries, or None if the state folder has no embedded exchange."""
    rows = select(connection, "exchange_streams", "SELECT count(*) AS streams FROM exchange_streams")
    return rows[0]["streams"] if rows else None


def read_balances(connection: sqlite3.Connection, limit: int) -> dict[str, float]:
    """The highest balances other than zero, by player's name."""
    query = "SELECT name, balance FROM exchange_players WHERE balance != 0 ORDER BY 2 DESC LIMIT ?"
    return {row["name"]: row["balance"] for row in select(connection, "exchange_players", query, limit)}


def read_leaderboard(connection: sqlite3.Connection, our_code: str | None, stream: str | None = None) -> Rows:
    """The players, by their winnings, with their balances; or with their winnings on one stream."""
    balance, where = ("won", "WHERE stream = ?") if stream else ("balance", "")
    query = f"""SELECT name, {balance} AS balance, settlements, code = ? AS ours FROM exchange_players JOIN (
        SELECT code, sum(settlements) AS settlements, total(total) AS won FROM exchange_earnings {where} GROUP BY code
        ) USING (code) ORDER BY won DESC"""
    return select(connection, "exchange_earnings", query, our_code, *([stream] if stream else []))
