"""Sets up the exchange that the daemon will play on."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import structlog

from crawler.config import Config
from crawler.errors import InputError
from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds.replay import Replay, shifted_to
from crawler.exchange.interface import Exchange
from crawler.files import Recording
from crawler.game.keys import WriteKey
from crawler.runtime.clock import Clock, FastClock, WallClock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.service.hosting import open_engine, open_live_exchange, serve, start_feeds
from crawler.service.identity import SPONSOR, obtain_key
from crawler.service.process import ServiceProcess

if TYPE_CHECKING:
    from crawler.exchange.remote.client import HttpExchange

log = structlog.get_logger()


@dataclass(frozen=True)
class ReplayOptions:
    """The recordings to replay, and how many times faster than real time."""

    recordings: Sequence[Recording]
    speed: float


@dataclass(frozen=True)
class ExchangeConnection:
    """The exchange to play on, with its clock and the jobs that keep it or its feeds running."""

    clock: Clock
    exchange: Exchange
    jobs: list[Job]


async def open_connection(
    process: ServiceProcess, key: WriteKey, replay: ReplayOptions | None, port: int | None
) -> ExchangeConnection:
    """Connect to `exchange.url`, or else start the embedded exchange, live or as a replay."""
    if process.config.exchange.url:
        return await _remote_connection(process, key)
    if replay is None:
        engine, jobs = await open_live_exchange(process)
    else:
        # An earlier replay may have run ahead of the present.
        clock = FastClock(max(time.time(), (process.database.recall("replay") or {}).get("clock", 0)), replay.speed)
        engine, jobs = open_engine(process, clock, live=False)
        jobs[:0] = _replay_jobs(engine, replay.recordings, process.database, process.stop.set)
    if port is not None:
        await serve(process, engine, port)
    return ExchangeConnection(
        engine.clock, EmbeddedClient(engine, key.code, key.animal or key.code, _own(process.config)), jobs
    )


def connect(config: Config, key: WriteKey, clock: Clock, database: Database, stack: AsyncExitStack) -> "HttpExchange":
    from crawler.exchange.remote.client import HttpExchange
    from crawler.exchange.remote.transport import HttpTransport

    transport = HttpTransport(str(config.exchange.url))
    stack.push_async_callback(transport.close)
    return HttpExchange(config.exchange, key, transport, clock, np.random.default_rng(), database, _own(config))


async def _remote_connection(process: ServiceProcess, key: WriteKey) -> ExchangeConnection:
    config, clock = process.config, WallClock()
    exchange = connect(config, key, clock, process.database, process.stack)
    if not config.feeds:
        return ExchangeConnection(clock, exchange, [])
    from crawler.exchange.remote.sink import HttpSink

    sponsor = obtain_key(config.sponsor_key_file, process.folder, SPONSOR)
    if sponsor.code == key.code:
        raise InputError("The sponsor needs a key of its own: a host may overwrite a sponsor's submissions.")
    return ExchangeConnection(clock, exchange, [await start_feeds(process, HttpSink(exchange.http, sponsor), clock)])


def _own(config: Config) -> set[str]:
    return {feed.name for feed in config.feeds}


def _replay_jobs(
    engine: Engine, recordings: Sequence[Recording], database: Database, stop: Callable[[], None]
) -> list[Job]:
    """The jobs that publish a replay and save its position, so that one of the same files resumes."""
    contents = [[recording.name, recording.times[0], len(recording.times)] for recording in recordings]
    earlier = database.recall("replay") or {}
    played = earlier["played"] if earlier.get("contents") == contents else 0.0
    start = engine.clock.now()
    replay = Replay(engine, shifted_to(start, recordings, played))

    async def save_progress() -> None:
        now, finished = engine.clock.now(), replay.next_time() == math.inf
        position = 0.0 if finished else played + min(now, replay.next_time()) - start
        database.note("replay", {"contents": contents, "played": position, "clock": now})
        if finished:
            log.info("replay_finished")
            stop()

    return [replay.job(), Job("replay_progress", save_progress, 0.1, wall_clock=True)]
