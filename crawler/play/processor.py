"""The path from a stream's new point to its submissions, and the one policy for failures on the way."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from crawler.exchange.interface import ExchangeError
from crawler.forecasting.fits import own_fits
from crawler.forecasting.group import Group, GroupForecast
from crawler.play.checkpoints import Checkpoints
from crawler.play.context import Context
from crawler.play.crowd import CrowdEstimator
from crawler.play.discovery import DEAD
from crawler.play.fetching import Fetcher
from crawler.play.groups import Batch, GroupScheduler
from crawler.play.refits import RefitQueue
from crawler.play.stream_queue import StreamQueue
from crawler.play.stream_state import StreamState
from crawler.play.submitter import Submitter
from crawler.runtime.workers import Workers

SHORT_HISTORY = "it has fewer points than streams.min_history"
UNCERTAIN = "its forecast is among the least certain"
MANY_STREAMS, MIN_ALIGNED_PERIOD = 200, 30.0
"""Of so many streams, the slow ones are polled on whole seconds, so that more share each request and each wake-up."""


class StreamProcessor:
    """The runner of streams' turns: fetch, forecast, submit.

    A stream is forecast at once, or in its group's next batch. Either way its forecasts go through `_submit`, and any
    failure through `_fail`, so that it costs no other stream its turn.
    """

    def __init__(
        self,
        context: Context,
        queue: StreamQueue,
        checkpoints: Checkpoints,
        refits: RefitQueue,
        worker_factory: Callable[[], Workers],
        rng: np.random.Generator,
    ) -> None:
        self._context, self._queue, self._refits, self._rng = context, queue, refits, rng
        self._fetcher, self._crowd = Fetcher(context, checkpoints), CrowdEstimator(context)
        self._submitter = Submitter(context, self._crowd)
        self.groups = GroupScheduler(context, worker_factory, self._process_batch)

    async def process(self, stream: StreamState) -> None:
        """Take one turn, and schedule the next."""
        claimed = False
        try:
            new_points, next_poll = await self._fetcher.catch_up(stream)
            claimed = stream.claim_forecast()
            if not claimed or stream.pipeline is None:
                stream.clear_backoff(forecast_made=False)
            elif stream.pipeline.assignment.is_batched:
                self.groups.add(stream, new_points)
            else:
                self._refits.add(own_fits(stream.pipeline))
                forecasts = [GroupForecast(each, each) for each in stream.pipeline.forecast()]
                await self._submit(stream, forecasts, new_points)
        except Exception as error:
            self._fail(stream, error, claimed)
        else:
            if not stream.announced:
                is_aligned = len(self._context.streams) >= MANY_STREAMS and stream.poller.period >= MIN_ALIGNED_PERIOD
                self._queue.schedule(stream, math.ceil(next_poll) if is_aligned else next_poll)

    async def stop(self) -> None:
        await self.groups.stop()
        await self._crowd.stop()

    async def _process_batch(self, group: Group, batch: Batch) -> None:
        pipelines = {stream: group.pipelines[stream.name] for stream in batch}
        try:
            self._refits.add(group.fits(list(pipelines.values())))
            results = await group.forecast(list(pipelines.values()), self._crowd.median)
        except Exception as error:
            for stream in batch:
                self._fail(stream, error)
            return

        async def submit_each(streams: Iterator[StreamState]) -> None:
            for stream in streams:
                if stream.pipeline is not pipelines[stream]:
                    stream.request_forecast()  # its pipeline was replaced meanwhile
                elif stream.name not in results:
                    self._fail(stream, None)
                else:
                    try:
                        await self._submit(stream, results[stream.name], batch[stream])
                    except Exception as error:
                        self._fail(stream, error)
                await asyncio.sleep(0)

        remaining = iter(batch)
        await asyncio.gather(*(submit_each(remaining) for _ in range(self._context.exchange.concurrency)))

    async def _submit(self, stream: StreamState, results: list[GroupForecast], new_points: int) -> None:
        """Submit to each of the game's delays that is worth it, and pass the other forecasts on."""
        assert stream.pipeline is not None
        skip_reason, played = self._skip_reason(stream), len(stream.pipeline.delays)
        if stream.pipeline.history.detector:
            forecasts = [result.forecast for result in results[played:]]
            self._context.watcher.record(stream.listing.facts, stream.pipeline, forecasts)
        for callback in self._context.on_targets if len(results) > played else ():
            callback(stream.pipeline, results[played:])
        # Each retry starts at another horizon, so that one which always fails does not hold back the rest.
        rotated = deque(results[:played])
        rotated.rotate(-stream.failures)
        for result in rotated:
            if self._context.streams.get(stream.name) is stream:
                reason = skip_reason or (UNCERTAIN if result.sits_out else None)
                await self._submitter.submit(stream, result, new_points, reason)
        stream.clear_backoff(forecast_made=True)

    def _skip_reason(self, stream: StreamState) -> str | None:
        """Why none of the stream's horizons is to be played, if that is so."""
        if stream.pipeline and stream.pipeline.series.count < self._context.plan.streams.min_history:
            return SHORT_HISTORY
        return DEAD if stream.is_dead(self._context.clock.now()) else None

    def _fail(self, stream: StreamState, error: Exception | None, claimed: bool = True) -> None:
        """Log a failure, retry after a growing wait, and rebuild a pipeline that keeps failing.

        `error` is None if the group has logged it already. A forecast that was `claimed` is owed again.
        """
        internal = not isinstance(error, ExchangeError)
        if error is not None:
            self._context.events.fault("stream_failed" if internal else "request_failed", stream.name, error)
        if claimed:
            stream.request_forecast()
        wait = stream.back_off(internal)
        if internal and stream.needs_rebuild:
            self._fetcher.reset(stream)  # what it has learned may be the cause
        self._queue.schedule(stream, self._context.clock.now() + wait * self._rng.uniform(0.5, 1))
