"""One stream's turn: fetch, forecast, and submit to each horizon that is worth it."""

import numpy as np

from crawler.exchange.interface import ExchangeError, Refused
from crawler.game.forecast import Forecast
from crawler.game.names import Horizon
from crawler.game.placement import place
from crawler.play import edge
from crawler.play.bankroll import stake
from crawler.play.context import Context
from crawler.play.discovery import DEAD
from crawler.play.fetching import Fetcher
from crawler.play.followed import Followed
from crawler.play.refits import Refits

SHORT_HISTORY = "it has fewer points than streams.min_history"
BARRED_SECONDS = 3600.0
RENEW_SECONDS = 900.0
"""An unchanged submission is sent again after this long, in case the exchange has lost it."""


class Server:
    def __init__(self, context: Context, fetcher: Fetcher, refits: Refits, rng: np.random.Generator) -> None:
        self._context, self._fetcher, self._refits, self._rng = context, fetcher, refits, rng

    async def serve(self, stream: Followed) -> float:
        """Returns when the stream is next due. No fault escapes to cost another stream its turn."""
        try:
            fresh, due = await self._fetcher.catch_up(stream)
            if stream.owes_forecast and stream.pipeline is not None and stream.pipeline.series.count:
                await self._play(stream, fresh)
        except Exception as error:
            event = "request_failed" if isinstance(error, ExchangeError) else "stream_failed"
            self._context.digest.fault(event, stream.name, error)
            stream.failures += 1
            patience = min(2.0 ** min(stream.failures, 20) / 2, max(stream.rhythm.period, 1.0), 600.0)
            return self._context.clock.now() + patience * self._rng.uniform(0.5, 1)
        stream.failures = 0
        return np.inf if stream.announced else due

    async def _play(self, stream: Followed, fresh: int) -> None:
        context, pipeline = self._context, stream.pipeline
        assert pipeline is not None
        self._refits.consider(pipeline)
        now = context.clock.now()
        objection = DEAD if stream.is_dead(now) else None
        if pipeline.series.count < context.plan.streams.min_history:
            objection = SHORT_HISTORY
        for forecast in pipeline.forecast():
            if context.followed.get(stream.name) is stream:
                await self._play_horizon(stream, forecast, fresh, objection, now)
        stream.owes_forecast = False

    async def _play_horizon(
        self, stream: Followed, forecast: Forecast, fresh: int, objection: str | None, now: float
    ) -> None:
        context, delay = self._context, forecast.delay
        assert stream.pipeline is not None
        horizon = Horizon(stream.name, delay)
        scenarios = place(forecast, context.terms)
        for watcher in context.watchers:
            watcher(stream.pipeline.series, forecast, scenarios)
        if now < stream.barred_until.get(delay, 0):
            return
        record = context.ledger.edit(horizon)
        if not record.playing:
            edge.age(record, fresh)
        at_stake = stake(stream.listing.budget, delay, stream.rhythm.period)
        if objection := objection or context.bankroll.objection(horizon, record, at_stake, stream.listing.own):
            context.positions.leave(horizon, objection)
            return
        fingerprint = hash(scenarios.tobytes())
        standing, sent_at = stream.fingerprints.pop(delay, (None, now))
        if not (record.playing and fingerprint == standing and now - sent_at < RENEW_SECONDS):
            try:
                await context.positions.submit(horizon, scenarios, stale_at=now + stream.rhythm.period)
            except Refused as refusal:
                context.digest.fault("submission_refused", str(horizon), str(refusal))
                context.positions.leave(horizon, f"refused: {refusal}")
                stream.barred_until[delay] = now + BARRED_SECONDS
                return
            sent_at = now
        stream.fingerprints[delay] = fingerprint, sent_at
