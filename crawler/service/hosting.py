"""Runs the embedded exchange in real time, with its feeds and its server."""

import contextlib
from collections.abc import Sequence

import numpy as np
import structlog

from crawler.config import Config
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.house import open_house
from crawler.exchange.feeds.demo import demo_feeds
from crawler.exchange.feeds.feed import Feed
from crawler.exchange.feeds.publisher import EngineOutlet, Outlet, Publisher
from crawler.exchange.feeds.sources import open_feeds
from crawler.runtime.clock import Clock, WallClock
from crawler.runtime.jobs import Job
from crawler.runtime.workers import ProcessWorkers
from crawler.service.lifetime import Lifetime
from crawler.service.notify import watchdog_job

log = structlog.get_logger()

FLUSH_SECONDS = 2.0


async def host(life: Lifetime, port: int, duration: float | None) -> None:
    """The `crawler exchange` process."""
    engine, jobs = await open_live_exchange(life)
    await serve(life, engine, port)
    beats, last_summary = 0, engine.clock.now()

    def standing() -> dict[str, int]:
        return {"streams": len(engine.streams), "players": len(engine.players)}

    async def report() -> None:
        nonlocal beats, last_summary
        beats += 1
        life.events.flush(beats * FLUSH_SECONDS)
        if engine.clock.now() - last_summary >= life.config.logging.summary_seconds:
            last_summary = engine.clock.now()
            log.info("summary", **standing(), faults=life.events.faults.total())

    jobs += [
        Job("bulletin", report, FLUSH_SECONDS),
        watchdog_job(lambda: beats, lambda: "Carrying {streams} streams for {players} players".format(**standing())),
    ]
    log.info("started", rules=engine.terms.rules, state_dir=str(life.folder))
    await life.work(jobs, 1.0, duration)


def open_engine(life: Lifetime, clock: Clock, live: bool) -> tuple[Engine, list[Job]]:
    rivals = life.stack.enter_context(contextlib.closing(ProcessWorkers()))
    return open_house(life.config.exchange, clock, np.random.default_rng(), rivals, life.database, live=live)


async def open_live_exchange(life: Lifetime) -> tuple[Engine, list[Job]]:
    settings, clock = life.config.exchange, WallClock()
    engine, jobs = open_engine(life, clock, live=True)
    demo = settings.demo if "demo" in settings.model_fields_set or not life.config.feeds else ()
    feeding = await start_feeds(life, EngineOutlet(engine), clock, demo_feeds(demo, clock, np.random.default_rng()))
    return engine, [feeding, *jobs]


async def start_feeds(life: Lifetime, outlet: Outlet, clock: Clock, built_in: Sequence[Feed] = ()) -> Job:
    publisher = Publisher(outlet, clock, [*built_in, *await open_feeds(life.config.feeds, life.stack)], life.events)
    life.stack.push_async_callback(publisher.stop)
    await publisher.start()
    return publisher.job()


async def serve(life: Lifetime, engine: Engine, port: int) -> None:
    from crawler.exchange.server.api import Api
    from crawler.exchange.server.listener import listening

    api = Api(engine, life.config.server, life.database, np.random.default_rng(), life.events)

    def adopt(config: Config) -> None:
        api.door.settings = config.server

    life.on_reload.append(adopt)
    log.info("listening", url=await life.stack.enter_async_context(listening(api, port)))
