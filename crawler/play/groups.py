"""Gathers the streams of a group as their points come in, then forecasts and bids for them together."""

import asyncio
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from crawler.exchange.interface import ExchangeError
from crawler.forecasting.group import Group, GroupForecast
from crawler.forecasting.pipeline import Pipeline
from crawler.game.forecast import Forecast
from crawler.game.names import Horizon
from crawler.play.context import Context
from crawler.play.discovery import DEAD
from crawler.play.refits import RefitQueue
from crawler.play.stream_state import StreamState
from crawler.play.submitter import Submitter
from crawler.runtime.jobs import TaskSet
from crawler.runtime.workers import Workers

SHORT_HISTORY = "it has fewer points than streams.min_history"
UNCERTAIN = "its forecast is among the least certain"
GATHER_SECONDS = 0.3
"""How long a polled stream waits for the rest of its group."""
TIDY_SECONDS = 30.0
CROWD_PROBES = np.array([0.002, 0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98, 0.998])


def objection_to(stream: StreamState, context: Context) -> str | None:
    """Why none of the stream's horizons is to be played."""
    if stream.pipeline and stream.pipeline.series.count < context.plan.streams.min_history:
        return SHORT_HISTORY
    return DEAD if stream.is_dead(context.clock.now()) else None


@dataclass
class _Table:
    group: Group
    waiting: dict[StreamState, int] = field(default_factory=dict)
    """With the number of points since the last bid."""
    starts_at: float = math.inf
    busy: bool = False


class GroupScheduler:
    def __init__(
        self, context: Context, bidder: Submitter, refits: RefitQueue, worker_factory: Callable[[], Workers]
    ) -> None:
        self._context, self._bidder, self._refits, self._worker_factory = context, bidder, refits, worker_factory
        self._tables: list[_Table] = []
        self._playing = TaskSet()
        self._tidied_at = -math.inf

    @property
    def groups(self) -> list[Group]:
        return [table.group for table in self._tables]

    def enter(self, stream: StreamState, new_points: int) -> None:
        assert stream.pipeline is not None
        table = self._table_for(stream.pipeline)
        table.group.join(stream.pipeline)
        table.waiting[stream] = table.waiting.get(stream, 0) + new_points
        patience = 0 if stream.announced else GATHER_SECONDS
        table.starts_at = min(table.starts_at, self._context.clock.now() + patience)
        stream.owes_forecast = False

    def next_due(self) -> float:
        due = math.inf
        for table in self._tables:
            due = due if table.busy else min(due, table.starts_at)
        return due

    def start_those_due(self) -> None:
        if not self._tables:
            return
        now = self._context.clock.now()
        if now - self._tidied_at >= TIDY_SECONDS:
            self._tidied_at = now
            self._tidy()
        for table in self._tables:
            if table.waiting and not table.busy and table.starts_at <= now:
                table.busy = True
                self._playing.start(self._play(table))

    async def stop(self) -> None:
        await self._playing.cancel()
        self.close()

    def close(self) -> None:
        for table in self._tables:
            table.group.close()

    def _table_for(self, pipeline: Pipeline) -> _Table:
        assignment, context = pipeline.assignment, self._context
        for table in self._tables:
            if table.group.assignment is assignment or table.group.assignment == assignment:
                return table
        self._tables.append(
            _Table(Group(assignment, context.plan.seed, self._worker_factory, context.clock.now, context.events))
        )
        return self._tables[-1]

    def _tidy(self) -> None:
        """Let go of streams that are no longer followed, and of groups that have none left."""
        for table in list(self._tables):
            for name, pipeline in list(table.group.pipelines.items()):
                stream = self._context.streams.get(name)
                if not table.busy and (stream is None or stream.pipeline is not pipeline):
                    table.group.leave(name)
            if not table.group.pipelines:
                table.group.close()
                self._tables.remove(table)

    async def _play(self, table: _Table) -> None:
        group, waiting = table.group, table.waiting
        table.waiting, table.starts_at = {}, math.inf
        try:
            seated = {
                stream: stream.pipeline
                for stream in waiting
                if stream.pipeline and stream.pipeline is group.pipelines.get(stream.name)
            }
            if not seated:
                return
            self._refits.add(group.fits(list(seated.values())))
            verdicts = await group.forecast(list(seated.values()), self._crowd_median)
            turns = (
                (stream, verdicts[stream.name], waiting[stream])
                for stream, pipeline in seated.items()
                if stream.name in verdicts and stream.pipeline is pipeline
            )
            await asyncio.gather(*(self._bid(turns) for _ in range(self._context.exchange.concurrency)))
        finally:
            table.busy = False

    async def _bid(self, turns: Iterator[tuple[StreamState, list[GroupForecast], int]]) -> None:
        context = self._context
        for stream, verdicts, new_points in turns:
            skip_reason = objection_to(stream, context)
            try:
                for verdict in verdicts:
                    if context.streams.get(stream.name) is stream and stream.pipeline:
                        for reviewer in context.on_group_forecast:
                            reviewer(stream.pipeline.series, verdict)
                        doubt = UNCERTAIN if verdict.sits_out else None
                        await self._bidder.bid(stream, verdict.forecast, new_points, skip_reason or doubt)
            except Exception as error:
                context.events.fault(
                    "request_failed" if isinstance(error, ExchangeError) else "stream_failed", stream.name, error
                )
                stream.owes_forecast = True
            await asyncio.sleep(0)

    async def _crowd_median(self, name: str, forecast: Forecast) -> float:
        probes = np.unique(forecast.quantiles(CROWD_PROBES))
        try:
            crowd = await self._context.exchange.crowd(Horizon(name, forecast.delay), probes)
        except ExchangeError as error:
            self._context.events.fault("request_failed", name, error)
            return np.nan
        return np.nan if crowd is None else float(np.interp(0.5, crowd.shares, probes))
