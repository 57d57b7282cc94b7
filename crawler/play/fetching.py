"""Brings a stream's pipeline up to date with as small a request as will do."""

import numpy as np

from crawler.exchange.interface import DISORDER_SECONDS, ExchangeError
from crawler.forecasting.pipeline import Pipeline
from crawler.play.checkpoints import Checkpoints
from crawler.play.context import Context
from crawler.play.stream_state import MAX_SKEW, StreamState
from strategies.compiled import Floats

EMPTY_POLL_SECONDS = 10.0
"""The time between polls of a stream that has no points yet."""
MAX_FIRST_REQUEST = 2**14
"""The most points asked for before a reply shows that there are more. They fit in the reply of any host."""


class Fetcher:
    """The first step of a turn: it loads a stream's pipeline if need be, and feeds it the new points."""

    def __init__(self, context: Context, checkpoints: Checkpoints) -> None:
        self._context, self._checkpoints = context, checkpoints

    async def catch_up(self, stream: StreamState) -> tuple[int, float]:
        """Fetch and learn what is new. Returns how many points that was, and when to poll next."""
        context = self._context
        pipeline, late = self._pipeline_for(stream), stream.listing.late_history
        known_until, asked_at = pipeline.history.last_time, context.clock.now()
        expected = stream.poller.points_since(asked_at) + 2.5 if pipeline.series.count else np.inf
        times, values, count = await self._fetch(stream.name, int(min(expected, MAX_FIRST_REQUEST)), known_until)
        if stream.pipeline is not pipeline:  # a reload or a rebuild dropped it during the request
            return 0, asked_at
        if not len(times) or (len(times) < count and times[0] > known_until):
            stream.record_lost_history()
        if _ends_in_the_future(times, known_until, asked_at):
            context.events.fault("points_dropped", stream.name, "its time is far in the future")
            times, values = times[:-1], values[:-1]
        if len(times) and times[-1] < known_until - DISORDER_SECONDS and _is_new(times[-1], values[-1], pipeline):
            context.events.fault("history_rewritten", stream.name, "its newest point is older than before")
            self._checkpoints.forget(stream.name)
            stream.reset()
            return 0, asked_at
        if late and late.is_ready(stream.name) and pipeline not in self._checkpoints.provisional:
            new_points = pipeline.observe(*late.merge(stream.name, times, values))
            # One transaction saves the pipeline and deletes what it has learned from.
            self._checkpoints.keep(pipeline)
            late.discard(stream.name)
        else:
            new_points = pipeline.observe(times, values)
        if new_points:
            return new_points, stream.record_points(new_points, context.clock.now(), first=known_until == -np.inf)
        return 0, stream.poller.record_miss(asked_at) if pipeline.series.count else asked_at + EMPTY_POLL_SECONDS

    def reset(self, stream: StreamState) -> None:
        """Learn the models again from the stream's history, which is kept."""
        old, new = stream.pipeline, self._context.new_pipeline(stream.name, stream.listing)
        stream.reset()
        if old is None:
            return
        try:
            new.restore(old.history.state(), None)
        except Exception as error:  # the next turn starts from what was last saved
            self._context.events.fault("stream_failed", stream.name, error)
        else:
            if old in self._checkpoints.provisional:
                self._checkpoints.provisional.add(new)
            self._checkpoints.keep(new)
            stream.attach_pipeline(new, self._context.clock.now())

    async def _fetch(self, name: str, count: int, known_until: float) -> tuple[Floats, Floats, int]:
        """The points back to a known one, or all that the exchange has, and how many were asked for."""
        exchange = self._context.exchange
        times, values = await exchange.points(name, count)
        # A full reply, less any implausible stamps, may have left older points out.
        while len(times) >= 0.9 * count and times[0] > known_until:
            more = 4 * count if count >= MAX_FIRST_REQUEST else min(8 * count, MAX_FIRST_REQUEST)
            try:
                times, values = await exchange.points(name, more)
            except ExchangeError as error:
                if more <= MAX_FIRST_REQUEST:
                    raise
                self._context.events.fault("history_cut", name, f"only the newest {count:,} points came: {error}")
                break
            count = more
        return times, values, count

    def _pipeline_for(self, stream: StreamState) -> Pipeline:
        """The stream's pipeline, which is loaded if need be.

        A pipeline learns only in order of time. So while history is awaited the stream runs on a provisional copy, and
        the saved one stays before the gap. When the history has come, that one learns it and the points since.
        """
        checkpoints, late = self._checkpoints, stream.listing.late_history
        is_awaited = late is not None and late.is_awaited(stream.name)
        if stream.pipeline:
            if (stream.pipeline in checkpoints.provisional) == is_awaited:
                return stream.pipeline
            checkpoints.keep(stream.pipeline)
        pipeline = self._context.new_pipeline(stream.name, stream.listing)
        if not checkpoints.resume(pipeline):
            pipeline = self._context.new_pipeline(stream.name, stream.listing)
        if is_awaited:
            checkpoints.provisional.add(pipeline)
        stream.attach_pipeline(pipeline, self._context.clock.now())
        return pipeline


def _ends_in_the_future(times: Floats, known_until: float, now: float) -> bool:
    """Whether the last stamp alone is far beyond our clock. If it is right, the next point will show that."""
    if not len(times) or times[-1] <= now + MAX_SKEW:
        return False
    before = max(known_until, times[-2] if len(times) > 1 else -np.inf)
    return bool(-np.inf < before <= now + MAX_SKEW < times[-1] - MAX_SKEW)


def _is_new(time: float, value: float, pipeline: Pipeline) -> bool:
    """Whether a reply that ends in the past shows a point that we never saw, unlike a merely stale one."""
    return bool(np.isfinite(value)) and value not in pipeline.series.values[pipeline.series.times == time]
