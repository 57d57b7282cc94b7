"""Works out each horizon's earnings on a host that shows only sums, and its last 20 transactions.

The sums in /performance are the truth about the pay. Where the new transactions add up to a horizon's
change, they give its settlements and subsidy exactly; otherwise the arrivals that were seen stand in.
The balance less the sums is constant until the sums are reset, which is how a reset is noticed, and how
the pay that it wiped out unread is recovered.
"""

import math
from collections import defaultdict
from typing import NamedTuple

from crawler.exchange.interface import Earnings
from crawler.exchange.remote.arrival_counter import ArrivalCounter
from crawler.exchange.remote.messages import Transaction
from crawler.exchange.remote.totals import NO_EARNINGS, EarningsTotals, HorizonTotals
from crawler.game.names import Horizon
from crawler.game.rules import Terms, subsidy
from crawler.runtime.database import Database

MIN_PLAYERS = 2


class AccountReading(NamedTuple):
    """One reading of a key's sums, transactions and balance."""

    performance: dict[Horizon, float]
    transactions: list[Transaction]
    balance: float
    consistent: bool
    """Whether nothing was settled while it was being read."""
    arrivals: dict[str, int]
    """Each stream's count of arrivals just before the reading."""


class EarningsReconciler:
    """The updater of the earnings totals from readings of a host that is not native."""

    def __init__(self, database: Database, totals: EarningsTotals, counter: ArrivalCounter) -> None:
        self._database, self._totals, self._counter = database, totals, counter
        kept = database.recall("reckoning") or {}
        self._offset: float | None = kept.get("offset")
        self._serial = tuple(kept.get("serial", (0, 0)))
        self._players: int = kept.get("players", MIN_PLAYERS)
        self._subsidised: bool = kept.get("subsidised", True)

    def players(self, horizon: Horizon) -> int:
        """The number of players at the horizon's last known settlement, or else at any horizon's."""
        row = self._totals.rows.get(horizon)
        return (row and row.players) or self._players

    def update(self, reading: AccountReading, terms: Terms, budgets: dict[str, float], now: float) -> bool:
        """Bring the totals up to date. Returns whether the sums had been reset."""
        details = self._new_details(reading.transactions, terms)
        offset = reading.balance - math.fsum(reading.performance.values())
        wiped = self._wiped_pay(reading, offset)
        unread = {} if wiped is None else self._allocate(wiped, reading, details, now)
        if wiped is not None:
            self._totals.carry_over()
        for horizon in reading.performance | details | unread:
            current = self._totals.rows.get(horizon, HorizonTotals()).current
            total, lost = reading.performance.get(horizon, current.total), unread.get(horizon, 0.0)
            if total == current.total and not lost and horizon not in details:
                continue
            row, detail = self._totals.edit(horizon), details.get(horizon, NO_EARNINGS)
            count, due = detail.settlements, self._arrivals_due(horizon, now)
            if not _agree(detail.total, total - current.total + lost):
                count = max(count, due, int(reading.consistent))
            each = budgets.get(horizon.stream, 1.0) * subsidy(terms.rules, self.players(horizon)) * self._subsidised
            given = detail.subsidy + each * (count - detail.settlements)
            row.current = Earnings(total, current.subsidy + given, current.settlements + count)
            row.carried = row.carried.plus(Earnings(lost))
            if arrivals := self._counter.streams.get(horizon.stream):
                row.arrivals = min(max(row.arrivals, arrivals.counted) + count, arrivals.likely_count(now) + 1)
        self._counter.mark_counted(reading.arrivals)
        if reading.consistent or wiped is not None or self._offset is None:
            self._offset = offset
        kept = {"offset": self._offset, "serial": self._serial, "players": self._players}
        self._database.note("reckoning", kept | {"subsidised": self._subsidised})
        return wiped is not None

    def _new_details(self, transactions: list[Transaction], terms: Terms) -> dict[Horizon, Earnings]:
        """Each horizon's earnings in the transactions that have not been seen before."""
        details: dict[Horizon, Earnings] = defaultdict(Earnings)
        for serial, horizon, amount, scenarios, budget in transactions:
            if serial > self._serial:
                self._serial, self._subsidised = serial, budget > 0
                self._players = min(max(round(scenarios / terms.scenarios), MIN_PLAYERS), 10**6)
                self._totals.edit(horizon).players = self._players
                given = budget * subsidy(terms.rules, self._players)
                details[horizon] = details[horizon].plus(Earnings(amount, given, 1))
        return dict(details)

    def _arrivals_due(self, horizon: Horizon, now: float) -> int:
        arrivals = self._counter.streams.get(horizon.stream)
        if arrivals is None:
            return 0
        counted = max(self._totals.rows.get(horizon, HorizonTotals()).arrivals, arrivals.counted)
        return max(arrivals.likely_count(now) - counted, 0)

    def _wiped_pay(self, reading: AccountReading, offset: float) -> float | None:
        """What was earned between the last reading and a reset, or None if there was no reset."""
        if self._offset is None:
            return None
        now = reading.performance
        before = {horizon: row.current.total for horizon, row in self._totals.rows.items() if row.current.total}
        jump = offset - self._offset
        wiped = jump - math.fsum(before.values())
        if before.keys() <= now.keys():
            # Every sum is still there. A transfer moves the balance too, but leaves the sums near their past.
            by_balance = abs(wiped) < abs(jump) / 2
            moved = sum(abs(total - before.get(horizon, 0.0)) for horizon, total in now.items())
            by_sums = sum(map(abs, now.values())) < moved
            conclusive = (by_balance or by_sums) if reading.consistent else (by_balance and by_sums)
            if _agree(offset, self._offset) or not before or not conclusive:
                return None
        # A host that has lost its whole state has lost the balance too.
        return 0.0 if _agree(offset, 0.0) or _agree(wiped, 0.0) else wiped

    def _allocate(
        self, wiped: float, reading: AccountReading, details: dict[Horizon, Earnings], now: float
    ) -> dict[Horizon, float]:
        """Divide wiped pay among the horizons: by the transactions if they are all there, or else by arrivals."""
        unread = {horizon: paid.total - reading.performance.get(horizon, 0.0) for horizon, paid in details.items()}
        if reading.performance.keys() <= details.keys() and _agree(math.fsum(unread.values()), wiped):
            return unread
        paid_before = [horizon for horizon, row in self._totals.rows.items() if row.current.total]
        weights = {horizon: self._arrivals_due(horizon, now) for horizon in paid_before}
        if not any(weights.values()):
            weights = dict.fromkeys(paid_before, 1)
        whole = sum(weights.values())
        return {horizon: wiped * weight / whole for horizon, weight in weights.items()}


def _agree(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-6)
