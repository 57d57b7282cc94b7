"""Decides what to do with one horizon's forecast, and does it."""

from crawler.exchange.interface import Refused
from crawler.game.forecast import Forecast
from crawler.game.names import Horizon
from crawler.game.placement import place
from crawler.play import edge
from crawler.play.bankroll import LOSING, stake
from crawler.play.context import Context
from crawler.play.followed import Followed
from crawler.play.scout import Scout
from crawler.play.standing import Bid
from strategies.compiled import Floats

BARRED_SECONDS = 3600.0
RENEW_SECONDS = 900.0
"""An unchanged submission is sent again after this long, in case the exchange has lost it."""


class Bidder:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._scout = Scout(context)

    async def bid(self, stream: Followed, forecast: Forecast, fresh: int, objection: str | None) -> None:
        """`fresh` points have arrived since the last bid. An `objection` is a reason to stay out."""
        context, pipeline = self._context, stream.pipeline
        if pipeline is None:
            return
        horizon, standing = Horizon(stream.name, forecast.delay), stream.standings[forecast.delay]
        record = context.ledger.edit(horizon)
        if not record.playing:
            edge.age(record, fresh)
        standing.edge = max(record.edge, 0.0)
        if standing.shadows:
            self._scout.settle_shadows(horizon, standing, pipeline.series)
        scenarios = place(forecast, context.terms, standing.crowd)
        for watcher in context.watchers:
            watcher(pipeline.series, forecast, scenarios)
        now = context.clock.now()
        if now < standing.barred_until:
            return
        at_stake = stake(stream.listing.budget, forecast.delay, stream.rhythm.period)
        if objection := objection or context.bankroll.objection(horizon, record, at_stake, stream.listing.own):
            context.positions.leave(horizon, objection)
        else:
            await self._submit(stream, horizon, scenarios, record.playing, now)
        if now >= standing.next_look and (objection == LOSING or (record.playing and context.terms.rules == "classic")):
            bid = Bid(forecast, scenarios, pipeline.history.last_time, record.playing)
            self._scout.look_soon(horizon, standing, bid, stream.rhythm.period)

    async def _submit(self, stream: Followed, horizon: Horizon, scenarios: Floats, playing: bool, now: float) -> None:
        context, standing = self._context, stream.standings[horizon.delay]
        fingerprint = hash(scenarios.tobytes())
        if playing and fingerprint == standing.fingerprint and now - standing.sent_at < RENEW_SECONDS:
            return
        standing.fingerprint = None  # if the reply is lost, we do not know which submission stands
        try:
            await context.positions.submit(horizon, scenarios, stale_at=now + stream.rhythm.period)
        except Refused as refusal:
            context.events.fault("submission_refused", str(horizon), str(refusal))
            context.positions.leave(horizon, f"refused: {refusal}")
            standing.barred_until = now + BARRED_SECONDS
        else:
            standing.fingerprint, standing.sent_at = fingerprint, now
