"""Each horizon's total earnings on a remote host, kept through the host's resets."""

import sqlite3
from collections.abc import Container
from dataclasses import dataclass

from crawler.exchange.interface import Earnings
from crawler.game.names import RETIRED, Horizon
from crawler.runtime.database import Database
from crawler.runtime.queries import write_rows
from crawler.runtime.retention import AbsenceTracker

SCHEMA = """
CREATE TABLE IF NOT EXISTS remote_tallies (
    stream TEXT, delay INTEGER, total REAL NOT NULL, subsidy REAL NOT NULL, settlements INTEGER NOT NULL,
    carried_total REAL NOT NULL, carried_subsidy REAL NOT NULL, carried_settlements INTEGER NOT NULL,
    players INTEGER NOT NULL, arrivals INTEGER NOT NULL, PRIMARY KEY (stream, delay)) WITHOUT ROWID;
"""

NO_EARNINGS = Earnings()


@dataclass(slots=True)
class HorizonTotals:
    """One horizon's earnings before and since the host's last reset."""

    current: Earnings = NO_EARNINGS
    """Since the host last started from zero."""
    carried: Earnings = NO_EARNINGS
    """From before that."""
    players: int = 0
    """At the last settlement that was seen in detail."""
    arrivals: int = 0
    """How many of the stream's arrivals are accounted for."""


class EarningsTotals:
    """The stored totals of all horizons. They are saved with the ledger, so the two agree after a crash."""

    def __init__(self, database: Database) -> None:
        database.attach(self, SCHEMA)
        self.rows = {
            Horizon(*row[:2]): HorizonTotals(Earnings(*row[2:5]), Earnings(*row[5:8]), *row[8:])
            for row in database.connection.execute("SELECT * FROM remote_tallies")
        }
        self._sums = {horizon: row.carried.plus(row.current) for horizon, row in self.rows.items()}
        self._stale_sums: set[Horizon] = set()
        self._unsaved: set[Horizon] = set()
        self._absences = AbsenceTracker(database, "tally_absences")

    def edit(self, horizon: Horizon) -> HorizonTotals:
        self._stale_sums.add(horizon)
        self._unsaved.add(horizon)
        if horizon not in self.rows:
            self.rows[horizon] = HorizonTotals()
        return self.rows[horizon]

    def carry_over(self) -> None:
        """Move the current earnings to the carried ones, because the host has started from zero."""
        for row in map(self.edit, self.rows):
            row.carried, row.current = row.carried.plus(row.current), NO_EARNINGS

    def retire(self, listed: Container[str], now: float) -> None:
        """Merge the rows of long-gone streams into the RETIRED horizon, unless the host still shows them."""
        gone = self._absences.overdue((each.stream for each in self.rows if each != RETIRED), listed, now)
        for horizon in [each for each in self.rows if each.stream in gone] if gone else ():
            if self.rows[horizon].current == NO_EARNINGS:
                retired = self.edit(RETIRED)
                retired.carried = retired.carried.plus(self.rows.pop(horizon).carried)
                self._sums.pop(horizon, None)
                self._stale_sums.discard(horizon)
                self._unsaved.add(horizon)

    def sums(self) -> dict[Horizon, Earnings]:
        # In order, so that a seed replays a run.
        for horizon in sorted(self._stale_sums):
            self._sums[horizon] = self.rows[horizon].carried.plus(self.rows[horizon].current)
        self._stale_sums.clear()
        return dict(self._sums)

    def write(self, connection: sqlite3.Connection) -> None:
        rows = ((horizon, self.rows.get(horizon)) for horizon in self._unsaved)
        pairs = ((key, (*row.current, *row.carried, row.players, row.arrivals) if row else None) for key, row in rows)
        write_rows(connection, "remote_tallies", "stream, delay", pairs)

    def written(self) -> None:
        self._unsaved.clear()
