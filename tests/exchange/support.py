"""The server and the client, with and without a socket between them."""

import asyncio
import contextlib
import json
import subprocess
import threading
from urllib.parse import urlencode

import numpy as np
import pytest

from crawler.config import Config
from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.interface import ExchangeError
from crawler.exchange.remote.client import HttpExchange
from crawler.exchange.server.api import Api
from crawler.exchange.server.listener import listening
from crawler.exchange.settings import ExchangeSettings
from crawler.exchange.wire import Request
from crawler.game.keys import WriteKey
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import InlineWorkers
from tests.support import CRAWLER, HandClock, vectors

KEYS = [WriteKey(each["key"]) for each in vectors("keys")["keys"]]
OWNER, ALICE, BOB, RICH = KEYS[0], KEYS[3], KEYS[4], KEYS[-1]
OFFICIAL_SETTINGS = {"num_predictions": 225, "delays": [70, 310, 910, 3555], "min_len": 6, "min_balance": -1}
FLAT = np.linspace(0, 1, 225)


class ApiTransport(Api):
    """The server's routes as a client's transport, with no socket between them."""

    async def send(self, request, max_bytes):
        response = await self.answer(request)
        if len(response.body) > max_bytes:
            raise ExchangeError(f"the reply is over the limit of {max_bytes:,} bytes")
        return response


class Host:
    """An exchange and its routes."""

    def __init__(self, clock=None, folder=None, seed=0, server=None, **exchange):
        config = Config.model_validate({"exchange": {"rivals": [], **exchange}, "server": server or {}})
        self.clock, self.events = clock or HandClock(), LogAggregator()
        self.database, rng = Database(folder), np.random.default_rng(seed)
        self.engine, self.jobs = create_exchange(
            config.exchange, self.clock, rng, InlineWorkers(), self.database, live=True
        )
        self.api = ApiTransport(self.engine, config.server, self.database, rng, self.events)

    def ask(self, method, path, **parameters):
        """The status and the JSON of the reply."""
        reply = asyncio.run(self.api.answer(Request(method, path, urlencode(parameters).encode())))
        return reply.status, json.loads(reply.body)


@contextlib.contextmanager
def serving(**options):
    """A host on a loopback port, in a thread. Its `url` is set."""
    ready, made = threading.Event(), {}

    async def serve():
        made.update(host=Host(**options), loop=asyncio.get_running_loop(), stop=asyncio.Event())
        async with listening(made["host"].api, 0) as made["host"].url:
            ready.set()
            await made["stop"].wait()
        made["host"].database.close()

    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    assert ready.wait(30)
    try:
        yield made["host"]
    finally:
        made["loop"].call_soon_threadsafe(made["stop"].set)
        thread.join()


def client(transport, clock, key=ALICE, database=None, **settings):
    settings = ExchangeSettings(url="http://127.0.0.1", **settings)
    return HttpExchange(settings, key, transport, clock, np.random.default_rng(0), database or Database(None))


def joined(numbers):
    return ",".join(map(str, numbers))


@contextlib.contextmanager
def process(*arguments, **options):
    with subprocess.Popen([*CRAWLER, *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options) as running:
        watchdog = threading.Timer(150, running.kill)
        watchdog.start()
        try:
            yield running
        finally:
            watchdog.cancel()
            running.kill()


def logged(running, event):
    """Wait for the process to log the event."""
    lines = []
    for line in running.stderr:
        lines.append(line)
        if line.startswith("{") and (entry := json.loads(line))["event"] == event:
            return entry
    pytest.fail(f"it ended without {event}:\n{''.join(lines[-20:])}")
