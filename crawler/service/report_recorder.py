"""Records the live daemon's balances, weights and forecasts for `crawler report`."""

import contextlib

import numpy as np

from crawler.analysis.timeline import Timeline
from crawler.analysis.traces import TraceRecorder, sample
from crawler.exchange.embedded.store import read_balances
from crawler.exchange.interface import ExchangeError
from crawler.exchange.remote.client import HttpExchange
from crawler.forecasting.group import GroupForecast
from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.runtime.settings import matches
from strategies import Series
from strategies.compiled import Floats
from strategies.z_streams import z_dimension

TICK_SECONDS = 2.0
SAMPLE_SECONDS = 10.0
RESAMPLE_TICKS = 150
MAX_LEADERBOARD_SECONDS = 60.0
MAX_PLAYERS = 8


class ReportRecorder:
    """A monitor that keeps the report's timeline, and traces a few streams: first those that match `preferred`."""

    def __init__(self, crawler: Crawler, database: Database, name: str, preferred: tuple[str, ...]) -> None:
        self._snapshot, self._connection, self._events = crawler.snapshot, database.connection, crawler.events
        self._name, self._preferred = name, preferred
        self._traces, self._timeline = TraceRecorder(database, np.random.default_rng()), Timeline(database)
        crawler.on_forecast.append(self._record_forecast)
        self._ticks, self._sampled_among, self._recorded_at = 0, 0, -np.inf

    def job(self) -> Job:
        return Job("report", self._tick, TICK_SECONDS, wall_clock=True)

    def leaderboard_job(self, exchange: HttpExchange) -> Job:
        """The job that records the rivals' balances on another host, if it has a leaderboard.

        They are read just after our own and recorded once, so that a sample never sets an old figure beside a new one.
        """
        started = next_at = self._snapshot().time
        last_account = None

        async def fetch() -> None:
            nonlocal next_at, last_account
            snapshot = self._snapshot()
            is_new, last_account = snapshot.account is not last_account, snapshot.account
            if is_new and snapshot.time >= next_at:
                next_at = snapshot.time + min((snapshot.time - started) / 10, MAX_LEADERBOARD_SECONDS)
                with contextlib.suppress(ExchangeError):
                    self.record_sample(await exchange.leaderboard(MAX_PLAYERS))

        return Job("leaderboard", fetch, 0.5)

    def weights(self) -> dict[str, float]:
        """The strategies' mean weights over the traced streams, without z-streams unless there are no others."""
        snapshot, traced = self._snapshot(), self._traces.traced
        plain = (name for name in traced if not z_dimension(name))
        return snapshot.mean_weights(plain) or snapshot.mean_weights(traced)

    def record_sample(self, remote_balances: dict[str, float] | None = None) -> None:
        snapshot = self._snapshot()
        self._traces.record_points(snapshot.series(self._traces.traced))
        if snapshot.account:
            self._recorded_at = snapshot.time
            balances = remote_balances or read_balances(self._connection, MAX_PLAYERS)
            self._timeline.record(snapshot.time, balances | {self._name: snapshot.account.balance}, self.weights())

    async def _tick(self) -> None:
        snapshot, patterns = self._snapshot(), self._preferred
        self._ticks += 1
        count = len(snapshot.streams)
        if count and (self._ticks % RESAMPLE_TICKS == 0 or count > 1.05 * self._sampled_among):
            self._sampled_among = count
            is_preferred = (lambda name: matches(name, patterns)) if patterns else snapshot.is_own
            self._traces.trace(sample(snapshot.streams, is_preferred))
        if abs(snapshot.time - self._recorded_at) >= SAMPLE_SECONDS:
            self.record_sample()

    def _record_forecast(self, series: Series, result: GroupForecast, scenarios: Floats) -> None:
        try:
            self._traces.record_forecast(series, result, scenarios)
        except Exception as error:  # a failure to trace must not cost the submission
            self._events.fault("tracing_failed", series.name, error)
