"""Decides what to do with one horizon's forecast, and does it."""

from crawler.exchange.interface import Refused
from crawler.game.forecast import Forecast
from crawler.game.names import Horizon
from crawler.game.placement import place
from crawler.play import edge
from crawler.play.bankroll import LOSING, stake
from crawler.play.context import Context
from crawler.play.crowd import CrowdEstimator
from crawler.play.standing import Bid
from crawler.play.stream_state import StreamState
from strategies.compiled import Floats

REFUSAL_COOLDOWN_SECONDS = 3600.0
RENEW_SECONDS = 900.0
"""An unchanged submission is sent again after this long, in case the exchange has lost it."""


class Submitter:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._scout = CrowdEstimator(context)

    async def bid(self, stream: StreamState, forecast: Forecast, new_points: int, skip_reason: str | None) -> None:
        """`fresh` points have arrived since the last bid. An `objection` is a reason to stay out."""
        context, pipeline = self._context, stream.pipeline
        if pipeline is None:
            return
        horizon, standing = Horizon(stream.name, forecast.delay), stream.horizons[forecast.delay]
        entry = context.ledger.edit(horizon)
        if not entry.playing:
            edge.decay(entry, new_points)
        standing.edge = max(entry.edge, 0.0)
        if standing.shadows:
            self._scout.settle_shadows(horizon, standing, pipeline.series)
        scenarios = place(forecast, context.terms, standing.crowd)
        for watcher in context.on_forecast:
            watcher(pipeline.series, forecast, scenarios)
        now = context.clock.now()
        if now < standing.barred_until:
            return
        at_stake = stake(stream.listing.budget, forecast.delay, stream.poller.period)
        if skip_reason := skip_reason or context.bankroll.skip_reason(horizon, entry, at_stake, stream.listing.own):
            context.positions.leave(horizon, skip_reason)
        else:
            await self._submit(stream, horizon, scenarios, entry.playing, now)
        if now >= standing.next_look and (
            skip_reason == LOSING or (entry.playing and context.terms.rules == "classic")
        ):
            bid = Bid(forecast, scenarios, pipeline.history.last_time, entry.playing)
            self._scout.look_soon(horizon, standing, bid, stream.poller.period)

    async def _submit(
        self, stream: StreamState, horizon: Horizon, scenarios: Floats, playing: bool, now: float
    ) -> None:
        context, standing = self._context, stream.horizons[horizon.delay]
        fingerprint = hash(scenarios.tobytes())
        if playing and fingerprint == standing.fingerprint and now - standing.sent_at < RENEW_SECONDS:
            return
        standing.fingerprint = None  # if the reply is lost, we do not know which submission stands
        try:
            await context.positions.submit(horizon, scenarios, stale_at=now + stream.poller.period)
        except Refused as refusal:
            context.events.fault("submission_refused", str(horizon), str(refusal))
            context.positions.leave(horizon, f"refused: {refusal}")
            standing.barred_until = now + REFUSAL_COOLDOWN_SECONDS
        else:
            standing.fingerprint, standing.sent_at = fingerprint, now
