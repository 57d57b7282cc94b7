"""Decides which horizons to play: those that pay, as far as the key's credit allows."""

import math

from crawler.exchange.interface import Account
from crawler.game.names import Horizon
from crawler.play import edge
from crawler.play.ledger import LedgerEntry
from crawler.play.settings import BankrollSettings

LOSING = "the evidence says that it loses"
NO_CREDIT = "too little credit"
MIN_HORIZONS, NEGLIGIBLE_CREDIT = 4, 1.0
"""A key that any loss would bankrupt enters a few horizons anyway, since it can earn credit in no other way."""
ENTRY_SHARE = 0.6
RESERVE = 0.1
"""This share of the credit is never staked: horizons that were left go on losing until their delay is over."""
REACTION_SECONDS = 30.0


def stake(budget: float, delay: int, period: float) -> float:
    """The most that a horizon could plausibly lose between turning bad and our cancellation taking effect."""
    arrivals = 1 + (delay + REACTION_SECONDS) / period
    return budget * min(arrivals, arrivals / 4 + 2 * math.sqrt(arrivals))


class Bankroll:
    """The allocator of the key's credit among horizons, each of which reserves a stake."""

    def __init__(self, settings: BankrollSettings) -> None:
        self.settings = settings
        self.headroom = 0.0
        """How far the balance is above bankruptcy and the reserve."""
        self._min_horizons = 0
        self._stakes: dict[Horizon, float] = {}
        self._staked = 0.0

    def reserve(self, horizon: Horizon, entry: LedgerEntry, at_stake: float, own: bool) -> str | None:
        """Reserve the horizon's stake, or return the reason not to play it. The user's `own` streams always play."""
        held = horizon in self._stakes
        self.release(horizon)
        if not own:
            if self.settings.policy == "evidence" and edge.is_losing(entry, self.settings.confidence):
                return LOSING
            affordable = self._staked + at_stake <= (1 if entry.playing else ENTRY_SHARE) * self.headroom
            below_minimum = len(self._stakes) < self._min_horizons and (self.headroom > 0 or entry.total > 0)
            if not (held or affordable or below_minimum):
                return NO_CREDIT
        self._stakes[horizon] = at_stake
        self._staked += at_stake
        return None

    def release(self, horizon: Horizon) -> None:
        self._staked -= self._stakes.pop(horizon, 0.0)

    def overdrawn(self, account: Account, entries: dict[Horizon, LedgerEntry]) -> list[Horizon]:
        """The horizons to give up so that the stakes fit the credit: the least promising first."""
        self.headroom = account.balance - account.bankruptcy - RESERVE * max(-account.bankruptcy, 0)
        self._min_horizons = MIN_HORIZONS if -account.bankruptcy <= NEGLIGIBLE_CREDIT else 0
        self._staked = sum(self._stakes.values())
        excess = self._staked - self.headroom
        if excess <= 0:
            return []
        ranked = sorted(self._stakes, key=lambda horizon: (entries[horizon].edge, -self._stakes[horizon]))
        given_up = []
        for horizon in ranked[: max(len(ranked) - self._min_horizons, 0)]:
            if excess > 0:
                excess -= self._stakes[horizon]
                given_up.append(horizon)
        return given_up
