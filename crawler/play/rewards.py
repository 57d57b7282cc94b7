"""Brings the ledger level with the exchange's account, and acts on what it shows."""

from crawler.exchange.interface import Account, Earnings
from crawler.game.names import Horizon
from crawler.play import edge
from crawler.play.bankroll import NO_CREDIT
from crawler.play.context import Context


class Rewards:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.account: Account | None = None
        self.unreported: dict[Horizon, Earnings] = {}
        """What each horizon has earned since the log last said."""

    async def sync(self) -> None:
        context = self._context
        self.account = await context.exchange.account()
        for horizon, gain in context.ledger.reconcile(self.account, context.clock.now()).items():
            before = self.unreported.get(horizon) or Earnings()
            self.unreported[horizon] = Earnings(before[0] + gain[0], before[1] + gain[1], before[2] + gain[2])
            stream = context.followed.get(horizon.stream)
            if stream is not None and gain.settlements > 0 and stream.listing.budget > 0:
                mean_pay = (gain.total - gain.subsidy) / (gain.settlements * stream.listing.budget)
                overlap = 1 + horizon.delay / stream.rhythm.period
                edge.observe(context.ledger.edit(horizon), mean_pay, gain.settlements, overlap)
        for horizon in context.bankroll.overdrawn(self.account, context.ledger.records):
            stream = context.followed.get(horizon.stream)
            if stream is None or not stream.listing.own:
                context.positions.leave(horizon, NO_CREDIT)
