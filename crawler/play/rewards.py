"""Brings the ledger up to date with the exchange's account."""

from crawler.exchange.interface import Account, Earnings
from crawler.game.names import Horizon
from crawler.play import edge
from crawler.play.bankroll import NO_CREDIT
from crawler.play.context import Context


class RewardTracker:
    """The reader of the account, which updates the ledger and the edges, and leaves what credit cannot cover."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.account: Account | None = None
        self._unreported: dict[Horizon, Earnings] = {}

    def take_unreported(self) -> dict[Horizon, Earnings]:
        """What each horizon has earned since the last call."""
        gains, self._unreported = self._unreported, {}
        return gains

    async def sync(self) -> None:
        context = self._context
        previous, self.account = self.account, await context.exchange.account()
        if self.account.resets != (previous.resets if previous else 0):
            for each in context.streams.values():
                each.forget_submissions()
        for horizon, gain in context.ledger.reconcile(self.account, context.clock.now()).items():
            self._unreported[horizon] = gain.plus(self._unreported.get(horizon) or Earnings())
            if gain.settlements:
                context.positions.check_pay_after_leaving(horizon)
            stream = context.streams.get(horizon.stream)
            if stream is not None and gain.settlements > 0 and stream.listing.budget > 0:
                mean_pay = gain.skill / (gain.settlements * stream.listing.budget)
                overlap = 1 + horizon.delay / stream.poller.period
                edge.observe(context.ledger.edit(horizon), mean_pay, gain.settlements, overlap)
        for horizon in context.bankroll.overdrawn(self.account, context.ledger.entries):
            stream = context.streams.get(horizon.stream)
            if stream is None or not stream.listing.own:
                context.positions.leave(horizon, NO_CREDIT)
