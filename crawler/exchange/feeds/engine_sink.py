"""What feeds need on the embedded exchange, beyond sending their values: facts, discovered series and history."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds import PUBLISHER
from crawler.exchange.feeds.feed import Feed, RangeFeed, Reading, Update
from crawler.exchange.feeds.history_loader import HistoryLoader
from crawler.exchange.feeds.history_store import HistoryStore
from crawler.exchange.feeds.series_registry import SeriesRegistry
from crawler.exchange.interface import ExchangeError
from crawler.game.rules import MAX_VALUE
from crawler.game.shards import Shard
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from strategies.calendars import Calendar
from strategies.series import MAX_RECENT_POINTS

SWEEP_SECONDS = 600.0


class EngineSink:
    """The embedded exchange as a publisher uses it. Publishing never waits, so all of an update is saved together."""

    def __init__(self, engine: Engine, events: LogAggregator, database: Database, shard: Shard | None) -> None:
        self._engine, self._events = engine, events
        self.history = HistoryStore(engine, database)
        self.loader = HistoryLoader(engine, self.history, events)
        self.series = SeriesRegistry(engine, self.history, events, database, shard)
        self._sweep_at = engine.clock.now() + SWEEP_SECONDS

    def configure(self, positions: Mapping[Feed, Any], before: Collection[Feed]) -> None:
        """Carry the streams of these feeds, in place of those `before`. A removed feed's stream lapses in time."""
        engine = self._engine
        for name in (name for feed in before if feed not in positions for name in feed.names):
            engine.permanent.discard(name)
            engine.ungrouped.discard(name)
            engine.facts.pop(name, None)
        queries = {feed: each for feed in positions if (each := feed.configuration) and each.discover}
        self.series.configure(queries.values())
        for feed, position in positions.items():
            if feed in before:
                continue
            if feed in queries:
                self.series.resume(queries[feed])
            engine.permanent.update(feed.names)
            engine.ungrouped.update(feed.names if feed.configuration and not feed.group else ())
            self.describe(feed, position)
            for download in [] if isinstance(feed, RangeFeed) else list(self.history.unfinished.get(feed.label, ())):
                self.history.finish(download)  # its name has gone to a source without a past

    def describe(self, feed: Feed, position: Any) -> None:
        self._engine.facts.update(dict.fromkeys(feed.names, feed.all_facts(position)))

    def newest(self, feed: Feed) -> float:
        """The time of the newest point of the feed's first stream, or minus infinity."""
        stream = self._engine.streams.get(feed.names[0]) if feed.names else None
        return stream.times[-1] if stream and stream.times else -math.inf

    def next_gap(self, feed: Feed) -> float:
        """The seconds from the stream's newest point to its next by its calendar, which may span a night or more."""
        if not ((stream := self._engine.streams.get(feed.label)) and stream.times):
            return 0.0
        times = stream.newest_points(MAX_RECENT_POINTS)[0]
        return float(Calendar.learn(times).times_after(times[-1], 1) - times[-1])

    async def complete(self, feed: Feed, update: Update) -> None:
        """Name the update's series, and fill its gap if that is small."""
        if update.series and feed.configuration:
            self.series.admit(feed.configuration, update.series, update)
        if isinstance(feed, RangeFeed):
            await self.loader.fill_small_gap(feed, update)

    def backfill(self, update: Update) -> bool:
        """Add the update's past. Returns whether any point was added."""
        engine, has_added = self._engine, False
        for name, (times, values) in update.past.items():
            if (usable := abs(values) <= MAX_VALUE).any():
                try:
                    engine.backfill(engine.open_stream(name, PUBLISHER), times[usable], values[usable])
                    has_added = True
                except ExchangeError as error:
                    self._events.fault("publishing_failed", name, error)
        return has_added

    def send(self, readings: list[Reading]) -> None:
        streams = [self._engine.open_stream(name, PUBLISHER) for reading in readings for name in reading.values]
        values = [value for reading in readings for value in reading.values.values()]
        self._engine.publish_together(streams, values, [reading.time for reading in readings for _ in reading.values])

    def tend(self) -> None:
        """Offer history that has come, and now and then let go of what is old."""
        self.history.offer_next()
        if (now := self._engine.clock.now()) >= self._sweep_at:
            self._sweep_at = now + SWEEP_SECONDS
            self.history.sweep()
            self.series.sweep()
