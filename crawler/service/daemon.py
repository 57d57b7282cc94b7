"""The `crawler run` process."""

import asyncio
import contextlib
import time

import numpy as np
import structlog

from crawler.config import Config
from crawler.errors import InputError
from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.interface import Exchange
from crawler.exchange.remote.client import HttpExchange
from crawler.exchange.sharded import ShardedExchange
from crawler.forecasting.warm_up import warm_up
from crawler.game.shards import Shard
from crawler.play.crawler import Crawler
from crawler.runtime.workers import ProcessWorkers
from crawler.service.arena import start_arena
from crawler.service.connection import ReplayOptions, open_connection
from crawler.service.health import HealthMonitor
from crawler.service.identity import claim_ledger, key_path, obtain_key
from crawler.service.logs import on_warning
from crawler.service.notify import watchdog_job
from crawler.service.process import ServiceProcess
from crawler.service.report_recorder import ReportRecorder
from crawler.service.shard_rows import drop_other_shards_rows
from crawler.service.summary import SummaryLogger
from crawler.service.watching import start_watching
from crawler.service.withdrawal_file import withdrawals_job

log = structlog.get_logger()

FINAL_CHECKPOINT_SECONDS = 2.0


async def play(
    process: ServiceProcess, replay: ReplayOptions | None, port: int | None, shard: Shard | None, duration: float | None
) -> None:
    """Wire the crawler to its exchange and its monitors, and run it until it is stopped."""
    config = process.config
    remote_shard = shard if config.exchange.url else None  # otherwise it has its own exchange, and splits the feeds
    if remote_shard and not key_path(config.key_file, process.folder).exists():
        raise InputError("Shards share one key. Mine it with `crawler key --out FILE`, and name that in `key_file`.")
    key = obtain_key(config.key_file, process.folder)
    claim_ledger(process.database, process.folder, key, config.exchange)
    if remote_shard:
        drop_other_shards_rows(process.database, remote_shard)
    terms = config.exchange.assumed_terms() if config.exchange.url else config.exchange.terms()
    watches = bool(config.feeds or config.watch.include)
    warm_up(terms, lambda: log.info("compiling", note="later starts reuse the result"), watches, config.strategies)
    client, clock = await open_connection(process, key, replay, port, shard)
    workers, rng = process.stack.enter_context(contextlib.closing(ProcessWorkers())), np.random.default_rng()
    exchange: Exchange = ShardedExchange(client, remote_shard) if remote_shard else client
    crawler = Crawler(config.plan(), clock, rng, exchange, process.database, workers, process.events)
    if isinstance(client, EmbeddedClient):
        client.announce_own_streams(crawler.announce)
    health = HealthMonitor(crawler, process.database, process.feed_statuses)
    on_warning.append(health.record_warning)
    process.stack.callback(on_warning.remove, health.record_warning)
    if config.ts_arena and not replay and (shard is None or shard.number == 1):
        health.checks.append(start_arena(process, config.ts_arena, clock).trouble)
    recorder = ReportRecorder(crawler, process.database, key.animal or key.code, config.monitoring.trace)
    start_watching(process, crawler.watcher, clock, health)
    summary = SummaryLogger(crawler, config.logging.summary_seconds, recorder.weights)
    if config.ts_arena:
        summary.headline = "Entering TS-Arena's rounds"

    def adopt(config: Config) -> None:
        crawler.adopt(config.plan())
        summary.every = config.logging.summary_seconds

    process.on_reload.append(adopt)
    if (first_port := config.monitoring.port) is not None:
        from crawler.service.metrics import MetricsCollector, serving_metrics

        metrics_port = first_port + shard.number - 1 if first_port and shard else first_port
        collector = MetricsCollector(crawler, health, recorder.weights, process.publisher)
        serving = serving_metrics(collector, health, metrics_port)
        log.info("monitoring", url=await process.stack.enter_async_context(serving))
    process.jobs += [
        withdrawals_job(process.folder, crawler.discovery.withdraw),
        *crawler.jobs(),
        crawler.checkpoint_job(),
        recorder.job(),
        summary.job(),
        health.job(),
        watchdog_job(lambda: crawler.snapshot().progress.heartbeats, lambda: health.trouble() or summary.headline),
    ]
    if isinstance(client, HttpExchange):
        process.jobs.append(recorder.leaderboard_job(client))
    where = {"url": config.exchange.url} if config.exchange.url else {"rules": terms.rules}
    log.info("started", name=key.animal, **where, state_dir=str(process.folder))
    await process.run_jobs(clock.speed, duration)
    await _shut_down(process, crawler)
    process.events.flush(float("inf"))
    recorder.record_sample()
    health.check(running=False)
    summary.summarise()


async def _shut_down(process: ServiceProcess, crawler: Crawler) -> None:
    await crawler.stop()
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(crawler.sync_rewards(), 1.0)
    deadline = time.monotonic() + FINAL_CHECKPOINT_SECONDS
    while process.save() and time.monotonic() < deadline and crawler.checkpoint(limit=200):
        pass
