"""Builds the embedded exchange with its rivals and its periodic jobs."""

import numpy as np

from crawler.exchange.embedded.baseline import BaselineRival
from crawler.exchange.embedded.community import PercentilePublisher
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.official import OfficialRival
from crawler.exchange.embedded.store import ExchangeStore
from crawler.exchange.settings import ExchangeSettings
from crawler.runtime.clock import Clock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.runtime.workers import Workers

SWEEP_SECONDS = 60.0


def create_exchange(
    settings: ExchangeSettings,
    clock: Clock,
    rng: np.random.Generator,
    workers: Workers,
    database: Database | None = None,
    interval_scale: float = 1.0,
    live: bool = False,
) -> tuple[Engine, list[Job]]:
    """Build the engine and its jobs. `interval_scale` stretches the jobs' intervals, for slow recorded streams.

    Only a `live` exchange, whose streams are not recordings, has z-streams without being asked.
    """
    engine_rng, baseline_rng, official_rng, tie_rng = rng.spawn(4)
    engine = Engine(settings, clock, engine_rng)
    jobs = [Job("exchange_sweep", engine.sweep, SWEEP_SECONDS * interval_scale)]
    if database is not None:
        jobs.append(Job("exchange_retention", ExchangeStore(database, engine).retire, SWEEP_SECONDS * interval_scale))
    if live or settings.z_streams:
        PercentilePublisher(engine, tie_rng, z_streams=settings.z_streams is not False)
    if "baseline" in settings.rivals:
        BaselineRival(engine, baseline_rng)
    if "official" in settings.rivals:
        jobs.append(OfficialRival(engine, workers, official_rng).job())
    return engine, jobs
