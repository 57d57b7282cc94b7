"""Sets up the exchange that the daemon will play on."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import structlog

from crawler.config import Config
from crawler.errors import InputError
from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds.replay import Replay, shifted_to
from crawler.exchange.interface import Exchange, StreamFacts
from crawler.exchange.remote.client import HttpExchange
from crawler.files import Recording
from crawler.game.keys import WriteKey
from crawler.game.shards import Shard
from crawler.runtime.clock import Clock, FastClock, WallClock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.service.hosting import open_engine, open_live_exchange, serve, start_remote_feeds
from crawler.service.identity import SPONSOR, obtain_key, record_sponsor
from crawler.service.process import ServiceProcess

log = structlog.get_logger()


class ReplayOptions(NamedTuple):
    """The recordings to replay, and how many times faster than real time."""

    recordings: Sequence[Recording]
    speed: float


async def open_connection(
    process: ServiceProcess, key: WriteKey, replay: ReplayOptions | None, port: int | None, shard: Shard | None = None
) -> tuple[Exchange, Clock]:
    """Connect to `exchange.url`, or else start the embedded exchange, live or as a replay."""
    config, clock = process.config, WallClock()
    if config.exchange.url:
        own: dict[str, StreamFacts] = {}
        exchange = connect(config, key, clock, process.database, process.stack, own)
        if config.feeds:
            sponsor = obtain_key(config.sponsor_key_file, process.folder, SPONSOR)
            if sponsor.code == key.code:
                raise InputError("The sponsor needs a key of its own: a host may overwrite a sponsor's submissions.")
            record_sponsor(process.database, sponsor)
            await start_remote_feeds(process, exchange, sponsor, clock, own)
        return exchange, clock
    if replay is None:
        engine = await open_live_exchange(process, shard, is_served=port is not None)
    else:
        engine = _start_replay(process, replay)
    if port is not None:
        await serve(process, engine, port)
    return EmbeddedClient(engine, key.code, key.animal or key.code), engine.clock


def connect(
    config: Config,
    key: WriteKey,
    clock: Clock,
    database: Database,
    stack: AsyncExitStack,
    own: Mapping[str, StreamFacts] = MappingProxyType({}),
) -> HttpExchange:
    from crawler.exchange.remote.transport import HttpTransport

    transport = HttpTransport(str(config.exchange.url))
    stack.push_async_callback(transport.close)
    return HttpExchange(config.exchange, key, transport, clock, np.random.default_rng(), database, own)


def _start_replay(process: ServiceProcess, options: ReplayOptions) -> Engine:
    """Open an exchange on a fast clock, and replay on it. A replay of the same files resumes where it stopped."""
    contents = [[each.name, each.times[0], len(each.times)] for each in options.recordings]
    earlier = process.database.recall("replay") or {}
    played = earlier["played"] if earlier.get("contents") == contents else 0.0
    # An earlier replay may have run ahead of the present.
    engine = open_engine(process, FastClock(max(time.time(), earlier.get("clock", 0)), options.speed), live=False)
    start = engine.clock.now()
    process.database.note("replay", {"contents": contents, "played": played, "clock": start})
    replay = Replay(engine, shifted_to(start, options.recordings, played))

    async def save_progress() -> None:
        now, finished = engine.clock.now(), replay.next_time() == math.inf
        position = 0.0 if finished else played + min(now, replay.next_time()) - start
        process.database.note("replay", {"contents": contents, "played": position, "clock": now})
        if finished:
            log.info("replay_finished")
            process.stop.set()

    process.jobs[:0] = [replay.job(), Job("replay_progress", save_progress, 0.1, wall_clock=True)]
    return engine
