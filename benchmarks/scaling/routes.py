"""The exchange's routes."""

import asyncio
from collections.abc import Iterator
from urllib.parse import urlencode

import numpy as np

from benchmarks.scaling.common import Timings, awaited
from crawler.exchange.batch_format import CONTENT_TYPE, write_item
from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.server.api import Api
from crawler.exchange.server.settings import ServerSettings
from crawler.exchange.settings import ExchangeSettings
from crawler.exchange.wire import Request
from crawler.game.keys import mine
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers

BATCH = 100


def requests(secret: str) -> Iterator[tuple[str, Request]]:
    parameters = {"write_key": secret, "delay": 70, "value": 1, "values": ",".join(map(str, range(225)))}
    parameters |= {"url": "a", "email": "a", "source_write_key": secret}
    of_a_stream = ("live", "lagged", "cdf", "crowd", "forecast", "leaderboards", "predictions", "samples")
    of_a_key = ("active", "account", "balance", "performance", "transactions", "confirms", "errors", "warnings")
    for line in (
        *(f"GET /{route}" for route in ("", "config.json", "sponsors", "budgets", "prizes", "volumes", "overall")),
        *(f"GET /{route}/s0.json" for route in of_a_stream),
        *(f"GET /live/{view}::s0.json" for view in ("summary", "lagged_values", "lagged_times", "delayed::70")),
        *(f"GET /{route}/KEY" for route in (*of_a_key, "repository", "accuracy", "state")),
        *(f"{method}/s0.json" for method in ("PUT /live", "PATCH /live", "PUT /submit", "DELETE /submit")),
        *(f"PUT /{route}/KEY" for route in ("repository", "email", "state", "balance")),
        *(f"DELETE /{route}/KEY" for route in ("repository", "email", "state", "errors", "warnings", "performance")),
        "PUT /copula/",
    ):
        together = {"names": "s0.json,s1.json", "values": "1,2"} if "copula" in line else {}
        yield line, Request(*line.replace("KEY", secret).split(), urlencode(parameters | together).encode())
    for line, number, floats in (("POST /points", 10, b""), ("PUT /submissions", 70, np.arange(225.0).tobytes())):
        body = b"".join(write_item(f"s{each}.json", number, floats) for each in range(BATCH))
        yield f"{line}, of {BATCH}", Request(*line.split(), body, CONTENT_TYPE, secret)


def routes(streams: int) -> Timings:
    """By the number of streams, all played by one key against the baseline. Without the socket, or the page's cache."""
    clock, rng, database, key = VirtualDriver(1.7e9), np.random.default_rng(0), Database(None), mine(7, 10**8)
    settings = ExchangeSettings(rivals=("baseline",), z_streams=False)
    engine, _ = create_exchange(settings, clock, rng, InlineWorkers(), database, live=True)
    api = Api(engine, ServerSettings(requests_per_second=1e9), database, rng, LogAggregator())
    engine.join(key.code, "Player")
    for index in range(streams):
        made = engine.open_stream(f"s{index}.json", key.code if index < 2 else "sponsor")
        points = 2000 if index < 2 else 1
        engine.backfill(made, 1.7e9 - np.arange(points, 0.0, -1), rng.normal(size=points))
        for pool in made.pools.values():
            engine.submit(key.code, pool.horizon, rng.standard_normal(225))
    clock.stall(4000)
    for made in engine.streams.values():
        engine.publish(made, 0.1)
    database.save()
    for line, request in requests(key.reveal()):

        async def ask(request=request, line=line) -> None:
            clock.stall(60 * (line == "GET /"))
            assert (await api.answer(request)).status == 200, line

        yield line, asyncio.run(awaited(ask))
