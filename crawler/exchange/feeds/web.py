"""Feeds that are fetched over HTTP."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator
from http.client import responses
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from crawler.exchange.addresses import is_loopback
from crawler.exchange.feeds.feed import MAX_READING_BYTES, ConfiguredFeed, FeedError, FeedOverrun
from crawler.exchange.feeds.headers import with_token
from crawler.exchange.feeds.settings import FeedSettings
from crawler.exchange.feeds.tokens import read_token
from crawler.exchange.interface import ExchangeError
from crawler.exchange.remote.transport import describe, read_at_most

MAX_CONNECTIONS, MAX_CONNECTIONS_PER_HOST = 256, 32
MAX_HEADER_BYTES = 2**16
MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
PAUSE_FACTOR, MAX_PAUSE_SECONDS = 2.0, 60.0


class Pacer:
    """Lets heavy requests reach a server one at a time, each followed by a pause in proportion to its duration."""

    def __init__(self, shards: int) -> None:
        """Each of several shards pauses that many times as long, so that together they weigh little more than one."""
        self._lock, self._free_at, self._factor = asyncio.Lock(), 0.0, PAUSE_FACTOR * shards

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        now = asyncio.get_running_loop().time
        async with self._lock:
            await asyncio.sleep(max(self._free_at - now(), 0))
            began = now()
            try:
                yield
            finally:
                self._free_at = now() + min(self._factor * (now() - began), MAX_PAUSE_SECONDS)


class ConnectionPool:
    """The connections that web feeds share. A host that hangs can hold only a part of them."""

    def __init__(self, feeds: int, shards: int = 1) -> None:
        self.shards = shards
        """How many processes ask the same queries."""
        # The library's own limit would count a wait towards the timeout, and leaves idle connections uncounted.
        connector = aiohttp.TCPConnector(limit=0, force_close=feeds > MAX_CONNECTIONS)
        self.session = aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(),
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        self._all = asyncio.Semaphore(MAX_CONNECTIONS)
        self._by_host: dict[object, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(MAX_CONNECTIONS_PER_HOST)
        )
        self._pacers: dict[object, Pacer] = defaultdict(lambda: Pacer(shards))

    def pacer(self, url: URL) -> Pacer:
        return self._pacers[url.host, url.port]

    def slots(self, url: URL) -> list[asyncio.Semaphore]:
        return [self._by_host[url.host, url.port], self._all]


def proxy_for(url: URL) -> str | None:
    """The proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY name for an address. Loopback has none."""
    if is_loopback(url.host) or not (proxy := getproxies().get(url.scheme)) or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class WebFeed(ConfiguredFeed):
    """The base of the feeds that are fetched over HTTP."""

    def __init__(self, settings: FeedSettings, pool: ConnectionPool) -> None:
        super().__init__(settings)
        self._session, self._token = pool.session, ""
        self.slots = pool.slots(URL(str(settings.url or settings.prometheus)))

    async def fetch(self, address: str, max_bytes: int = MAX_READING_BYTES, /, **query: Any) -> tuple[int, bytes]:
        """The status and the body of the reply."""
        headers = self.settings.headers
        if self.settings.token:
            self._token = read_token(self.settings.token)
            address, headers = with_token(address, headers, self._token)
        url = URL(address).update_query(query)
        try:
            # Redirects are followed here, since each address may need another proxy.
            for _ in range(MAX_REDIRECTS):
                async with self._session.get(
                    url, headers=headers, proxy=proxy_for(url), allow_redirects=False
                ) as reply:
                    # A redirect would pass a secret header on.
                    if reply.status not in _REDIRECTS or headers or "Location" not in reply.headers:
                        return reply.status, await read_at_most(reply, max_bytes)
                    url = url.join(URL(reply.headers["Location"]))
        except aiohttp.ClientHttpProxyError as error:
            raise FeedError(f"the proxy answered {describe_status(error.status)}") from None
        except aiohttp.ClientProxyConnectionError as error:
            raise FeedError(f"the proxy cannot be reached: {describe(error)}") from None
        except aiohttp.ClientError as error:
            raise FeedError(describe(error)) from None
        except ExchangeError as error:
            raise FeedOverrun(str(error)) from None
        raise FeedError(f"more than {MAX_REDIRECTS} redirects")

    def without_secrets(self, text: str) -> str:
        """A server's text, less anything that it repeats of the token or the headers."""
        for value in (self._token, *self.settings.headers.values()):
            with contextlib.suppress(IndexError):
                text = text.replace(value.split()[-1], "[hidden]")
        return text


def describe_status(status: int) -> str:
    return f"HTTP {status} {responses.get(status, '')}".strip()


class JsonFeed(WebFeed):
    """A feed of one number in the JSON at a URL."""

    async def read(self) -> dict[str, float]:
        status, body = await self.fetch(str(self.settings.url))
        if status != 200:
            raise FeedError(describe_status(status))
        return self.reading_from_json(body)
