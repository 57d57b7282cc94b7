"""Turns one horizon's forecast into a submission, or into a reason to stay out."""

from crawler.exchange.interface import Refused
from crawler.forecasting.group import GroupForecast
from crawler.game.names import Horizon
from crawler.game.placement import place
from crawler.play import edge
from crawler.play.bankroll import LOSING, stake
from crawler.play.context import Context
from crawler.play.crowd import CrowdEstimator, PlacedForecast
from crawler.play.stream_state import StreamState
from strategies.compiled import Floats


class Submitter:
    """The last step of a turn: it places a forecast's scenarios, asks the bankroll, and submits or leaves."""

    def __init__(self, context: Context, crowd: CrowdEstimator) -> None:
        self._context, self._crowd = context, crowd

    async def submit(
        self, stream: StreamState, result: GroupForecast, new_points: int, skip_reason: str | None
    ) -> None:
        """Submit unless there is a reason to skip the horizon. `new_points` have come since its last forecast."""
        context, pipeline, forecast = self._context, stream.pipeline, result.forecast
        if pipeline is None:
            return
        horizon, state = Horizon(stream.name, forecast.delay), stream.horizons[forecast.delay]
        entry = context.ledger.edit(horizon)
        if not entry.playing:
            edge.decay(entry, new_points)
        state.prioritize(entry.edge)
        if state.shadows:
            self._crowd.settle_shadows(horizon, state, pipeline.series)
        scenarios = place(forecast, context.terms, state.crowd)
        for callback in context.on_forecast:
            callback(pipeline.series, result, scenarios)
        now = context.clock.now()
        if now < state.refused_until or forecast.delay in stream.withdrawn_delays:
            return
        at_stake = stake(stream.listing.budget, forecast.delay, stream.poller.period)
        if skip_reason := skip_reason or context.bankroll.reserve(horizon, entry, at_stake, stream.listing.own):
            context.positions.leave(horizon, skip_reason)
        else:
            await self._send(stream, horizon, scenarios, entry.playing, now)
        needs_crowd = skip_reason == LOSING or (entry.playing and context.terms.rules == "classic")
        if needs_crowd and now >= state.next_crowd_query:
            placed = PlacedForecast(forecast, scenarios, pipeline.history.last_time, entry.playing)
            self._crowd.query_soon(horizon, state, placed, stream.poller.period)

    async def _send(self, stream: StreamState, horizon: Horizon, scenarios: Floats, playing: bool, now: float) -> None:
        context, state = self._context, stream.horizons[horizon.delay]
        fingerprint = hash(scenarios.tobytes())
        if playing and state.is_current(fingerprint, now):
            return
        state.forget_submission()  # if the reply is lost, we do not know which submission the exchange holds
        try:
            await context.positions.submit(horizon, scenarios, stale_at=now + stream.poller.period)
        except Refused as refusal:
            context.events.fault("submission_refused", str(horizon), str(refusal))
            context.positions.leave(horizon, f"refused: {refusal}")
            state.record_refusal(now)
        else:
            state.record_submission(fingerprint, now)
