"""What was submitted and earned on each horizon."""

import math
import sqlite3
from collections.abc import Container
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

from crawler.exchange.interface import Account, Earnings
from crawler.game.names import RETIRED, Horizon
from crawler.runtime.database import Database
from crawler.runtime.queries import Rows, select, write_rows
from crawler.runtime.retention import AbsenceTracker

BALANCE_EVERY = 60.0
BALANCE_DETAIL_SECONDS = 7 * 86400
RETIRED_REASON = "the sum of the streams that are long gone"

EXPORTS = {
    "horizons": """SELECT stream, delay, playing, reason, submissions, settlements, total - subsidy AS skill,
        subsidy, total FROM horizons ORDER BY 1, 2""",
    "balances": """SELECT strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch') AS time, balance, skill, subsidy
        FROM balances ORDER BY 1""",
}

SCHEMA = """
CREATE TABLE IF NOT EXISTS horizons (
    stream TEXT, delay INTEGER, playing INTEGER NOT NULL, cancel_owed INTEGER NOT NULL, reason TEXT NOT NULL,
    submissions INTEGER NOT NULL, settlements INTEGER NOT NULL, total REAL NOT NULL, subsidy REAL NOT NULL,
    edge REAL NOT NULL, doubt REAL NOT NULL, noise REAL NOT NULL, PRIMARY KEY (stream, delay)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS balances (
    time INTEGER PRIMARY KEY, balance REAL NOT NULL, skill REAL NOT NULL, subsidy REAL NOT NULL);
"""


@dataclass(slots=True)
class LedgerEntry:
    """One horizon's row of the ledger. Its fields are in the order of the table's columns."""

    playing: bool = False
    cancel_owed: bool = False
    """Whether the exchange has yet to confirm that we left."""
    reason: str = ""
    """Why it is not being played."""
    submissions: int = 0
    settlements: int = 0
    total: float = 0.0
    subsidy: float = 0.0
    edge: float = 0.0
    """The estimated pay for skill at one settlement, for a budget of 1."""
    edge_variance: float = math.inf
    """The variance of that estimate."""
    pay_variance: float = 1.0
    """The variance of the pay at one settlement."""


