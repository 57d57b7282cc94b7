"""The daemon's loop over loopback, through a front that spoils the replies of our own server."""

import asyncio
import contextlib

import numpy as np
import pytest
from aiohttp import web
from structlog.testing import capture_logs

from crawler.config import Config
from crawler.exchange.remote.transport import HttpTransport
from crawler.exchange.wire import Request
from crawler.game.names import Horizon
from crawler.play.crawler import Crawler
from crawler.runtime.clock import WallClock
from crawler.runtime.database import Database
from crawler.runtime.live import drive
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import InlineWorkers
from tests.exchange.support import RICH, Host, client
from tests.faults.simulation.network import UNHEARD

DIE = Horizon("die.json", 1)
HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n["


class FaultyProxy:
    """A loopback server in front of a host, which injects faults."""

    def __init__(self):
        self.fault, self.struck, self.port, self._runner = None, [], 0, None
        self.open_host(seed=0)

    def open_host(self, seed):
        self.host = Host(WallClock(), seed=seed, delays=[1], rivals=["baseline"], z_streams=False)

    async def listen(self):
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def close(self):
        await self._runner.cleanup()

    async def publish(self):
        rng = np.random.default_rng(0)
        while True:
            self.host.engine.publish(self.host.engine.open_stream(DIE.stream, "sponsor"), rng.normal())
            await asyncio.sleep(0.25)

    def submitted(self):
        """The serial number of the crawler's newest submission."""
        stream = self.host.engine.streams.get(DIE.stream)
        entry = stream and stream.pools[DIE.delay].newest.get(RICH.code)
        return entry.serial if entry else 0

    async def _handle(self, incoming):
        key = incoming.headers.get("Authorization", "").removeprefix("Bearer ")
        request, line = Request(incoming.method, incoming.raw_path, await incoming.read(), key=key), incoming.transport
        fault = None if self.fault in ("lost reply", "refusal") and request.method != "PUT" else self.fault
        self.struck += [request.method] * bool(fault)
        if fault in UNHEARD:
            response = UNHEARD[fault](request)
            return web.Response(status=response.status, body=response.body, headers={"Retry-After": "0.1"})
        if fault in ("refusal", "huge"):
            return web.Response(status=403) if fault == "refusal" else web.Response(body=b"[" + b" " * 2**25 + b"]")
        if fault in (None, "lost reply"):
            response = await self.host.api.answer(request)
            if not fault:
                return web.Response(status=response.status, body=response.body)
        line.write(HEAD * (fault in ("drip", "cut")))
        while fault in ("hang", "drip") and not line.is_closing():
            line.write(b" " * (fault == "drip"))
            await asyncio.sleep(0.02)
        line.abort()
        return web.Response()


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


@contextlib.asynccontextmanager
async def playing(front):
    clock, database, stop = WallClock(), Database(None), asyncio.Event()
    transport = HttpTransport(f"http://127.0.0.1:{front.port}")
    exchange = client(transport, clock, RICH, database, timeout=0.3)
    plan = Config.model_validate({"strategies": [{"use": ["kde"]}], "bankroll": {"policy": "everything"}}).plan()
    crawler = Crawler(
        plan, clock, np.random.default_rng(0), exchange, database, InlineWorkers(), LogAggregator(log_each=True)
    )
    driving, publishing = asyncio.create_task(drive(crawler.jobs(0.02), 1, stop)), asyncio.create_task(front.publish())
    try:
        yield crawler, publishing
    finally:
        stop.set()
        publishing.cancel()
        await driving
        await crawler.stop()
        await transport.close()
        await front.close()


@pytest.fixture(autouse=True)
def logs(monkeypatch):
    monkeypatch.setattr("crawler.exchange.remote.retrying.FIRST_BACKOFF", 0.01)
    with capture_logs() as logged:
        yield logged
    assert RICH.reveal() not in repr(logged)
    assert not [entry for entry in logged if entry["event"] in ("job_failed", "stream_failed")]


def test_it_comes_through_every_fault_with_a_true_ledger():
    async def main():
        front = FaultyProxy()
        await front.listen()
        await front.close()
        async with playing(front) as (crawler, publishing):
            faults, ledger = crawler.context.events.faults, crawler.context.ledger

            async def noticed():
                before = faults.total()
                await until(lambda: faults.total() > before)

            async def resumed():
                front.fault, before = None, front.submitted()
                await until(lambda: front.submitted() > before)

            async def level(carried):
                await until(lambda: RICH.code in front.host.engine.players)
                earnings = front.host.engine.players[RICH.code].earnings
                await until(lambda: DIE in earnings and ledger.totals()[::2] == carried.plus(earnings[DIE])[::2])
                return ledger.totals()

            await noticed()
            await front.listen()
            await resumed()
            for front.fault in (*UNHEARD, "hang", "drip", "reset", "cut", "huge", "lost reply"):
                await noticed()
                await resumed()
            publishing.cancel()
            carried = await level(type(ledger.totals())())
            await front.close()
            await noticed()
            front.open_host(seed=1)
            publishing = asyncio.create_task(front.publish())
            await front.listen()
            await resumed()
            await level(carried)
            publishing.cancel()

    asyncio.run(main())


def test_a_refusal_is_not_retried():
    async def main():
        front = FaultyProxy()
        front.fault = "refusal"
        await front.listen()
        async with playing(front) as (crawler, _):
            await until(lambda: front.struck and crawler.progress.turns > 5)
        return front.struck

    assert asyncio.run(main()) == ["PUT"]
