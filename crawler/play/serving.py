"""One stream's turn: fetch, forecast, and submit to each horizon that is worth it."""

import numpy as np

from crawler.exchange.interface import ExchangeError
from crawler.play.bidding import Bidder
from crawler.play.context import Context
from crawler.play.discovery import DEAD
from crawler.play.fetching import Fetcher
from crawler.play.followed import Followed
from crawler.play.refits import Refits

SHORT_HISTORY = "it has fewer points than streams.min_history"


class Server:
    def __init__(self, context: Context, fetcher: Fetcher, refits: Refits, rng: np.random.Generator) -> None:
        self._context, self._fetcher, self._refits, self._rng = context, fetcher, refits, rng
        self._bidder = Bidder(context)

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
        objection = DEAD if stream.is_dead(context.clock.now()) else None
        if pipeline.series.count < context.plan.streams.min_history:
            objection = SHORT_HISTORY
        for forecast in pipeline.forecast():
            if context.followed.get(stream.name) is stream:
                await self._bidder.bid(stream, forecast, fresh, objection)
        stream.owes_forecast = False