class Ledger:
    """The writer of the `horizons` and `balances` tables, which holds every entry in memory."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.attach(self, SCHEMA)
        self.entries = {
            Horizon(stream, delay): LedgerEntry(bool(playing), bool(cancel_owed), *rest)
            for stream, delay, playing, cancel_owed, *rest in database.connection.execute("SELECT * FROM horizons")
        }
        self._changed: set[Horizon] = set()
        self._balances: dict[int, tuple[float, float, float]] = {}
        self._absences = AbsenceTracker(database, "ledger_absences")
        self._on_account: Container[Horizon] | None = None

    def edit(self, horizon: Horizon) -> LedgerEntry:
        """The horizon's entry, marked to be written at the next save."""
        self._changed.add(horizon)
        if horizon not in self.entries:
            self.entries[horizon] = LedgerEntry(reason=RETIRED_REASON if horizon == RETIRED else "")
        return self.entries[horizon]

    def reconcile(self, account: Account, now: float) -> dict[Horizon, Earnings]:
        """Take over the exchange's totals, and return what each horizon has earned since the last time."""
        gains = {}
        self._on_account = earnings = account.earnings
        retired = earnings.get(RETIRED)
        if retired and retired.settlements != self.entries.get(RETIRED, LedgerEntry()).settlements:
            # What the exchange has merged into RETIRED must not also count in its own row.
            earnings = dict.fromkeys(self.entries, Earnings()) | earnings
        for horizon, (total, subsidy, settlements) in earnings.items():
            known = self.entries.get(horizon)
            if known is None or known.settlements != settlements or known.total != total:
                entry = self.edit(horizon)
                gains[horizon] = Earnings(total - entry.total, subsidy - entry.subsidy, settlements - entry.settlements)
                entry.total, entry.subsidy, entry.settlements = total, subsidy, settlements
        if gains:
            earned = self.totals()
            minute = int(now // BALANCE_EVERY * BALANCE_EVERY)
            self._balances[minute] = account.balance, earned.skill, earned.subsidy
        summary = {"balance": account.balance, "bankruptcy": account.bankruptcy, "rank": account.rank}
        self._database.note("account", summary | {"players": account.players, "time": now})
        return {horizon: gain for horizon, gain in gains.items() if horizon != RETIRED and gain.settlements >= 0}

    def retire(self, listed: Container[str], now: float) -> set[str]:
        """Drop the rows of streams that are long gone, once the exchange has too. Returns all such streams."""
        gone = self._absences.overdue((each.stream for each in self.entries if each != RETIRED), listed, now)
        for horizon in [each for each in self.entries if each.stream in gone] if gone else ():
            entry = self.entries[horizon]
            if not (self._on_account is None or horizon in self._on_account or entry.playing or entry.cancel_owed):
                self.edit(RETIRED).submissions += self.entries.pop(horizon).submissions
                self._changed.add(horizon)
        return gone

    def totals(self) -> Earnings:
        return Earnings(*(sum(map(attrgetter(name), self.entries.values())) for name in Earnings._fields))

    def write(self, connection: sqlite3.Connection) -> None:
        rows = ((key, _columns(self.entries[key]) if key in self.entries else None) for key in self._changed)
        write_rows(connection, "horizons", "stream, delay", rows)
        write_rows(connection, "balances", "time", (((time,), row) for time, row in self._balances.items()))
        if self._balances:
            # Of older balances, the last of each day is kept.
            connection.execute(
                """DELETE FROM balances WHERE time < :old AND time NOT IN
                (SELECT max(time) FROM balances WHERE time < :old GROUP BY time / 86400)""",
                {"old": max(self._balances) - BALANCE_DETAIL_SECONDS},
            )

    def written(self) -> None:
        self._changed.clear()
        self._balances.clear()


_columns = attrgetter(*(field.name for field in fields(LedgerEntry)))


def read_horizons(connection: sqlite3.Connection, active_only: bool = False) -> list[Horizon]:
    """The horizons in the ledger: all, or those where the exchange may hold a submission of ours."""
    query = "SELECT stream, delay FROM horizons WHERE NOT ? OR playing OR cancel_owed"
    return [Horizon(**row) for row in select(connection, "horizons", query, active_only)]


def read_totals(connection: sqlite3.Connection) -> dict[str, Any]:
    query = """SELECT count(DISTINCT iif(submissions > 0 AND delay > 0, stream, NULL)) AS streams,
        count(DISTINCT iif(settlements > 0 AND delay > 0, stream, NULL)) AS streams_paid,
        coalesce(sum(playing), 0) AS horizons, coalesce(sum(submissions), 0) AS submissions,
        coalesce(sum(settlements), 0) AS settlements, total(total - subsidy) AS skill,
        total(subsidy) AS subsidy FROM horizons"""
    return select(connection, "horizons", query)[0]


def rank_horizons(connection: sqlite3.Connection, sign: int, limit: int) -> Rows:
    """The horizons that have won most (`sign` 1) or lost most (-1)."""
    query = """SELECT stream, delay, total - subsidy AS skill, settlements, playing FROM horizons
        WHERE (total - subsidy) * ? > 0 AND delay > 0 ORDER BY abs(skill) DESC LIMIT ?"""
    return select(connection, "horizons", query, sign, limit)


def count_not_playing(connection: sqlite3.Connection) -> Rows:
    """For each of the commonest reasons, how many horizons are not played, with an example."""
    query = """SELECT reason, count(*) AS horizons, min(stream) AS example FROM horizons
        WHERE delay > 0 AND NOT playing GROUP BY 1 ORDER BY 2 DESC LIMIT 20"""
    return select(connection, "horizons", query)


def read_stream(connection: sqlite3.Connection, name: str) -> Rows:
    """A row for each of the stream's horizons."""
    query = """SELECT delay, playing, reason, submissions, settlements, total - subsidy AS skill, subsidy,
        iif(settlements, edge, NULL) AS edge, doubt AS variance FROM horizons WHERE stream = ? AND delay > 0"""
    rows = select(connection, "horizons", query, name)
    for row in rows:
        variance = row.pop("variance")
        row["edge_error"] = math.sqrt(variance) if row["settlements"] and math.isfinite(variance) else None
    return rows


def read_stream_names(connection: sqlite3.Connection, prefix: str) -> list[str]:
    """Up to 1,000 names of streams, first those that begin with the two letters of `prefix`."""
    query = "SELECT DISTINCT stream FROM horizons WHERE delay > 0 ORDER BY substr(stream, 1, 2) != ? LIMIT 1000"
    return [row["stream"] for row in select(connection, "horizons", query, prefix)]
