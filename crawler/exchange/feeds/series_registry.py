"""Which series of each query are followed, and as which streams."""

import math
import sqlite3
import sys
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds import PUBLISHER
from crawler.exchange.feeds.feed import FeedError, Gap, Reading, SeriesValues, Update
from crawler.exchange.feeds.history_store import HistoryStore
from crawler.exchange.feeds.series_names import series_name
from crawler.exchange.feeds.settings import FeedSettings
from crawler.exchange.interface import Labels, StreamFacts
from crawler.game.names import stem_of
from crawler.game.rules import MAX_VALUE
from crawler.game.shards import Shard
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.queries import write_rows
from crawler.runtime.retention import RETENTION_SECONDS

MIN_ABSENT_PERIODS = 3

SCHEMA = """
CREATE TABLE IF NOT EXISTS discovered_series (
    stream TEXT PRIMARY KEY, feed TEXT NOT NULL, labels TEXT NOT NULL, dropped_at REAL, known_until REAL);
"""


class _Dropped(NamedTuple):
    """A series that keeps its name for the retention period."""

    name: str
    dropped_at: float
    known_until: float | None
    """The time up to which its pipeline is sure to have learned it."""


@dataclass
class QuerySeries:
    """The series of one feed."""

    feed: str
    followed: dict[Labels, str] = field(default_factory=dict)
    dropped: dict[Labels, _Dropped] = field(default_factory=dict)
    """In the order of dropping."""
    absent_since: dict[Labels, float] = field(default_factory=dict)
    over_limit: int = 0
    read_at: float = -math.inf


