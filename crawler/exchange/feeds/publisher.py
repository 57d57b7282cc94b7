"""Reads live feeds on time and publishes their values."""

import asyncio
import contextlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds import PUBLISHER
from crawler.exchange.feeds.feed import Cursor, Feed, FeedError, Reading, Update
from crawler.exchange.interface import ExchangeError
from crawler.game.rules import MAX_VALUE
from crawler.runtime.clock import Clock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job, TaskSet
from crawler.runtime.log_aggregator import LogAggregator
from strategies.calendars import Calendar
from strategies.series import MAX_RECENT_POINTS

MAX_WAIT_FOR_GROUP = 5.0
FIRST_READINGS_TIMEOUT_SECONDS = 1.5
RETRY_SECONDS, MIN_PERIOD_FOR_RETRY = 60.0, 600.0
"""A slow feed that fails is read again soon, or one failure would cost it a whole period."""


class RemoteSink(Protocol):
    """An exchange elsewhere, which stamps values as they come and takes no history."""

    async def publish(self, reading: dict[str, float]) -> None:
        """Publish the values together."""


@dataclass
class FeedStatus:
    """How one feed is doing. Times are on the publisher's clock."""

    name: str
    period: float | None
    """The seconds within which a new value is expected, if that is known."""
    started_at: float
    last_success: float | None = None
    """When a value of it was last published, in this run."""
    error: str | None = None
    """Why its latest reading failed, if it did."""


