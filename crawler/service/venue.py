"""Sets up the exchange that the daemon will play on."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import structlog

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.house import open_house
from crawler.exchange.embedded.seat import Seat
from crawler.exchange.feeds.demo import demo_feeds
from crawler.exchange.feeds.publisher import Publisher
from crawler.exchange.feeds.replay import Replay, Track, moved_to
from crawler.exchange.interface import Exchange
from crawler.exchange.settings import ExchangeSettings
from crawler.game.keys import WriteKey
from crawler.runtime.clock import Clock, FastClock, WallClock
from crawler.runtime.database import Database
from crawler.runtime.digest import Digest
from crawler.runtime.jobs import Job
from crawler.runtime.workers import Workers

log = structlog.get_logger()


@dataclass(frozen=True)
class ReplayRequest:
    tracks: Sequence[Track]
    speed: float


@dataclass(frozen=True)
class Venue:
    clock: Clock
    exchange: Exchange
    jobs: list[Job]


def open_venue(
    settings: ExchangeSettings,
    key: WriteKey,
    database: Database,
    workers: Workers,
    digest: Digest,
    replay: ReplayRequest | None,
    stop: Callable[[], None],
) -> Venue:
    house_rng, feed_rng = np.random.default_rng().spawn(2)
    clock: Clock = WallClock()
    if replay is not None:
        # An earlier replay may have run ahead of the present.
        clock = FastClock(max(time.time(), (database.recall("replay") or {}).get("clock", 0)), replay.speed)
    engine, jobs = open_house(settings, clock, house_rng, workers, database)
    if replay is None:
        jobs.insert(0, Publisher(engine, demo_feeds(settings.demo, clock, feed_rng), digest).job())
    else:
        jobs[:0] = _replay_jobs(engine, replay.tracks, database, stop)
    return Venue(clock, Seat(engine, key.code, key.animal or key.code), jobs)


def _replay_jobs(engine: Engine, tracks: Sequence[Track], database: Database, stop: Callable[[], None]) -> list[Job]:
    """A replay of the same files goes on from where it was stopped."""
    contents = [[track.name, track.times[0], len(track.times)] for track in tracks]
    earlier = database.recall("replay") or {}
    played = earlier["played"] if earlier.get("contents") == contents else 0.0
    start = engine.clock.now()
    replay = Replay(engine, moved_to(start, tracks, played))

    async def note_progress() -> None:
        now, finished = engine.clock.now(), replay.next_time() == math.inf
        position = 0.0 if finished else played + min(now, replay.next_time()) - start
        database.note("replay", {"contents": contents, "played": position, "clock": now})
        if finished:
            log.info("replay_finished")
            stop()

    return [replay.job(), Job("replay_progress", note_progress, 0.1, for_people=True)]
