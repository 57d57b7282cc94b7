"""The daemon itself: its parts, and the table of jobs that drives them."""

import asyncio
import contextlib
import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from crawler.exchange.interface import Exchange, ExchangeError, Listing
from crawler.forecasting.settings import assignment_for
from crawler.play.bankroll import Bankroll
from crawler.play.checkpoints import Checkpoints
from crawler.play.context import Context, Plan
from crawler.play.discovery import Discovery
from crawler.play.fetching import Fetcher
from crawler.play.groups import GroupScheduler
from crawler.play.ledger import Ledger
from crawler.play.overload import overload_job
from crawler.play.positions import Positions
from crawler.play.processor import StreamProcessor
from crawler.play.refits import RefitQueue
from crawler.play.rewards import RewardTracker
from crawler.play.stream_queue import StreamQueue
from crawler.play.stream_state import StreamState
from crawler.play.submitter import Submitter
from crawler.runtime.clock import Clock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job, TaskSet
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import Workers

DISPATCH_SECONDS = 0.25
"""Streams that fall due within this time are served together, which spares the processor's caches."""
DISCOVERY_SECONDS = 30.0
DISCOVERY_RETRY_SECONDS = 2.0
REWARD_SECONDS = 10.0
CHECKPOINT_SECONDS = 300.0
STREAMS_SAVED_ON_TIME = 1500
"""Of more streams each is saved less often, which bounds the writing."""
FIRST_CHECKPOINTS_A_SECOND = 50


@dataclass
class Progress:
    """Counts since the start."""

    turns: int = 0
    late_turns: int = 0
    """Turns that began more than one of the stream's periods after they were due."""
    backlog: int = 0
    heartbeats: int = 0
    """Rises whenever the loop serves a stream or finds none waiting."""


