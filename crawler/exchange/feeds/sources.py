"""Makes the feeds that the configuration describes."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from crawler.exchange.feeds.command import Command
from crawler.exchange.feeds.feed import Feed
from crawler.exchange.feeds.growing import GrowingCsv
from crawler.exchange.feeds.machine import MachineMetric
from crawler.exchange.feeds.settings import FeedSettings


async def open_feeds(described: Sequence[FeedSettings], stack: AsyncExitStack) -> list[Feed]:
    """What they hold open is closed with the stack."""
    feeds: list[Feed] = []
    if on_the_web := [each for each in described if each.url or each.prometheus]:
        import aiohttp

        from crawler.exchange.feeds.web import JsonUrl, Prometheus

        # No limit on connections, or hung feeds would hold up the others. Each feed has one at most.
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout())
        await stack.enter_async_context(session)
        feeds += [(JsonUrl if each.url else Prometheus)(each, session) for each in on_the_web]
    feeds += [GrowingCsv(each) for each in described if each.csv]
    feeds += [Command(each) for each in described if each.command]
    return feeds + [MachineMetric(each) for each in described if each.machine]
