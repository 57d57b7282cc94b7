"""Enters and leaves horizons, and keeps the books on both."""

import asyncio
from collections.abc import Iterator
from itertools import takewhile

from crawler.exchange.interface import Exchange, ExchangeError, Refused
from crawler.game.names import Horizon
from crawler.play.bankroll import Bankroll
from crawler.play.ledger import Ledger
from crawler.runtime.log_aggregator import LogAggregator
from strategies.compiled import Floats

SECONDS_FOR_CANCELS = 20.0
SECONDS_FOR_LAST_PAY = 30.0
"""How long after a cancellation takes effect the account may still bring news of pay."""


class Positions:
    def __init__(self, exchange: Exchange, ledger: Ledger, bankroll: Bankroll, events: LogAggregator) -> None:
        self._exchange, self._ledger, self._bankroll, self._events = exchange, ledger, bankroll, events
        self.cancels_owed = {horizon: None for horizon, record in ledger.records.items() if record.cancel_owed}
        self._submitting: set[Horizon] = set()
        self._cancelling: dict[Horizon, asyncio.Event] = {}
        self._out_by: dict[Horizon, float] = {}

    async def submit(self, horizon: Horizon, scenarios: Floats, stale_at: float) -> None:
        """Raises ExchangeError. Since a submission may land although its reply is lost, it counts as playing."""
        record = self._ledger.edit(horizon)
        entering, owed = not record.playing, record.cancel_owed
        record.playing, record.cancel_owed, record.reason = True, False, ""
        self.cancels_owed.pop(horizon, None)
        self._out_by.pop(horizon, None)
        self._submitting.add(horizon)
        try:
            if cancelled := self._cancelling.get(horizon):
                await cancelled.wait()  # or it might overtake this submission
            await self._exchange.submit(horizon, scenarios, stale_at)
        except Refused:
            record.playing &= owed or not entering
            raise
        finally:
            self._submitting.discard(horizon)
        self._ledger.edit(horizon).submissions += 1
        if entering:
            reason = "it is worth another try" if record.submissions > 1 else "it is new"
            self._events.add("horizons_entered", str(horizon), reason)

    def leave(self, horizon: Horizon, reason: str) -> None:
        """Stay out of a horizon. A stale submission would keep playing, so one is cancelled if it stands."""
        self._bankroll.release(horizon)
        known = self._ledger.records.get(horizon)
        if known is not None and not known.playing and known.reason == reason:
            return
        record = self._ledger.edit(horizon)
        self._events.add("horizons_left" if record.playing else "horizons_skipped", str(horizon), reason)
        if record.playing:
            self._owe_cancel(horizon)
        record.playing, record.reason = False, reason

    def note_pay(self, horizon: Horizon) -> None:
        """Pay on a horizon that we left shows a submission that got past the cancellation, or past a crash."""
        record = self._ledger.records[horizon]
        if not record.playing and record.reason and _loop_time() > self._out_by.get(horizon, 0.0):
            self._owe_cancel(horizon)

    async def send_cancels(self) -> None:
        now = _loop_time()
        self._out_by = {horizon: time for horizon, time in self._out_by.items() if time > now}
        queue = takewhile(lambda _: _loop_time() < now + SECONDS_FOR_CANCELS, list(self.cancels_owed))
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
        record = self._ledger.edit(horizon)
        if done and horizon not in self.cancels_owed:
            record.cancel_owed = False
            self._out_by[horizon] = _loop_time() + horizon.delay + SECONDS_FOR_LAST_PAY
        elif record.cancel_owed:
            # At the back, so that one horizon which always fails holds up no other.
            self.cancels_owed[horizon] = None


def _loop_time() -> float:
    return asyncio.get_running_loop().time()
