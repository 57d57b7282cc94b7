"""Submissions and settlements a second with eight players: our exchange beside `rediz` on a real Redis.

Needs the `peers` extra and `redis-server`. Neither side uses HTTP. Ours commits to disk after each round of
eight submissions and after each arrival, as its server would; Redis saves nothing. `served` is ours with what
its server adds to each settlement: accuracy scores, transactions and standings.
"""

import contextlib
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.server.api import Api
from crawler.exchange.server.settings import ServerSettings
from crawler.exchange.settings import ExchangeSettings
from crawler.game.keys import WriteKey
from crawler.game.names import Horizon
from crawler.game.rules import DELAYS, SCENARIOS
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers

PLAYERS, STREAMS, ROUNDS = 8, 10, 10
NAMES = [f"stream_{index}.json" for index in range(STREAMS)]
VECTORS = json.loads((Path(__file__).parent.parent / "tests/vectors/keys.json").read_text())
KEYS = [WriteKey(each["key"]) for each in sorted(VECTORS["keys"], key=lambda each: -each["difficulty"])]


class Backend(NamedTuple):
    """The operations that are timed, on our exchange or on the original."""

    submit: Callable[[WriteKey, Horizon, np.ndarray], object]
    publish: Callable[[str, float], object]
    commit: Callable[[], object]
    promote: Callable[[], object]
    balance: Callable[[WriteKey], float]


@contextlib.contextmanager
def ours(clock: VirtualDriver, is_served: bool = False) -> Iterator[Backend]:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Database(Path(folder))) as database:
        settings = ExchangeSettings(rules="classic", rivals=())
        engine, _ = create_exchange(settings, clock, np.random.default_rng(0), InlineWorkers(), database)
        if is_served:
            Api(engine, ServerSettings(), database, np.random.default_rng(0), LogAggregator())
        for key in KEYS:
            engine.join(key.code, key.code)
        yield Backend(
            lambda key, horizon, values: engine.submit(key.code, horizon, values),
            lambda name, value: engine.publish(engine.open_stream(name, "sponsor"), value),
            database.save,
            lambda: None,
            lambda key: engine.players[key.code].balance,
        )


def served(clock: VirtualDriver) -> contextlib.AbstractContextManager[Backend]:
    return ours(clock, is_served=True)


@contextlib.contextmanager
def original(clock: VirtualDriver) -> Iterator[Backend]:
    import rediz

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    terms = {"num_predictions": SCENARIOS, "delays": list(DELAYS), "min_len": 6, "min_balance": -1}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server, np.printoptions(legacy="1.25"):
        try:
            time.sleep(0.5)
            back = rediz.Rediz(**terms, windows=[0.01, 0.1], host="127.0.0.1", port=port, decode_responses=True)
            with mock.patch("time.time", clock.now):
                yield Backend(
                    lambda key, horizon, values: back.set_scenarios(
                        horizon.stream, values.tolist(), horizon.delay, key.reveal()
                    ),
                    lambda name, value: back.set(name, value, KEYS[0].reveal(), budget=1),
                    lambda: None,
                    back.admin_promises,
                    lambda key: back.get_balance(key.reveal()),
                )
        finally:
            server.terminate()


def rates(backend: Backend, clock: VirtualDriver) -> tuple[float, float]:
    rng, players = np.random.default_rng(0), KEYS[1 : 1 + PLAYERS]
    for name in NAMES:
        backend.publish(name, 0.0)
    # The original loses all but one of the submissions that mature together, so the players enter in turn.
    for key in players:
        for name in NAMES:
            for delay in DELAYS:
                backend.submit(key, Horizon(name, delay), rng.standard_normal(SCENARIOS))
        clock.stall(2)
    for _ in range(max(DELAYS) + 30):
        clock.stall(1)
        backend.promote()

    started = time.perf_counter()
    for name in NAMES * ROUNDS:
        for delay in DELAYS:
            for key in players:
                backend.submit(key, Horizon(name, delay), rng.standard_normal(SCENARIOS))
            backend.commit()
    submitting = time.perf_counter() - started
    before, started = [backend.balance(key) for key in players], time.perf_counter()
    for name in NAMES * ROUNDS:
        backend.publish(name, rng.standard_normal())
        backend.commit()
    settling = time.perf_counter() - started
    assert all(backend.balance(key) != balance for key, balance in zip(players, before, strict=True)), "not all played"
    horizons = STREAMS * ROUNDS * len(DELAYS)
    return PLAYERS * horizons / submitting, horizons / settling


def main() -> None:
    measured = {}
    for opened in (ours, served, original):
        with opened(clock := VirtualDriver(time.time())) as backend:
            measured[opened] = np.array(rates(backend, clock))
        print("{:9} {:8,.0f} submissions/s {:8,.0f} settlements/s".format(opened.__name__, *measured[opened]))
    print("ratio     {:8.1f} {:22.1f}".format(*measured[served] / measured[original]))


if __name__ == "__main__":
    main()
