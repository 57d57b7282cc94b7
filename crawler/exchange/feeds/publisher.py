"""Reads live feeds on time and publishes their values."""

import asyncio
import contextlib
import itertools
import math
from collections.abc import Awaitable, Sequence
from typing import Protocol, TypeVar

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds import PUBLISHER
from crawler.exchange.feeds.feed import Feed, FeedError
from crawler.exchange.interface import ExchangeError
from crawler.game.rules import MAX_VALUE
from crawler.runtime.clock import Clock
from crawler.runtime.jobs import Job, TaskSet
from crawler.runtime.log_aggregator import LogAggregator
from strategies.compiled import Floats

Result = TypeVar("Result")

MAX_WAIT_FOR_GROUP = 5.0
FIRST_READINGS_TIMEOUT_SECONDS = 1.5


class Sink(Protocol):
    """A destination for feeds' values."""

    accepts_backfill: bool

    def backfill(self, name: str, times: Floats, values: Floats) -> None:
        """Start a stream with this history, unless it exists."""

    async def publish(self, reading: dict[str, float]) -> None:
        """Publish the values together."""


class EngineSink:
    """A sink that publishes on the embedded exchange."""

    accepts_backfill = True

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def backfill(self, name: str, times: Floats, values: Floats) -> None:
        usable = abs(values) <= MAX_VALUE
        if name not in self._engine.streams and usable.any():
            self._engine.backfill(self._engine.open_stream(name, PUBLISHER), times[usable], values[usable])

    async def publish(self, reading: dict[str, float]) -> None:
        streams = [self._engine.open_stream(name, PUBLISHER) for name in reading]
        self._engine.publish_together(streams, list(reading.values()))


class Publisher:
    """The scheduler of feeds' readings.

    A feed that fails or hangs costs only its own streams: its group waits a moment, then is published without it.
    """

    def __init__(self, sink: Sink, clock: Clock, feeds: Sequence[Feed], events: LogAggregator) -> None:
        self._sink, self._clock, self._events = sink, clock, events
        self._tasks = TaskSet()
        self._busy: set[Feed] = set()
        self._unread = set(feeds)
        groups: dict[object, list[Feed]] = {}
        for feed in feeds:
            groups.setdefault(feed.group or feed, []).append(feed)
        self._due = dict.fromkeys(map(tuple, groups.values()), clock.now())

    def job(self) -> Job:
        return Job("feeds", self._start_readings, 0.1, due=lambda: min(self._due.values(), default=math.inf))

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
                if idle := [feed for feed in group if feed not in self._busy]:
                    self._busy.update(idle)
                    self._tasks.start(self._read_group(idle))

    async def _read_group(self, feeds: list[Feed]) -> None:
        ready: dict[Feed, list[dict[str, float]]] = {}
        all_read, group_published = asyncio.Event(), False

        async def read(feed: Feed) -> None:
            try:
                readings = await self._read(feed)
                if group_published:
                    await self._publish({feed: readings})
                    return
                ready[feed] = readings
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

    async def _read(self, feed: Feed) -> list[dict[str, float]]:
        if feed in self._unread and self._sink.accepts_backfill:
            self._unread.remove(feed)
            past = await self._guarded(feed, feed.backfill(self._clock.now()))
            for name, (times, values) in (past or {}).items():
                self._sink.backfill(name, times, values)
        readings: list[dict[str, float]] = []
        while not readings or feed.has_more():
            readings.append(await self._guarded(feed, feed.read()) or {})
        return readings

    async def _publish(self, ready: dict[Feed, list[dict[str, float]]]) -> None:
        for parts in itertools.zip_longest(*ready.values()):
            if reading := {name: value for part in parts if part for name, value in part.items()}:
                try:
                    await self._sink.publish(reading)
                except ExchangeError as error:
                    self._events.fault("publishing_failed", ", ".join(reading), error)

    async def _guarded(self, feed: Feed, work: Awaitable[Result]) -> Result | None:
        """The result of `work`, or None, with a logged fault, if it fails or overruns the feed's timeout."""
        try:
            async with asyncio.timeout(feed.timeout):
                return await work
        except TimeoutError:
            self._events.fault("feed_failed", feed.label, f"no reading within {feed.timeout:g} s")
        except Exception as error:
            self._events.fault("feed_failed", feed.label, str(error) if isinstance(error, FeedError) else error)
        return None