class SeriesRegistry:
    """The stored record of discovered series, which opens and removes their streams."""

    def __init__(
        self, engine: Engine, history: HistoryStore, events: LogAggregator, database: Database, shard: Shard | None
    ) -> None:
        self._engine, self._history, self._events, self._database = engine, history, events, database
        self._shard = shard
        self.queries: dict[str, QuerySeries] = {}
        """By the feed's name without `.json`."""
        self._names: set[str] = set()
        self._changed: dict[str, tuple[object, ...] | None] = {}
        database.attach(self, SCHEMA)
        rows = database.connection.execute("SELECT * FROM discovered_series ORDER BY dropped_at, rowid")
        for name, feed, text, dropped_at, known_until in rows:
            query, labels = self._query(feed), _interned(orjson.loads(text))
            self._names.add(name)
            if dropped_at is None:
                query.followed[labels] = name
            else:
                query.dropped[labels] = _Dropped(name, dropped_at, known_until)
        for query in self.queries.values():
            self._drop(query, [each for each in query.followed if not self._holds(each)], "another shard has it now")

    def configure(self, feeds: Iterable[FeedSettings]) -> None:
        """Follow the series of these feeds only, within their limits."""
        wanted = {stem_of(each.name): each for each in feeds}
        for feed in wanted:
            self._query(feed)
        for feed, query in self.queries.items():
            if (settings := wanted.get(feed)) is None:
                self._drop(query, list(query.followed), "its feed was removed")
            else:
                self._drop(query, list(query.followed)[settings.max_series :], "`max_series` was lowered")
                for labels, name in query.followed.items():
                    self._describe(name, labels, settings)

    def resume(self, settings: FeedSettings) -> None:
        """Go by what has been published of a feed that is about to start, since a reading may have been cut short."""
        query, streams = self._query(stem_of(settings.name)), self._engine.streams
        self._drop(query, [labels for labels, name in query.followed.items() if name not in streams], None)
        query.read_at = max((streams[name].times[-1] for name in query.followed.values()), default=-math.inf)

    def admit(self, settings: FeedSettings, series: SeriesValues, update: Update) -> None:
        """Follow new series and drop absent ones. Give the update its reading, and the gaps before that."""
        query, now, period = self._query(stem_of(settings.name)), series.time, settings.period
        values = {labels: value for labels, value in series.values.items() if abs(value) <= MAX_VALUE}
        if not (values or query.followed or query.dropped):
            problem = "only NaN or infinite values" if series.values else "no series; check its name and labels"
            raise FeedError(f"the query gives {problem}")
        self._drop_absent(query, settings, values, now)
        is_first, earliest = not query.followed, now - 86400 * settings.history_days
        new = self._follow_new(query, settings, list(filter(self._holds, values.keys() - query.followed.keys())))
        names = query.followed
        update.readings = [Reading({names[labels]: value for labels, value in values.items() if labels in names}, now)]
        gaps = [Gap(list(new), max(min(new.values()) + period / 2, earliest), now, not is_first)] if new else []
        if not is_first and (start := max(query.read_at + period / 2, earliest)) <= now - period:
            gaps.append(Gap([name for name in names.values() if name not in new], start, now))
        update.gaps, query.read_at = [gap for gap in gaps if gap.start <= now - period], now

    def sweep(self) -> None:
        """Forget the series that were dropped a retention period ago."""
        long_ago = self._engine.clock.now() - RETENTION_SECONDS
        for query in self.queries.values():
            for labels in [labels for labels, each in query.dropped.items() if each.dropped_at < long_ago]:
                self._names.discard(name := query.dropped.pop(labels).name)
                self._changed[name] = None

    def write(self, connection: sqlite3.Connection) -> None:
        write_rows(connection, "discovered_series", "stream", (((name,), row) for name, row in self._changed.items()))

    def written(self) -> None:
        self._changed.clear()

    def _query(self, feed: str) -> QuerySeries:
        if feed not in self.queries:
            self.queries[feed] = QuerySeries(feed)
        return self.queries[feed]

    def _follow_new(self, query: QuerySeries, settings: FeedSettings, found: Collection[Labels]) -> dict[str, float]:
        """Follow as many as there is room for. Returns their streams, and the time up to which each is known."""
        room, new = settings.max_series - len(query.followed), {}
        for labels in map(_interned, sorted(found)[:room] if room else ()):
            name, _, known_until = query.dropped.pop(labels, (None, None, None))
            if name is None or self._is_anothers(name):
                if name is not None:
                    self._changed[name], known_until = None, None
                name = series_name(query.feed, labels, lambda name: name in self._names or self._is_anothers(name))
            query.followed[labels], new[name] = name, -math.inf if known_until is None else known_until
            self._names.add(name)
            self._changed[name] = query.feed, orjson.dumps(labels).decode(), None, None
            self._describe(name, labels, settings)
            self._events.add("series_added", name, f"the feed {query.feed} gives it")
        over_limit, query.over_limit = query.over_limit, len(found) - len(new)
        if query.over_limit > over_limit:
            reason = f"{query.over_limit:,} series are not followed, since `max_series` is {settings.max_series:,}"
            self._events.fault("series_limited", settings.name, reason)
        return new

    def _drop_absent(self, query: QuerySeries, settings: FeedSettings, values: dict[Labels, float], now: float) -> None:
        # Time in which the query went unanswered shows nothing.
        unseen = max(now - query.read_at - 2 * settings.period, 0.0)
        absent, before = query.followed.keys() - values.keys(), query.absent_since
        query.absent_since = {labels: before[labels] + unseen if labels in before else now for labels in absent}
        topic, checksum = f"query {settings.name}", zlib.crc32(str(settings.query).encode())
        if (earlier := self._database.recall(topic)) != checksum:
            self._database.note(topic, checksum)
            if earlier is not None:
                self._drop(query, sorted(absent), "the changed query does not give it")
        long_ago = now - max(3600 * settings.absent_hours, MIN_ABSENT_PERIODS * settings.period)
        gone = sorted(labels for labels, since in query.absent_since.items() if since <= long_ago)
        self._drop(query, gone, f"no value for {settings.absent_hours:g} hours; see `absent_hours`", is_learned=True)

    def _drop(self, query: QuerySeries, series: list[Labels], reason: str | None, is_learned: bool = False) -> None:
        engine, now = self._engine, self._engine.clock.now()
        for labels in series:
            name, known_until = query.followed.pop(labels), None
            if stream := engine.streams.get(name):
                known_until = stream.times[-1] if is_learned and name not in self._history else None
                engine.remove(stream)
            engine.facts.pop(name, None)
            engine.permanent.discard(name)
            self._history.discard(name)
            query.absent_since.pop(labels, None)
            query.dropped[labels] = _Dropped(name, now, known_until)
            self._changed[name] = query.feed, orjson.dumps(labels).decode(), now, known_until
            if reason:
                self._events.add("series_dropped", name, reason)

    def _describe(self, name: str, labels: Labels, settings: FeedSettings) -> None:
        feed = sys.intern(stem_of(settings.name))
        self._engine.facts[name] = StreamFacts(feed=feed, labels=labels, is_discovered=True, period=settings.period)
        self._engine.permanent.add(name)

    def _holds(self, labels: Labels) -> bool:
        """It goes by the labels, since a name may depend on which other series a shard has."""
        return self._shard is None or self._shard.holds(orjson.dumps(labels).decode())

    def _is_anothers(self, name: str) -> bool:
        return name in self._engine.streams and self._engine.streams[name].owner != PUBLISHER


def _interned(pairs: Iterable[Iterable[str]]) -> Labels:
    """The labels, sharing their text with other series'."""
    return tuple((sys.intern(name), sys.intern(value)) for name, value in pairs)
