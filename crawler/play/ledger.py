"""What was submitted and earned on each horizon."""

import math
import sqlite3
from collections.abc import Container
from dataclasses import dataclass, fields
from operator import attrgetter

from crawler.exchange.interface import Account, Earnings
from crawler.game.names import RETIRED, Horizon
from crawler.runtime.database import Database
from crawler.runtime.retention import AbsenceTracker

BALANCE_EVERY = 60.0
BALANCE_DETAIL_SECONDS = 7 * 86400
RETIRED_REASON = "the sum of the streams that are long gone"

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
        """The horizon's record, which will be included in the next save."""
        self._changed.add(horizon)
        if horizon not in self.entries:
            self.entries[horizon] = LedgerEntry(reason=RETIRED_REASON if horizon == RETIRED else "")
        return self.entries[horizon]

    def reconcile(self, account: Account, now: float) -> dict[Horizon, Earnings]:
        """Take over the exchange's totals, and return what each horizon has earned since the last time."""
        gains = {}
        self._on_account = earnings = account.earnings
        if (
            RETIRED in earnings
            and earnings[RETIRED].settlements != self.entries.get(RETIRED, LedgerEntry()).settlements
        ):
            # What the exchange has summed up must not also count in its own row.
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
            self._balances[minute] = account.balance, earned.total - earned.subsidy, earned.subsidy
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
        entries = self.entries.values()
        return Earnings(
            sum(entry.total for entry in entries),
            sum(entry.subsidy for entry in entries),
            sum(entry.settlements for entry in entries),
        )

    def write(self, connection: sqlite3.Connection) -> None:
        marks = ", ".join("?" * (2 + len(fields(LedgerEntry))))
        dropped = [horizon for horizon in self._changed if horizon not in self.entries]
        connection.executemany("DELETE FROM horizons WHERE stream = ? AND delay = ?", dropped)
        rows = ((*horizon, *_columns(self.entries[horizon])) for horizon in self._changed if horizon in self.entries)
        connection.executemany(f"REPLACE INTO horizons VALUES ({marks})", rows)
        for time, row in self._balances.items():
            connection.execute("REPLACE INTO balances VALUES (?, ?, ?, ?)", [time, *row])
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
