"""What was submitted and earned on each horizon."""

import math
import sqlite3
from dataclasses import dataclass, fields
from operator import attrgetter

from crawler.exchange.interface import Account, Earnings
from crawler.game.names import Horizon
from crawler.runtime.database import Database

BALANCE_EVERY = 60.0
BALANCE_DETAIL_SECONDS = 7 * 86400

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

    def edit(self, horizon: Horizon) -> Record:
        """The horizon's record, which will be included in the next save."""
        self._changed.add(horizon)
        if horizon not in self.records:
            self.records[horizon] = Record()
        return self.records[horizon]

    def reconcile(self, account: Account, now: float) -> dict[Horizon, Earnings]:
        """Take over the exchange's totals, and return what each horizon has earned since the last time."""
        gains = {}
        for horizon, (total, subsidy, settlements) in account.earnings.items():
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
        return gains

    def totals(self) -> Earnings:
        records = self.records.values()
        return Earnings(
            sum(record.total for record in records),
            sum(record.subsidy for record in records),
            sum(record.settlements for record in records),
        )

    def write(self, connection: sqlite3.Connection) -> None:
        marks = ", ".join("?" * (2 + len(fields(Record))))
        rows = ((*horizon, *_columns(self.records[horizon])) for horizon in self._changed)
        connection.executemany(f"REPLACE INTO horizons VALUES ({marks})", rows)
        for time, row in self._balances.items():
            connection.execute("REPLACE INTO balances VALUES (?, ?, ?, ?)", [time, *row])
        if self._balances:
            # Of older balances, the last of each day is kept.
            connection.execute(
                """DELETE FROM balances WHERE time BETWEEN :old - 86400 AND :old AND time NOT IN
                (SELECT max(time) FROM balances WHERE time BETWEEN :old - 86400 AND :old GROUP BY time / 86400)""",
                {"old": max(self._balances) - BALANCE_DETAIL_SECONDS},
            )

    def written(self) -> None:
        self._changed.clear()
        self._balances.clear()


_columns = attrgetter(*(field.name for field in fields(Record)))
