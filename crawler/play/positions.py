"""Enters and leaves horizons, and keeps the books on both."""

import itertools

from crawler.exchange.interface import Exchange, ExchangeError, Refused
from crawler.game.names import Horizon
from crawler.play.bankroll import Bankroll
from crawler.play.ledger import Ledger
from crawler.runtime.digest import Digest
from strategies.compiled import Floats

CANCELS_AT_ONCE = 200


class Positions:
    def __init__(self, exchange: Exchange, ledger: Ledger, bankroll: Bankroll, digest: Digest) -> None:
        self._exchange, self._ledger, self._bankroll, self._digest = exchange, ledger, bankroll, digest
        self.cancels_owed = {horizon: None for horizon, record in ledger.records.items() if record.cancel_owed}

    async def submit(self, horizon: Horizon, scenarios: Floats, stale_at: float) -> None:
        """Raises ExchangeError. Since a submission may land although its reply is lost, it counts as playing."""
        record = self._ledger.edit(horizon)
        entering = not record.playing
        record.playing, record.cancel_owed, record.reason = True, False, ""
        self.cancels_owed.pop(horizon, None)
        try:
            await self._exchange.submit(horizon, scenarios, stale_at)
        except Refused:
            record.playing = not entering
            raise
        self._ledger.edit(horizon).submissions += 1
        if entering:
            reason = "it is worth another try" if record.submissions > 1 else "it is new"
            self._digest.add("horizons_entered", str(horizon), reason)

    def leave(self, horizon: Horizon, reason: str) -> None:
        """Stay out of a horizon. A stale submission would keep playing, so one is cancelled if it stands."""
        self._bankroll.release(horizon)
        known = self._ledger.records.get(horizon)
        if known is not None and not known.playing and known.reason == reason:
            return
        record = self._ledger.edit(horizon)
        self._digest.add("horizons_left" if record.playing else "horizons_skipped", str(horizon), reason)
        if record.playing:
            record.cancel_owed = True
            self.cancels_owed[horizon] = None
        record.playing, record.reason = False, reason

    async def send_cancels(self) -> None:
        for horizon in list(itertools.islice(self.cancels_owed, CANCELS_AT_ONCE)):
            if horizon not in self.cancels_owed:
                continue
            try:
                await self._exchange.cancel(horizon)
            except Refused:
                pass  # the stream or the submission is gone already
            except ExchangeError as error:
                self._digest.fault("cancel_failed", str(horizon), error)
                return
            self.cancels_owed.pop(horizon, None)
            self._ledger.edit(horizon).cancel_owed = False
