"""Makes the feeds that the configuration describes."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack

from crawler.exchange.feeds.command import MAX_RUNNING, CommandFeed
from crawler.exchange.feeds.csv_tail import CsvFeed
from crawler.exchange.feeds.feed import Feed
from crawler.exchange.feeds.machine import MachineFeed
from crawler.exchange.feeds.settings import FeedSettings


async def open_feeds(
    settings: Sequence[FeedSettings], stack: AsyncExitStack, timezone: Callable[[], str | None] = lambda: None
) -> list[Feed]:
    """Create the configured feeds. Their connections are closed with `stack`. A reload may change `timezone`."""
    feeds: list[Feed] = []
    if on_the_web := [each for each in settings if each.url or each.prometheus]:
        from crawler.exchange.feeds.prometheus import PrometheusFeed
        from crawler.exchange.feeds.web import ConnectionPool, JsonFeed

        pool = ConnectionPool(len(on_the_web))
        await stack.enter_async_context(pool.session)
        feeds += [(JsonFeed if each.url else PrometheusFeed)(each, pool) for each in on_the_web]
    running = asyncio.Semaphore(MAX_RUNNING)
    feeds += [CsvFeed(each, timezone) for each in settings if each.csv]
    feeds += [CommandFeed(each, running) for each in settings if each.command]
    return feeds + [MachineFeed(each) for each in settings if each.machine]
