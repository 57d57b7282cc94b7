"""Runs the embedded exchange in real time, with its feeds and its server."""

from collections.abc import Callable, Sequence

import numpy as np
import structlog

from crawler.config import Config
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.feeds.demo import demo_feeds
from crawler.exchange.feeds.feed import Feed
from crawler.exchange.feeds.host import HostSink
from crawler.exchange.feeds.publisher import Publisher, RemoteSink
from crawler.exchange.feeds.sources import FeedFactory
from crawler.exchange.interface import StreamFacts
from crawler.exchange.remote.client import HttpExchange
from crawler.game.keys import WriteKey
from crawler.game.shards import Shard
from crawler.runtime.clock import Clock, WallClock
from crawler.runtime.jobs import Job
from crawler.runtime.workers import InlineWorkers, ProcessWorkers, Workers
from crawler.service.notify import watchdog_job
from crawler.service.process import ServiceProcess
from crawler.service.replay_state import end_replay

log = structlog.get_logger()

FLUSH_SECONDS = 2.0


async def host(process: ServiceProcess, port: int, duration: float | None) -> None:
    """The `crawler exchange` process."""
    engine = await open_live_exchange(process, is_served=True)
    await serve(process, engine, port)
    heartbeats, last_summary = 0, engine.clock.now()

    def counts() -> dict[str, int]:
        return {"streams": len(engine.streams), "players": len(engine.players)}

    async def report() -> None:
        nonlocal heartbeats, last_summary
        heartbeats += 1
        process.events.flush(heartbeats * FLUSH_SECONDS)
        if engine.clock.now() - last_summary >= process.config.logging.summary_seconds:
            last_summary = engine.clock.now()
            log.info("summary", **counts(), faults=process.events.faults.total())

    process.jobs += [
        Job("summary", report, FLUSH_SECONDS),
        watchdog_job(lambda: heartbeats, lambda: "Carrying {streams} streams for {players} players".format(**counts())),
    ]
    log.info("started", rules=engine.terms.rules, state_dir=str(process.folder))
    await process.run_jobs(1.0, duration)


def open_engine(process: ServiceProcess, clock: Clock, live: bool, demo_only: bool = False) -> Engine:
    # A rival's work on the few demo streams is too little to be worth the memory of a process.
    workers: Workers = InlineWorkers(lands_after=0.0) if demo_only else ProcessWorkers()
    process.stack.callback(workers.close)
    rng = np.random.default_rng()
    engine, jobs = create_exchange(process.config.exchange, clock, rng, workers, process.database, live=live)
    process.jobs += jobs
    return engine


async def open_live_exchange(process: ServiceProcess, shard: Shard | None = None, is_served: bool = False) -> Engine:
    settings, clock = process.config.exchange, WallClock()
    engine = open_engine(process, clock, live=True, demo_only=not (is_served or process.config.feeds))
    end_replay(process.database, engine)
    demo = (
        settings.demo
        if "demo" in settings.model_fields_set or not (process.config.feeds or process.config.ts_arena)
        else ()
    )
    await _start_feeds(process, engine, clock, demo_feeds(demo, clock, np.random.default_rng()), shard)
    return engine


async def start_remote_feeds(
    process: ServiceProcess, exchange: HttpExchange, sponsor: WriteKey, clock: Clock, own: dict[str, StreamFacts]
) -> None:
    """Publish the feeds on a host, and keep the facts of their streams in `own`."""

    def describe(feeds: Sequence[Feed]) -> None:
        own.clear()
        own.update({feed.label: feed.all_facts(None) for feed in feeds})

    sink = HostSink(exchange, sponsor, process.events)
    publisher = await _start_feeds(process, sink, clock, on_change=describe)
    process.jobs.append(sink.keep_alive_job(publisher.statuses.values(), clock))


async def _start_feeds(
    process: ServiceProcess,
    sink: Engine | RemoteSink,
    clock: Clock,
    built_in: Sequence[Feed] = (),
    shard: Shard | None = None,
    on_change: Callable[[Sequence[Feed]], None] = lambda feeds: None,
) -> Publisher:
    factory = FeedFactory(process.stack, lambda: process.config.timezone, shard)
    built_in = [feed for feed in built_in if not shard or shard.holds(feed.group or feed.label)]

    def wanted(config: Config) -> list[Feed]:
        names = {feed.name for feed in config.feeds}
        return [*(feed for feed in built_in if names.isdisjoint(feed.names)), *factory.feeds(config.feeds)]

    def adopt(config: Config) -> None:
        publisher.configure(feeds := wanted(config))
        process.feed_statuses[:] = [publisher.statuses[feed.label] for feed in feeds if feed.configuration]
        on_change(feeds)

    publisher = Publisher(sink, clock, wanted(process.config), process.events, process.database, shard)
    process.publisher = publisher
    adopt(process.config)
    process.on_reload.append(adopt)
    process.stack.push_async_callback(publisher.stop)
    await publisher.start()
    process.jobs.append(publisher.job())
    return publisher


async def serve(process: ServiceProcess, engine: Engine, port: int) -> None:
    from crawler.exchange.server.api import Api
    from crawler.exchange.server.listener import listening

    api = Api(engine, process.config.server, process.database, np.random.default_rng(), process.events)

    def adopt(config: Config) -> None:
        api.access.settings = config.server

    process.on_reload.append(adopt)
    log.info("listening", url=await process.stack.enter_async_context(listening(api, port)))
