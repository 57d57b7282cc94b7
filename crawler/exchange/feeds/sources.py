"""Makes the feeds that the configuration describes."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from crawler.exchange.feeds.command import MAX_RUNNING, CommandFeed
from crawler.exchange.feeds.csv_tail import CsvFeed
from crawler.exchange.feeds.feed import Feed
from crawler.exchange.feeds.machine import MachineFeed
from crawler.exchange.feeds.settings import FeedSettings
from crawler.game.shards import Shard

if TYPE_CHECKING:
    from crawler.exchange.feeds.web import ConnectionPool


class FeedFactory:
    """The maker of configured feeds, whose connections are closed with `stack`. A reload may change `timezone`."""

    def __init__(
        self, stack: AsyncExitStack, timezone: Callable[[], str | None] = lambda: None, shard: Shard | None = None
    ) -> None:
        self._stack, self._timezone, self._shard = stack, timezone, shard
        self._running = asyncio.Semaphore(MAX_RUNNING)
        self._pool: ConnectionPool | None = None
        self._made: dict[str, Feed] = {}

    def feeds(self, settings: Sequence[FeedSettings]) -> list[Feed]:
        """A feed for each entry of this shard: the same one as last time, if the entry has not changed.

        A group stays together. Every shard has the feeds that discover, and follows a part of their series.
        """
        shard = self._shard
        settings = [each for each in settings if not shard or each.discover or shard.holds(each.group or each.name)]
        before, self._made = self._made, {}
        for each in settings:
            feed = before.get(each.name)
            if feed is None or feed.configuration != each:
                feed = self._make(each, settings)
                feed.configuration = each
            self._made[each.name] = feed
        return list(self._made.values())

    def _make(self, settings: FeedSettings, everything: Sequence[FeedSettings]) -> Feed:
        if settings.csv:
            return CsvFeed(settings, self._timezone)
        if settings.command:
            return CommandFeed(settings, self._running)
        if settings.machine:
            return MachineFeed(settings)
        from crawler.exchange.feeds.prometheus import DiscoveryFeed, PrometheusFeed
        from crawler.exchange.feeds.web import ConnectionPool, JsonFeed

        if self._pool is None:
            on_the_web = sum(bool(each.url or each.prometheus) for each in everything)
            self._pool = ConnectionPool(on_the_web, self._shard.of if self._shard else 1)
            self._stack.push_async_callback(self._pool.session.close)
        kind = JsonFeed if settings.url else DiscoveryFeed if settings.discover else PrometheusFeed
        return kind(settings, self._pool)
