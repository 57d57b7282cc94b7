"""What the HTTP client and the server each spend on a point: one poll and four submissions, over loopback.

    python benchmarks/http_costs.py [--streams N]

The server is `crawler exchange` in a process of its own, with its database on disk. No forecasting is timed.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import numpy as np
import psutil
import structlog

from crawler.exchange.remote.client import HttpExchange
from crawler.exchange.remote.sink import HttpSink
from crawler.exchange.remote.transport import HttpTransport
from crawler.exchange.settings import ExchangeSettings
from crawler.exchange.wire import Request, Response
from crawler.game.keys import mine
from crawler.game.names import Horizon
from crawler.game.rules import DELAYS
from crawler.runtime.clock import WallClock
from crawler.runtime.database import Database

HOST = "exchange: {demo: [], rivals: [baseline], z_streams: false}\nserver: {requests_per_second: 1000000}"


class CountingTransport(HttpTransport):
    """A transport that counts what passes through it."""

    payload = 0

    async def send(self, request: Request, max_bytes: int) -> Response:
        response = await super().send(request, max_bytes)
        self.payload += len(request.target) + len(request.body) + len(response.body)
        return response


async def measure(url: str, server: psutil.Process, count: int) -> None:
    rng, transport = np.random.default_rng(0), CountingTransport(url)
    player, sponsor = mine(7, 10**8), mine(7, 10**8)
    exchange = HttpExchange(ExchangeSettings(url=url), player, transport, WallClock(), rng, Database(None))
    sink, names = HttpSink(exchange.http, sponsor), [f"stream_{index}.json" for index in range(count)]
    scenarios = np.sort(rng.normal(100, 1, 225))
    await exchange.terms()

    async def timed(
        label: str, work: Callable[[str], Awaitable[object]], each: int = 1, items: list[str] = names
    ) -> None:
        waiting = iter(items)

        async def worker() -> None:
            for name in waiting:
                await work(name)

        def gauges() -> np.ndarray:
            return np.array([time.perf_counter(), time.process_time(), sum(server.cpu_times()[:2]), transport.payload])

        before = gauges()
        await asyncio.gather(*(worker() for _ in range(exchange.concurrency)))
        wall, ours, theirs, payload = (gauges() - before) / (len(items) * each)
        print(f"{label:24}{1 / wall:10,.0f}{1e3 * ours:11.2f}{1e3 * theirs:11.2f}{payload:10,.0f}")

    async def submit(name: str) -> None:
        for delay in DELAYS:
            await exchange.submit(Horizon(name, delay), scenarios, np.inf)

    print(f"{count:,} streams\n{'':24}{'a second':>10}{'client ms':>11}{'server ms':>11}{'payload':>10}")
    for label in ("publish, new stream", "publish"):
        await timed(label, lambda name: sink.publish({name: rng.normal(100, 1)}))
    await timed("poll", lambda name: exchange.points(name, 3))
    await timed("submit", submit, len(DELAYS))
    await timed("list the streams", lambda _: exchange.streams(), items=names[:5])
    await timed("list live horizons", lambda _: exchange.active(), items=names[:5])
    await transport.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--streams", type=int, default=10_000)
    count = parser.parse_args().streams
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder) / "host.yaml").write_text(HOST)
        command = [
            sys.executable,
            "-m",
            "crawler",
            "exchange",
            "--config",
            config,
            "--state-dir",
            folder,
            "--port",
            "0",
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
            try:
                asyncio.run(measure(json.loads(server.stderr.readline())["url"], psutil.Process(server.pid), count))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
