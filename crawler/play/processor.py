"""One stream's turn: fetch, forecast, and submit to each horizon that is worth it."""

from collections import deque

import numpy as np

from crawler.exchange.interface import ExchangeError
from crawler.forecasting.fits import own_fits
from crawler.play.context import Context
from crawler.play.fetching import Fetcher
from crawler.play.groups import GroupScheduler, objection_to
from crawler.play.refits import RefitQueue
from crawler.play.stream_state import StreamState
from crawler.play.submitter import Submitter

BREAKDOWNS_BETWEEN_REBUILDS = 64


class StreamProcessor:
    def __init__(
        self,
        context: Context,
        fetcher: Fetcher,
        bidder: Submitter,
        refits: RefitQueue,
        rounds: GroupScheduler,
        rng: np.random.Generator,
    ) -> None:
        self._context, self._fetcher, self._refits, self._rng = context, fetcher, refits, rng
        self._bidder, self._rounds = bidder, rounds

    async def serve(self, stream: StreamState) -> float:
        """Returns when the stream is next due. No fault escapes to cost another stream its turn."""
        try:
            new_points, due = await self._fetcher.catch_up(stream)
            if stream.owes_forecast and stream.pipeline is not None and stream.pipeline.series.count:
                await self._play(stream, new_points)
                stream.breakdowns = 0
        except Exception as error:
            event = "request_failed" if isinstance(error, ExchangeError) else "stream_failed"
            self._context.events.fault(event, stream.name, error)
            stream.failures += 1
            if event == "stream_failed":
                stream.breakdowns += 1
                if stream.breakdowns % BREAKDOWNS_BETWEEN_REBUILDS == 2:
                    self._fetcher.start_afresh(stream)  # what it has learned may be the cause
            patience = min(2.0 ** min(stream.failures, 20) / 2, max(stream.poller.period, 1.0), 600.0)
            return self._context.clock.now() + patience * self._rng.uniform(0.5, 1)
        stream.failures = 0
        return np.inf if stream.announced else due

    async def _play(self, stream: StreamState, new_points: int) -> None:
        context, pipeline = self._context, stream.pipeline
        assert pipeline is not None
        if pipeline.assignment.is_batched:
            self._rounds.enter(stream, new_points)
            return
        self._refits.add(own_fits(pipeline))
        skip_reason = objection_to(stream, context)
        # Each retry starts at another horizon, so that one which always fails does not hold back the rest.
        forecasts = deque(pipeline.forecast())
        forecasts.rotate(-stream.failures)
        for forecast in forecasts:
            if context.streams.get(stream.name) is stream:
                await self._bidder.bid(stream, forecast, new_points, skip_reason)
        stream.owes_forecast = False
