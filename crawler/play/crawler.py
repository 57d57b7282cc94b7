"""The crawler: its parts, and the table of jobs that drives them."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from crawler.exchange.interface import Exchange, ExchangeError, Listing
from crawler.forecasting.settings import assignment_for
from crawler.play.bankroll import Bankroll
from crawler.play.checkpoint_schedule import CheckpointSchedule
from crawler.play.checkpoints import Checkpoints
from crawler.play.context import Context, Plan
from crawler.play.discovery import Discovery
from crawler.play.ledger import Ledger
from crawler.play.overload import overload_job
from crawler.play.positions import Positions
from crawler.play.processor import StreamProcessor
from crawler.play.refits import RefitQueue
from crawler.play.regions import region_and_bounds
from crawler.play.rewards import RewardTracker
from crawler.play.snapshot import Progress, Snapshot
from crawler.play.stream_queue import StreamQueue
from crawler.runtime.clock import Clock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job, TaskSet
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import Workers
from crawler.watch.watcher import Watcher

DISPATCH_SECONDS = 0.25
"""Streams that fall due within this time take their turns together, which keeps the CPU's caches warm."""
DISCOVERY_SECONDS = 30.0
DISCOVERY_RETRY_SECONDS = 2.0
REWARD_SECONDS = 10.0


class Crawler:
    """The whole player, given a clock, an exchange and a database. A driver runs its `jobs`."""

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
        """`workers` runs the built-in fits. `worker_factory` makes a plugin's worker; by default of that kind."""
        ledger, bankroll = Ledger(database), Bankroll(plan.bankroll)
        positions = Positions(exchange, ledger, bankroll, events)
        self.watcher = Watcher(plan.watch, clock, database, lambda name: name in self.context.streams)
        self.context: Context = Context(plan, clock, exchange, events, ledger, bankroll, positions, self.watcher)
        self.progress, self.events = Progress(), events
        self.rewards = RewardTracker(self.context)
        self._queue = StreamQueue()
        self._checkpoints = Checkpoints(database, events)
        self._schedule = CheckpointSchedule(self.context, self._checkpoints)
        self.discovery = Discovery(self.context, self._queue, self._checkpoints)
        self._refits = RefitQueue(workers, events)
        factory = worker_factory or type(workers)
        self._processor = StreamProcessor(self.context, self._queue, self._checkpoints, self._refits, factory, rng)
        self.groups = self._processor.groups
        self.on_forecast, self.on_targets = self.context.on_forecast, self.context.on_targets
        self._turn_runners = TaskSet()
        self._connected = False
        self._discover_at = -math.inf

    def jobs(self, interval_scale: float = 1.0) -> list[Job]:
        """The periodic jobs. `interval_scale` stretches the housekeeping intervals, for slow recorded streams."""
        owed = self.context.positions.cancels_owed
        return [
            Job(
                "discover",
                partial(self._discover, DISCOVERY_SECONDS * interval_scale),
                DISCOVERY_RETRY_SECONDS * interval_scale,
                due=lambda: self._discover_at,
            ),
            Job("dispatch", self._dispatch, DISPATCH_SECONDS, due=self._next_due, waits=False),
            Job("rewards", self.sync_rewards, REWARD_SECONDS * interval_scale),
            Job("cancel", self.context.positions.send_cancels, 2.0, due=lambda: -math.inf if owed else math.inf),
            self._refits.job(),
            overload_job(self.context, self._queue, interval_scale, self.progress),
            self.watcher.job(interval_scale),
        ]

    def snapshot(self) -> Snapshot:
        context, account, ignored = self.context, self.rewards.account, self.discovery.ignored
        now, progress = context.clock.now(), replace(self.progress)
        return Snapshot(now, context.delays(), account, ignored, progress, context.streams, context.ledger)

    def checkpoint_job(self) -> Job:
        return self._schedule.job()

    def announce(self, name: str, listing: Listing, at: float) -> None:
        """Give a stream a turn at the given time, and from now on only when announced."""
        if name in self.context.streams or not self.discovery.consider(name, listing):
            stream = self.context.streams[name]
            if not stream.announced:
                stream.stop_polling()
                self._queue.unschedule(stream)
            self._queue.schedule(stream, at)

    def adopt(self, plan: Plan) -> None:
        """Play by a new plan, keeping whatever has been learned that still applies."""
        context, before, watched = self.context, self.context.plan.data, self.context.plan.watch
        context.plan, context.bankroll.settings = plan, plan.bankroll
        self.watcher.adopt(plan.watch)
        for name, stream in context.streams.items():
            if old := stream.pipeline:
                was, now = (region_and_bounds(name, stream.listing.facts, data) for data in (before, plan.data))
                wanted = assignment_for(name, plan.strategies), context.targets_for(name, stream.listing), now
                criteria, detector = self.watcher.criteria(name, stream.listing), old.history.detector
                if (old.assignment, old.targets, was) != wanted or (criteria is None) != (detector is None):
                    self._checkpoints.keep(old)
                    stream.drop_pipeline()
                elif criteria and detector:
                    detector.criteria = criteria
                if criteria and plan.watch != watched:
                    stream.request_forecast()
                    self._queue.schedule(stream, context.clock.now())

    def checkpoint(self, limit: int) -> int:
        """Mark the streams that have gone longest unsaved for the next save. Returns how many."""
        return self._schedule.save_oldest(limit)

    async def sync_rewards(self) -> None:
        if self._connected:
            with self._logging_exchange_errors("rewards"):
                await self.rewards.sync()

    async def stop(self) -> None:
        await self._turn_runners.cancel()
        await self._processor.stop()

    async def _discover(self, every: float) -> None:
        now = self.context.clock.now()
        if now < self._discover_at:
            return
        with self._logging_exchange_errors("discovery"):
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
        self.groups.start_due_batches()
        self.progress.backlog = self._queue.enqueue_due(self.context.clock.now())
        self.progress.heartbeats += not self.progress.backlog
        for _ in range(min(self.progress.backlog, self.context.exchange.concurrency - len(self._turn_runners))):
            self._turn_runners.start(self._run_turns())

    async def _run_turns(self) -> None:
        context, progress = self.context, self.progress
        while turn := self._queue.take():
            (stream, was_due), progress.backlog = turn, progress.backlog - 1
            if context.streams.get(stream.name) is stream:
                progress.turns += 1
                lateness, period = context.clock.now() - was_due, stream.listing.facts.period or stream.poller.period
                progress.late_turns += stream.pipeline is not None and lateness > max(period, 1)
                await self._processor.process(stream)
                self._schedule.review(stream)
            self._queue.finish(stream)
            progress.heartbeats += 1
            # An exchange in this process never makes us wait, and the other jobs must get to run.
            if progress.backlog:
                await asyncio.sleep(0)
        self.groups.start_due_batches()

    @contextlib.contextmanager
    def _logging_exchange_errors(self, subject: str) -> Iterator[None]:
        try:
            yield
        except ExchangeError as error:
            self.context.events.fault("request_failed", subject, error)
