"""Reads live feeds on time and publishes their values."""

import asyncio
import contextlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds.engine_sink import EngineSink
from crawler.exchange.feeds.feed import Cursor, Feed, FeedError, Gap, RangeFeed, Reading, Update
from crawler.exchange.interface import ExchangeError
from crawler.game.names import stem_of
from crawler.game.shards import Shard
from crawler.runtime.clock import Clock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job, TaskSet
from crawler.runtime.log_aggregator import LogAggregator

MAX_WAIT_FOR_GROUP = 5.0
FIRST_READINGS_TIMEOUT_SECONDS = 1.5
RETRY_SECONDS, MIN_PERIOD_FOR_RETRY = 60.0, 600.0
"""A slow feed that fails is read again soon, or one failure would cost it a whole period."""


class RemoteSink(Protocol):
    """An exchange elsewhere, which stamps values as they come and takes no history."""

    async def publish(self, reading: dict[str, float]) -> None:
        """Publish the values together."""


class SeriesCounts(NamedTuple):
    """The series of a feed that discovers them."""

    followed: int
    over_limit: int
    limit: int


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
    series: SeriesCounts | None = None


class Publisher:
    """The scheduler of feeds' readings, which publishes them on the embedded exchange or on another.

    A feed that fails or hangs costs only its own streams: its group waits a moment, then is published without it.
    """

    def __init__(
        self,
        sink: Engine | RemoteSink,
        clock: Clock,
        feeds: Sequence[Feed],
        events: LogAggregator,
        database: Database,
        shard: Shard | None = None,
    ) -> None:
        self._clock, self._events, self._database = clock, events, database
        self._sink = EngineSink(sink, events, database, shard) if isinstance(sink, Engine) else sink
        self._local = self._sink if isinstance(self._sink, EngineSink) else None
        self.statuses: dict[str, FeedStatus] = {}
        self._positions: dict[Feed, Any] = {}
        self._due: dict[tuple[Feed, ...], float] = {}
        self._retry_at: dict[Feed, float] = {}
        self._tasks = TaskSet()
        self._busy: set[Feed] = set()
        self._overdue: set[Feed] = set()
        self._reading: dict[Feed, asyncio.Task[Any] | None] = {}
        self._loading: dict[Feed, asyncio.Task[Any] | None] = {}
        self.configure(feeds)

    def configure(self, feeds: Sequence[Feed]) -> None:
        """Publish these feeds from now on. Those that were there before carry on undisturbed."""
        before, now = self._positions, self._clock.now()
        self._positions = {
            feed: before[feed] if feed in before else self._database.recall(_topic(feed)) for feed in feeds
        }
        for feed in before.keys() - self._positions.keys():
            del self.statuses[feed.label]
            self._retry_at.pop(feed, None)
            self._overdue.discard(feed)
            for task in filter(None, (self._reading.get(feed), self._loading.get(feed))):
                task.cancel()
        due_before = {feed: due for group, due in self._due.items() for feed in group}
        groups: dict[object, list[Feed]] = {}
        for feed in feeds:
            groups.setdefault(feed.group or feed, []).append(feed)
            self.statuses.setdefault(feed.label, FeedStatus(feed.label, feed.period, now))
        self._due = {tuple(group): max(due_before.get(feed, now) for feed in group) for group in groups.values()}
        if self._local:
            self._local.configure(self._positions, before)
            for feed in feeds:
                self._count_series(feed)

    def job(self) -> Job:
        def due() -> float:
            if self._local and self._local.history.has_offers:
                return -math.inf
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
        if self._local:
            self._local.tend()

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
            self._reading[feed] = asyncio.current_task()
            try:
                update = await self._collect(feed) if feed in self._positions else Update()
                if group_published:
                    await self._publish({feed: update})
                    return
                ready[feed] = update
                if len(ready) == len(feeds):
                    all_read.set()
            finally:
                del self._reading[feed]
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
        status, newest = self.statuses[feed.label], self._local.newest(feed) if self._local else None
        try:
            update = await feed.collect(Cursor(self._clock.now, newest, self._positions[feed]))
            if self._local:
                await self._local.complete(feed, update)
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
        elif self._local and feed not in self._overdue and self._clock.now() - self._local.newest(feed) > status.period:
            self._overdue.add(feed)
            status.period = max(status.period, self._local.next_gap(feed))
        for event, reason in (*update.warnings, *feed.take_warnings()):
            self._events.fault(event, feed.label, reason)
        return update

    async def _publish(self, updates: dict[Feed, Update]) -> None:
        """On the embedded exchange this never waits, so a feed's points, gaps and position are saved together."""
        updates = {feed: update for feed, update in updates.items() if feed in self._positions}
        statuses = {feed: self.statuses[feed.label] for feed in updates}
        for feed, update in updates.items():
            if update.position not in (None, self._positions[feed]):
                self._positions[feed] = update.position
                self._database.note(_topic(feed), update.position)
                if self._local:
                    self._local.describe(feed, update.position)
            if self._local and self._local.backfill(update):
                statuses[feed].last_success = self._clock.now()
        for row in itertools.zip_longest(*(update.readings for update in updates.values())):
            readings = {feed: reading for feed, reading in zip(updates, row, strict=True) if reading}
            try:
                await self._send(list(readings.values()))
            except ExchangeError as error:
                self._events.fault("publishing_failed", ", ".join(feed.label for feed in readings), error)
            else:
                for feed in readings:
                    statuses[feed].last_success = self._clock.now()
                    self._count_series(feed)
                    if self._local and isinstance(feed, RangeFeed):
                        self._fill_gaps(self._local, feed, updates[feed].gaps)

    async def _send(self, readings: list[Reading]) -> None:
        if isinstance(self._sink, EngineSink):
            self._sink.send(readings)
        else:
            await self._sink.publish({name: value for reading in readings for name, value in reading.values.items()})

    def _fill_gaps(self, sink: EngineSink, feed: RangeFeed, gaps: list[Gap]) -> None:
        """Loading starts only after a reading, so that a server which is down is not asked for more."""

        async def load_history() -> None:
            self._loading[feed] = asyncio.current_task()
            try:
                if feed in self._positions:
                    await sink.loader.run(feed)
            finally:
                del self._loading[feed]

        for gap in gaps:
            sink.history.add(feed.label, feed.every, gap)
        if sink.history.unfinished.get(feed.label) and feed not in self._loading:
            self._loading[feed] = None
            self._tasks.start(load_history())

    def _count_series(self, feed: Feed) -> None:
        if self._local and feed.configuration and feed.configuration.discover:
            query = self._local.series.queries[stem_of(feed.label)]
            counts = SeriesCounts(len(query.followed), query.over_limit, feed.configuration.max_series)
            self.statuses[feed.label].series = counts

    @property
    def streams_awaiting_history(self) -> int:
        return self._local.history.awaited if self._local else 0


def _topic(feed: Feed) -> str:
    return f"{feed.position_topic} {feed.label}"
