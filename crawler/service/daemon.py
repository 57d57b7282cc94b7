"""The `crawler run` process."""

import asyncio
import contextlib
import time

import numpy as np
import structlog

from crawler.config import Config
from crawler.errors import InputError
from crawler.exchange.interface import Exchange
from crawler.exchange.remote.client import HttpExchange
from crawler.exchange.sharded import ShardedExchange
from crawler.forecasting.warm_up import warm_up
from crawler.game.shards import Shard
from crawler.play.bulletin import Bulletin
from crawler.play.crawler import Crawler
from crawler.runtime.workers import ProcessWorkers
from crawler.service.chronicle import Chronicle
from crawler.service.identity import claim_books, key_path, obtain_key
from crawler.service.lifetime import Lifetime
from crawler.service.logs import warning_listeners
from crawler.service.notify import watchdog_job
from crawler.service.venue import ReplayRequest, open_venue
from crawler.service.vitals import Vitals
from crawler.service.withdrawals import withdrawals_job

log = structlog.get_logger()

SECONDS_FOR_LAST_CHECKPOINTS = 2.0


async def play(
    life: Lifetime, replay: ReplayRequest | None, port: int | None, shard: Shard | None, duration: float | None
) -> None:
    config = life.config
    if shard and not key_path(config.key_file, life.folder).exists():
        raise InputError("Shards share one key. Mine it with `crawler key --out FILE`, and name that in `key_file`.")
    key = obtain_key(config.key_file, life.folder)
    claim_books(life.database, life.folder, key, config.exchange)
    terms = config.exchange.assumed_terms() if config.exchange.url else config.exchange.terms()
    warm_up(terms, lambda: log.info("compiling", note="first start only; under a minute"))
    venue = await open_venue(life, key, replay, port)
    fitters = life.stack.enter_context(contextlib.closing(ProcessWorkers()))
    rng = np.random.default_rng()
    exchange: Exchange = ShardedExchange(venue.exchange, shard) if shard else venue.exchange
    crawler = Crawler(config.plan(), venue.clock, rng, exchange, life.database, fitters, life.events)
    vitals = Vitals(crawler, life.database)
    warning_listeners.append(vitals.note_warning)
    life.stack.callback(warning_listeners.remove, vitals.note_warning)
    chronicle = Chronicle(crawler, life.database, key.animal or key.code, config.monitoring.trace)
    bulletin = Bulletin(crawler, config.logging.summary_seconds, chronicle.weights)

    def adopt(config: Config) -> None:
        crawler.adopt(config.plan())
        bulletin.every = config.logging.summary_seconds

    life.on_reload.append(adopt)
    if config.monitoring.port is not None:
        await _monitor(life, crawler, vitals, chronicle, shard)
    jobs = [
        *venue.jobs,
        withdrawals_job(life.folder, crawler.discovery.withdraw),
        *crawler.jobs(),
        crawler.checkpoint_job(),
        chronicle.job(),
        bulletin.job(),
        vitals.job(),
        watchdog_job(lambda: crawler.progress.beats, lambda: vitals.trouble() or bulletin.headline),
    ]
    if isinstance(venue.exchange, HttpExchange):
        jobs.append(chronicle.leaderboard_job(venue.exchange.caller))
    where = {"url": config.exchange.url} if config.exchange.url else {"rules": terms.rules}
    log.info("started", name=key.animal, **where, state_dir=str(life.folder))
    await life.work(jobs, venue.clock.speed, duration)
    await _wind_down(life, crawler)
    life.events.flush(float("inf"))
    chronicle.note_moment()
    vitals.take_pulse(running=False)
    bulletin.summarise()


async def _monitor(life: Lifetime, crawler: Crawler, vitals: Vitals, chronicle: Chronicle, shard: Shard | None) -> None:
    from crawler.service.metrics import Readings, serving_metrics

    first = life.config.monitoring.port or 0
    port = first + shard.number - 1 if first and shard else first
    serving = serving_metrics(Readings(crawler, vitals, chronicle.weights), vitals, port)
    log.info("monitoring", url=await life.stack.enter_async_context(serving))


async def _wind_down(life: Lifetime, crawler: Crawler) -> None:
    await crawler.stop()
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(crawler.sync_rewards(), 1.0)
    deadline = time.monotonic() + SECONDS_FOR_LAST_CHECKPOINTS
    while life.save() and time.monotonic() < deadline and crawler.checkpoint(most=200):
        pass
