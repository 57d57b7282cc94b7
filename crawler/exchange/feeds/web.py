"""Feeds that are fetched over HTTP."""

from typing import Any

import aiohttp
import numpy as np

from crawler.exchange.feeds.feed import MAX_READING_BYTES, Backfill, ConfiguredFeed, FeedError, parsed
from crawler.exchange.feeds.settings import FeedSettings
from crawler.exchange.remote.retrying import sanitized
from crawler.exchange.remote.transport import describe, read_at_most

BACKFILL_POINTS = 1000


class WebFeed(ConfiguredFeed):
    """The base of the feeds that are fetched over HTTP."""

    def __init__(self, settings: FeedSettings, session: aiohttp.ClientSession) -> None:
        super().__init__(settings)
        self._session = session

    async def fetch(self, url: str, tolerated: tuple[int, ...] = (), **query: Any) -> bytes:
        headers = self.settings.headers
        try:
            # A redirect would pass a secret header on.
            async with self._session.get(url, params=query, headers=headers, allow_redirects=not headers) as reply:
                if reply.status != 200 and reply.status not in tolerated:
                    raise FeedError(f"HTTP {reply.status}")
                return await read_at_most(reply, MAX_READING_BYTES)
        except aiohttp.ClientError as error:
            raise FeedError(describe(error)) from None


class JsonFeed(WebFeed):
    """A feed of one number in the JSON at a URL."""

    async def read(self) -> dict[str, float]:
        return self.reading_from_json(await self.fetch(str(self.settings.url)))


class PrometheusFeed(WebFeed):
    """A feed of the result of a PromQL query, backfilled by a range query."""

    async def read(self) -> dict[str, float]:
        data = await self._query("query")
        return self.reading((data["result"] if data["resultType"] == "scalar" else _only_series(data)["value"])[1])

    async def backfill(self, now: float) -> Backfill:
        start, end = now - BACKFILL_POINTS * self.every, now - self.every
        data = await self._query("query_range", start=start, end=end, step=self.every)
        points = np.array(_only_series(data)["values"], float)
        return {self.label: (points[:, 0], points[:, 1])}

    async def _query(self, route: str, **span: float) -> Any:
        url = f"{self.settings.prometheus}/api/v1/{route}"
        reply = parsed(await self.fetch(url, (400, 422), query=self.settings.query, **span))
        if reply.get("status") != "success":
            raise FeedError(f"Prometheus says: {sanitized(reply.get('error'))}")
        return reply["data"]


def _only_series(data: Any) -> Any:
    if len(data["result"]) != 1:
        raise FeedError(f"the query gives {len(data['result'])} series, not one; choose by label, or use sum()")
    return data["result"][0]
