"""Enters and leaves horizons, and records both in the ledger."""

import asyncio
from collections.abc import Iterator
from itertools import takewhile

from crawler.exchange.interface import Exchange, ExchangeError, Refused
from crawler.game.names import Horizon
from crawler.play.bankroll import Bankroll
from crawler.play.ledger import Ledger
from crawler.runtime.log_aggregator import LogAggregator
from strategies.compiled import Floats

CANCEL_RUN_SECONDS = 20.0
LATE_PAY_SECONDS = 30.0
"""How long after a cancellation takes effect the account may still show new pay."""


class Positions:
    """The sender of submissions and cancellations, which keeps them in order and retries the cancellations."""

    def __init__(self, exchange: Exchange, ledger: Ledger, bankroll: Bankroll, events: LogAggregator) -> None:
        self._exchange, self._ledger, self._bankroll, self._events = exchange, ledger, bankroll, events
        self.cancels_owed = {horizon: None for horizon, entry in ledger.entries.items() if entry.cancel_owed}
        self._submitting: set[Horizon] = set()
        self._cancelling: dict[Horizon, asyncio.Event] = {}
        self._pay_expected_until: dict[Horizon, float] = {}

    async def submit(self, horizon: Horizon, scenarios: Floats, stale_at: float) -> None:
        """Submit, or raise ExchangeError. A submission whose reply was lost may have landed, so counts as playing."""
        entry = self._ledger.edit(horizon)
        entering, owed = not entry.playing, entry.cancel_owed
        entry.playing, entry.cancel_owed, entry.reason = True, False, ""
        self.cancels_owed.pop(horizon, None)
        self._pay_expected_until.pop(horizon, None)
        self._submitting.add(horizon)
        try:
            if cancelled := self._cancelling.get(horizon):
                await cancelled.wait()  # or it might overtake this submission
            await self._exchange.submit(horizon, scenarios, stale_at)
        except Refused:
            entry.playing &= owed or not entering
            raise
        finally:
            self._submitting.discard(horizon)
        self._ledger.edit(horizon).submissions += 1
        if entering:
            reason = "it is worth another try" if entry.submissions > 1 else "it is new"
            self._events.add("horizons_entered", str(horizon), reason)

    def leave(self, horizon: Horizon, reason: str) -> None:
        """Stay out of a horizon. Any submission there is cancelled, since it would keep playing."""
        self._bankroll.release(horizon)
        known = self._ledger.entries.get(horizon)
        if known is not None and not known.playing and known.reason == reason:
            return
        entry = self._ledger.edit(horizon)
        self._events.add("horizons_left" if entry.playing else "horizons_skipped", str(horizon), reason)
        if entry.playing:
            self._owe_cancel(horizon)
        entry.playing, entry.reason = False, reason

    def check_pay_after_leaving(self, horizon: Horizon) -> None:
        """Cancel again if a horizon that we left has paid: a submission got past the cancellation, or a crash."""
        entry = self._ledger.entries[horizon]
        if not entry.playing and entry.reason and _loop_time() > self._pay_expected_until.get(horizon, 0.0):
            self._owe_cancel(horizon)

    async def send_cancels(self) -> None:
        now = _loop_time()
        self._pay_expected_until = {horizon: time for horizon, time in self._pay_expected_until.items() if time > now}
        queue = takewhile(lambda _: _loop_time() < now + CANCEL_RUN_SECONDS, list(self.cancels_owed))
        await asyncio.gather(*(self._cancel_each(queue) for _ in range(self._exchange.concurrency)))

    def _owe_cancel(self, horizon: Horizon) -> None:
        self._ledger.edit(horizon).cancel_owed = True
        self.cancels_owed[horizon] = None

    async def _cancel_each(self, queue: Iterator[Horizon]) -> None:
        for horizon in queue:
            # A submission that is still on its way would land after the cancellation.
            if horizon not in self.cancels_owed or horizon in self._submitting:
                continue
            del self.cancels_owed[horizon]
            self._cancelling[horizon], done = asyncio.Event(), False
            try:
                await self._exchange.cancel(horizon)
                done = True
            except Refused:
                done = True  # the stream or the submission is gone already
            except ExchangeError as error:
                self._events.fault("cancel_failed", str(horizon), error)
                return
            finally:
                self._cancelling.pop(horizon).set()
                self._close_cancel(horizon, done)

    def _close_cancel(self, horizon: Horizon, done: bool) -> None:
        entry = self._ledger.edit(horizon)
        if done and horizon not in self.cancels_owed:
            entry.cancel_owed = False
            self._pay_expected_until[horizon] = _loop_time() + horizon.delay + LATE_PAY_SECONDS
        elif entry.cancel_owed:
            # At the back, so that one horizon which always fails holds up no other.
            self.cancels_owed[horizon] = None


def _loop_time() -> float:
    return asyncio.get_running_loop().time()