class Crawler:
    def __init__(
        self,
        plan: Plan,
        clock: Clock,
        rng: np.random.Generator,
        exchange: Exchange,
        database: Database,
        workers: Workers,
        events: LogAggregator,
        worker_factory: Callable[[], Workers] | None = None,
    ) -> None:
        """`workers` runs the built-in fits. `hire` makes a worker for a plugin; by default, one of the same kind."""
        ledger, bankroll = Ledger(database), Bankroll(plan.bankroll)
        positions = Positions(exchange, ledger, bankroll, events)
        self.context = Context(plan, clock, exchange, events, ledger, bankroll, positions)
        self.progress = Progress()
        self.rewards = RewardTracker(self.context)
        self._queue = StreamQueue()
        self._checkpoints = Checkpoints(database, events)
        self.discovery = Discovery(self.context, self._queue, self._checkpoints)
        self._refits = RefitQueue(workers, events)
        self._fetcher = Fetcher(self.context, self._checkpoints)
        bidder = Submitter(self.context)
        self.groups = GroupScheduler(self.context, bidder, self._refits, worker_factory or type(workers))
        self._server = StreamProcessor(self.context, self._fetcher, bidder, self._refits, self.groups, rng)
        self._lanes = TaskSet()
        self._connected = False
        self._discover_at = -math.inf

    def jobs(self, interval_scale: float = 1.0) -> list[Job]:
        """`pace` stretches the time between chores, for slow recorded streams."""
        owed = self.context.positions.cancels_owed
        return [
            Job(
                "discover",
                partial(self._discover, DISCOVERY_SECONDS * interval_scale),
                DISCOVERY_RETRY_SECONDS * interval_scale,
                due=lambda: self._discover_at,
            ),
            Job("dispatch", self._dispatch, DISPATCH_SECONDS, due=self._next_due),
            Job("rewards", self.sync_rewards, REWARD_SECONDS * interval_scale),
            Job(
                "cancel",
                self.context.positions.send_cancels,
                2.0,
                due=lambda: -math.inf if owed else math.inf,
            ),
            self._refits.job(),
            overload_job(self.context, self._queue, interval_scale),
        ]

    def checkpoint_job(self) -> Job:
        followed = self.context.streams
        rota: list[str] = []

        async def checkpoint() -> None:
            if not rota:
                rota.extend(followed)
            turn = [followed[name] for name in rota[-FIRST_CHECKPOINTS_A_SECOND:] if name in followed]
            del rota[-FIRST_CHECKPOINTS_A_SECOND:]
            stale_before = self.context.clock.now() - CHECKPOINT_SECONDS * max(len(followed) / STREAMS_SAVED_ON_TIME, 1)
            self._keep([stream for stream in turn if stream.is_unsaved and stream.saved_at <= stale_before])

        return Job("checkpoint", checkpoint, 1.0, wall_clock=True)

    def announce(self, name: str, listing: Listing, at: float) -> None:
        """Have a stream served at the given time, and from now on only when announced."""
        if name in self.context.streams or not self.discovery.consider(name, listing):
            stream = self.context.streams[name]
            if not stream.announced:
                stream.announced, stream.due = True, math.inf
            self._queue.schedule(stream, at)

    def adopt(self, plan: Plan) -> None:
        """Play by a new plan, keeping whatever has been learned that still applies."""
        context = self.context
        context.plan, context.bankroll.settings = plan, plan.bankroll
        for name, stream in context.streams.items():
            old = stream.pipeline
            if old and (old.assignment, old.delays) != (
                assignment_for(name, plan.strategies),
                context.delays(),
            ):
                self._checkpoints.keep(old)
                stream.pipeline = None

    def checkpoint(self, most: int) -> int:
        """Mark the streams that have gone longest unsaved for the next save. Returns how many."""
        unsaved = (stream for stream in self.context.streams.values() if stream.is_unsaved)
        return self._keep(heapq.nsmallest(most, unsaved, key=lambda stream: stream.saved_at))

    async def sync_rewards(self) -> None:
        if self._connected:
            with self._tolerating("rewards"):
                await self.rewards.sync()

    async def stop(self) -> None:
        await self._lanes.cancel()
        await self.groups.stop()

    def _keep(self, streams: list[StreamState]) -> int:
        for stream in streams:
            assert stream.pipeline is not None
            self._checkpoints.keep(stream.pipeline)
            stream.saved_at, stream.saved_count = self.context.clock.now(), stream.pipeline.series.count
        return len(streams)

    async def _discover(self, every: float) -> None:
        now = self.context.clock.now()
        if now < self._discover_at:
            return
        with self._tolerating("discovery"):
            terms = await self.context.exchange.terms()
            if terms != self.context.terms:
                self.context.terms = terms
                self.adopt(self.context.plan)
            if not self._connected:
                await self.rewards.sync()
                self._connected = True
            await self.discovery.run()
            self._discover_at = now + every

    def _next_due(self) -> float:
        return min(self._queue.next_due(), self.groups.next_due())

    async def _dispatch(self) -> None:
        self.groups.start_those_due()
        self.progress.backlog = self._queue.enqueue_due(self.context.clock.now())
        self.progress.heartbeats += not self.progress.backlog
        for _ in range(min(self.progress.backlog, self.context.exchange.concurrency - len(self._lanes))):
            self._lanes.start(self._lane())

    async def _lane(self) -> None:
        context, progress = self.context, self.progress
        while turn := self._queue.take():
            stream, was_due = turn
            due = math.inf
            if context.streams.get(stream.name) is stream:
                progress.turns += 1
                lateness = context.clock.now() - was_due
                progress.late_turns += stream.pipeline is not None and lateness > max(stream.poller.period, 1)
                due = await self._server.serve(stream)
            self._queue.finish(stream, due)
            progress.heartbeats += 1
            # An exchange in this process never makes us wait, and the other jobs need their turn.
            await asyncio.sleep(0)
        self.groups.start_those_due()

    @contextlib.contextmanager
    def _tolerating(self, subject: str) -> Iterator[None]:
        try:
            yield
        except ExchangeError as error:
            self.context.events.fault("request_failed", subject, error)
