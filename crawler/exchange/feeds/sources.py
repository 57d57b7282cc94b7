"""Makes the feeds that the configuration describes."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from crawler.exchange.feeds.command import CommandFeed
from crawler.exchange.feeds.csv_tail import CsvFeed
from crawler.exchange.feeds.feed import Feed
from crawler.exchange.feeds.machine import MachineFeed
from crawler.exchange.feeds.settings import FeedSettings


async def open_feeds(settings: Sequence[FeedSettings], stack: AsyncExitStack) -> list[Feed]:
    """Create the configured feeds. Their connections are closed with `stack`."""
    feeds: list[Feed] = []
    if on_the_web := [each for each in settings if each.url or each.prometheus]:
        import aiohttp

        from crawler.exchange.feeds.web import JsonFeed, PrometheusFeed

        # No limit on connections, or hung feeds would hold up the others. Each feed has one at most.
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout())
        await stack.enter_async_context(session)
        feeds += [(JsonFeed if each.url else PrometheusFeed)(each, session) for each in on_the_web]
    feeds += [CsvFeed(each) for each in settings if each.csv]
    feeds += [CommandFeed(each) for each in settings if each.command]
    return feeds + [MachineFeed(each) for each in settings if each.machine]
