"""What was submitted and earned on each horizon."""

import math
import sqlite3
from collections.abc import Container
from dataclasses import dataclass, fields
from operator import attrgetter

from crawler.exchange.interface import Account, Earnings
from crawler.game.names import RETIRED, Horizon
from crawler.runtime.database import Database
from crawler.runtime.retention import Absences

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
class Record:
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
    doubt: float = math.inf
    """The variance of that estimate."""
    noise: float = 1.0
    """The variance of the pay at one settlement."""


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.attach(self, SCHEMA)
        self.records = {
            Horizon(stream, delay): Record(bool(playing), bool(cancel_owed), *rest)
            for stream, delay, playing, cancel_owed, *rest in database.connection.execute("SELECT * FROM horizons")
        }
        self._changed: set[Horizon] = set()
        self._balances: dict[int, tuple[float, float, float]] = {}
        self._absences = Absences(database, "ledger_absences")
        self._on_account: Container[Horizon] | None = None

    def edit(self, horizon: Horizon) -> Record:
        """The horizon's record, which will be included in the next save."""
        self._changed.add(horizon)
        if horizon not in self.records:
            self.records[horizon] = Record(reason=RETIRED_REASON if horizon == RETIRED else "")
        return self.records[horizon]

    def reconcile(self, account: Account, now: float) -> dict[Horizon, Earnings]:
        """Take over the exchange's totals, and return what each horizon has earned since the last time."""
        gains = {}
        self._on_account = earnings = account.earnings
        if RETIRED in earnings and earnings[RETIRED].settlements != self.records.get(RETIRED, Record()).settlements:
            # What the exchange has summed up must not also count in its own row.
            earnings = dict.fromkeys(self.records, Earnings()) | earnings
        for horizon, (total, subsidy, settlements) in earnings.items():
            known = self.records.get(horizon)
            if known is None or known.settlements != settlements or known.total != total:
                record = self.edit(horizon)
                gains[horizon] = Earnings(
                    total - record.total, subsidy - record.subsidy, settlements - record.settlements
                )
                record.total, record.subsidy, record.settlements = total, subsidy, settlements
        if gains:
            earned = self.totals()
            moment = int(now // BALANCE_EVERY * BALANCE_EVERY)
            self._balances[moment] = account.balance, earned.total - earned.subsidy, earned.subsidy
        standing = {"balance": account.balance, "bankruptcy": account.bankruptcy, "rank": account.rank}
        self._database.note("account", standing | {"players": account.players, "time": now})
        return {horizon: gain for horizon, gain in gains.items() if horizon != RETIRED and gain.settlements >= 0}

    def retire(self, listed: Container[str], now: float) -> set[str]:
        """Drop the rows of streams that are long gone, once the exchange has too. Returns all such streams."""
        gone = self._absences.overdue((each.stream for each in self.records if each != RETIRED), listed, now)
        for horizon in [each for each in self.records if each.stream in gone] if gone else ():
            record = self.records[horizon]
            if not (self._on_account is None or horizon in self._on_account or record.playing or record.cancel_owed):
                self.edit(RETIRED).submissions += self.records.pop(horizon).submissions
                self._changed.add(horizon)
        return gone

    def totals(self) -> Earnings:
        records = self.records.values()
        return Earnings(
            sum(record.total for record in records),
            sum(record.subsidy for record in records),
            sum(record.settlements for record in records),
        )

    def write(self, connection: sqlite3.Connection) -> None:
        marks = ", ".join("?" * (2 + len(fields(Record))))
        dropped = [horizon for horizon in self._changed if horizon not in self.records]
        connection.executemany("DELETE FROM horizons WHERE stream = ? AND delay = ?", dropped)
        rows = ((*horizon, *_columns(self.records[horizon])) for horizon in self._changed if horizon in self.records)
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


_columns = attrgetter(*(field.name for field in fields(Record)))