class Publisher:
    """The scheduler of feeds' readings, which publishes them on the embedded exchange or on another.

    A feed that fails or hangs costs only its own streams: its group waits a moment, then is published without it.
    """

    def __init__(
        self, sink: Engine | RemoteSink, clock: Clock, feeds: Sequence[Feed], events: LogAggregator, database: Database
    ) -> None:
        self._sink, self._clock, self._events, self._database = sink, clock, events, database
        self.statuses = {feed.label: FeedStatus(feed.label, feed.period, clock.now()) for feed in feeds}
        self._positions = {feed: database.recall(f"feed {feed.label}") for feed in feeds}
        self._tasks = TaskSet()
        self._busy: set[Feed] = set()
        self._overdue: set[Feed] = set()
        groups: dict[object, list[Feed]] = {}
        for feed in feeds:
            groups.setdefault(feed.group or feed, []).append(feed)
        self._due = dict.fromkeys(map(tuple, groups.values()), clock.now())
        self._retry_at: dict[Feed, float] = {}
        if isinstance(sink, Engine):
            sink.permanent.update(name for feed in feeds for name in feed.names)
            sink.facts.update((feed.label, feed.facts(self._positions[feed])) for feed in feeds)

    def job(self) -> Job:
        def due() -> float:
            return min(itertools.chain(self._due.values(), self._retry_at.values()), default=math.inf)

        return Job("feeds", self._start_readings, 0.1, due=due)

    async def start(self) -> None:
        """Take the first readings, so that the streams are there when the crawler first looks."""
        await self._start_readings()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(FIRST_READINGS_TIMEOUT_SECONDS):
                while self._tasks:
                    await asyncio.sleep(0.01)

    async def stop(self) -> None:
        await self._tasks.cancel()

    async def _start_readings(self) -> None:
        now = self._clock.now()
        for group, due in self._due.items():
            if due <= now:
                every = group[0].every
                self._due[group] = due + every * (1 + (now - due) // every)
                self._start(group)
        for feed in [feed for feed, due in self._retry_at.items() if due <= now]:
            self._start([feed])

    def _start(self, feeds: Sequence[Feed]) -> None:
        for feed in feeds:
            self._retry_at.pop(feed, None)
        if idle := [feed for feed in feeds if feed not in self._busy]:
            self._busy.update(idle)
            self._tasks.start(self._read_group(idle))

    async def _read_group(self, feeds: list[Feed]) -> None:
        ready: dict[Feed, Update] = {}
        all_read, group_published = asyncio.Event(), False

        async def read(feed: Feed) -> None:
            try:
                update = await self._collect(feed)
                if group_published:
                    await self._publish({feed: update})
                    return
                ready[feed] = update
                if len(ready) == len(feeds):
                    all_read.set()
            finally:
                if feed not in ready:
                    self._busy.discard(feed)

        for feed in feeds:
            self._tasks.start(read(feed))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(all_read.wait(), min(feeds[0].every / 2, MAX_WAIT_FOR_GROUP))
        group_published = True
        try:
            await self._publish(ready)
        finally:
            self._busy -= ready.keys()

    async def _collect(self, feed: Feed) -> Update:
        """The feed's update, or an empty one, with a logged fault, if it fails."""
        status, newest = self.statuses[feed.label], None
        if isinstance(self._sink, Engine):
            stream = self._sink.streams.get(feed.names[0])
            newest = stream.times[-1] if stream and stream.times else -math.inf
        try:
            update = await feed.collect(Cursor(self._clock.now, newest, self._positions[feed]))
        except Exception as error:
            # Another library's message may quote a reply or a header.
            status.error = str(error) if isinstance(error, FeedError) else f"unexpected {type(error).__name__}"
            self._events.fault("feed_failed", feed.label, status.error)
            if feed.every >= MIN_PERIOD_FOR_RETRY:
                self._retry_at[feed] = self._clock.now() + RETRY_SECONDS
            return Update()
        status.error = None
        if update.readings or update.past or status.period is None:
            status.period = feed.period
            self._overdue.discard(feed)
        elif newest is not None and feed not in self._overdue and self._clock.now() - newest > status.period:
            self._overdue.add(feed)
            status.period = max(status.period, self._next_gap(feed))
        for event, reason in update.warnings:
            self._events.fault(event, feed.label, reason)
        return update

    def _next_gap(self, feed: Feed) -> float:
        """The seconds from the stream's newest point to its next by its calendar, which may span a night or more."""
        if not (isinstance(self._sink, Engine) and (stream := self._sink.streams.get(feed.label)) and stream.times):
            return 0.0
        times = stream.newest_points(MAX_RECENT_POINTS)[0]
        return float(Calendar.learn(times).times_after(times[-1], 1) - times[-1])

    async def _publish(self, updates: dict[Feed, Update]) -> None:
        """On the embedded exchange this never waits, so a feed's points and its position are saved together."""
        for feed, update in updates.items():
            if update.position not in (None, self._positions[feed]):
                self._positions[feed] = update.position
                self._database.note(f"feed {feed.label}", update.position)
                if isinstance(self._sink, Engine):
                    self._sink.facts[feed.label] = feed.facts(update.position)
            if update.past and isinstance(self._sink, Engine):
                self._backfill(self._sink, feed, update)
        for row in itertools.zip_longest(*(update.readings for update in updates.values())):
            readings = {feed: reading for feed, reading in zip(updates, row, strict=True) if reading}
            try:
                await self._send(list(readings.values()))
            except ExchangeError as error:
                self._events.fault("publishing_failed", ", ".join(feed.label for feed in readings), error)
            else:
                for feed in readings:
                    self.statuses[feed.label].last_success = self._clock.now()

    def _backfill(self, engine: Engine, feed: Feed, update: Update) -> None:
        for name, (times, values) in update.past.items():
            if (usable := abs(values) <= MAX_VALUE).any():
                try:
                    engine.backfill(engine.open_stream(name, PUBLISHER), times[usable], values[usable])
                except ExchangeError as error:
                    self._events.fault("publishing_failed", name, error)
                else:
                    self.statuses[feed.label].last_success = self._clock.now()

    async def _send(self, readings: list[Reading]) -> None:
        values = {name: value for reading in readings for name, value in reading.values.items()}
        if isinstance(self._sink, Engine):
            streams = [self._sink.open_stream(name, PUBLISHER) for name in values]
            times = [reading.time for reading in readings for _ in reading.values]
            self._sink.publish_together(streams, list(values.values()), times)
        else:
            await self._sink.publish(values)
