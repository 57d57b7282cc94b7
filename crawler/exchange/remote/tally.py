"""Totals for each horizon that go on from where they were, whatever the host forgets."""

import sqlite3
from dataclasses import dataclass

from crawler.exchange.interface import Earnings
from crawler.game.names import Horizon
from crawler.runtime.database import Database

SCHEMA = """
CREATE TABLE IF NOT EXISTS remote_tallies (
    stream TEXT, delay INTEGER, total REAL NOT NULL, subsidy REAL NOT NULL, settlements INTEGER NOT NULL,
    carried_total REAL NOT NULL, carried_subsidy REAL NOT NULL, carried_settlements INTEGER NOT NULL,
    players INTEGER NOT NULL, arrivals INTEGER NOT NULL, PRIMARY KEY (stream, delay)) WITHOUT ROWID;
"""

NOTHING = Earnings()


def plus(first: Earnings, second: Earnings) -> Earnings:
    return Earnings(first[0] + second[0], first[1] + second[1], first[2] + second[2])


@dataclass(slots=True)
class Row:
    shown: Earnings = NOTHING
    """Since the host last started from zero."""
    carried: Earnings = NOTHING
    """From before that."""
    players: int = 0
    """At the last settlement that was seen in detail."""
    arrivals: int = 0
    """How many of the stream's arrivals are accounted for."""


class Tally:
    """It is saved in one transaction with the ledger, so the two agree after a crash."""

    def __init__(self, database: Database) -> None:
        database.attach(self, SCHEMA)
        self.rows = {
            Horizon(*row[:2]): Row(Earnings(*row[2:5]), Earnings(*row[5:8]), *row[8:])
            for row in database.connection.execute("SELECT * FROM remote_tallies")
        }
        self._totals = {horizon: plus(row.carried, row.shown) for horizon, row in self.rows.items()}
        self._untotalled: set[Horizon] = set()
        self._unsaved: set[Horizon] = set()

    def edit(self, horizon: Horizon) -> Row:
        self._untotalled.add(horizon)
        self._unsaved.add(horizon)
        if horizon not in self.rows:
            self.rows[horizon] = Row()
        return self.rows[horizon]

    def carry_over(self) -> None:
        """The host has started from zero."""
        for row in map(self.edit, self.rows):
            row.carried, row.shown = plus(row.carried, row.shown), NOTHING

    def totals(self) -> dict[Horizon, Earnings]:
        # In order, so that a seed replays a run.
        for horizon in sorted(self._untotalled):
            self._totals[horizon] = plus(self.rows[horizon].carried, self.rows[horizon].shown)
        self._untotalled.clear()
        return dict(self._totals)

    def write(self, connection: sqlite3.Connection) -> None:
        rows = ((horizon, self.rows[horizon]) for horizon in self._unsaved)
        connection.executemany(
            "REPLACE INTO remote_tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((*horizon, *row.shown, *row.carried, row.players, row.arrivals) for horizon, row in rows),
        )

    def written(self) -> None:
        self._unsaved.clear()
