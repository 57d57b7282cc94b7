"""Configured feeds on an embedded exchange, read when a test says so, and a server for them to read."""

import asyncio
import contextlib

from aiohttp import web

from crawler.config import Config
from crawler.exchange.feeds.publisher import Publisher
from crawler.exchange.feeds.sources import FeedFactory
from tests.exchange.support import Host
from tests.support import HandClock


@contextlib.asynccontextmanager
async def mock_server(handler):
    runner = web.ServerRunner(web.Server(handler))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


class Feeding(contextlib.AsyncExitStack):
    """A publisher and its exchange, on a clock that is set by hand. With `state` it can be restarted."""

    def __init__(self, folder, state=None, zone=None):
        super().__init__()
        self._folder, self._state, self._zone, self.clock, self.host = folder, state, zone, HandClock(), None

    async def start(self, *feeds):
        """Start, or save and start again. A feed is called `a` unless it says otherwise."""
        if self.host:
            self.host.database.save()
            self.host.database.close()
        self.host = host = Host(self.clock, self._state, z_streams=False)
        self.callback(host.database.close)
        self._factory = FeedFactory(self, lambda: self._zone)
        self.publisher = Publisher(host.engine, self.clock, self._make(feeds), host.events, host.database)
        await self.advance(0)

    async def reload(self, *feeds):
        self.publisher.configure(self._make(feeds))
        await self.advance(0)

    def _make(self, feeds):
        given = {"feeds": [{"name": "a", **feed} for feed in feeds]}
        self.feeds = self._factory.feeds(Config.model_validate(given, context={"folder": self._folder}).feeds)
        return self.feeds

    async def advance(self, seconds):
        self.clock.time += seconds
        await self.publisher.job().run()
        while self.publisher._tasks:
            await asyncio.sleep(0.001)

    def values(self, name="a.json"):
        return list(stream.values) if (stream := self.host.engine.streams.get(name)) else []

    def times(self):
        return list(self.host.engine.streams["a.json"].times)

    def faults(self):
        """The latest reason for each event."""
        return dict(self.host.events.unreported_faults().keys())
