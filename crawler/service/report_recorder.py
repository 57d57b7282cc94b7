"""Records the live daemon's history for `crawler report`."""

import contextlib

import numpy as np

from crawler.analysis.timeline import Timeline, mean_weights
from crawler.analysis.traces import TraceRecorder, sample
from crawler.exchange.interface import ExchangeError
from crawler.exchange.remote.leaderboard import fetch_leaderboard
from crawler.exchange.remote.retrying import RetryingClient
from crawler.game.forecast import Forecast
from crawler.play.crawler import Crawler
from crawler.play.stream_state import StreamState
from crawler.runtime.database import Database, has_table
from crawler.runtime.jobs import Job
from crawler.runtime.settings import matches
from strategies import Series
from strategies.compiled import Floats

TICK_SECONDS = 2.0
MOMENT_SECONDS = 10.0
RESAMPLE_TICKS = 150
LEADERBOARD_SECONDS = 60.0
MAX_PLAYERS = 8


class ReportRecorder:
    def __init__(self, crawler: Crawler, database: Database, name: str, favoured: tuple[str, ...]) -> None:
        self._crawler, self._connection, self._name, self._favoured = crawler, database.connection, name, favoured
        self._traces, self._timeline = TraceRecorder(database, np.random.default_rng()), Timeline(database)
        crawler.context.on_forecast.append(self._record_forecast)
        self._ticks, self._sampled_among, self._noted_at = 0, 0, -np.inf
        self._remote_leaders: dict[str, float] = {}

    def job(self) -> Job:
        return Job("chronicle", self._tick, TICK_SECONDS, wall_clock=True)

    def leaderboard_job(self, http: RetryingClient) -> Job:
        """For play on another host, which need not have a leaderboard."""

        async def ask() -> None:
            with contextlib.suppress(ExchangeError):
                self._remote_leaders = await fetch_leaderboard(http, MAX_PLAYERS)

        return Job("leaderboard", ask, LEADERBOARD_SECONDS)

    def weights(self) -> dict[str, float]:
        """Over the traced streams, which stand for all. Z-streams have a strategy to themselves."""
        traced = self._traced()
        return mean_weights([stream for stream in traced if "~" not in stream.name] or traced)

    def record_sample(self) -> None:
        self._traces.record_points(self._traced())
        if account := self._crawler.rewards.account:
            self._noted_at = self._crawler.context.clock.now()
            self._timeline.note(self._noted_at, self._rivals() | {self._name: account.balance}, self.weights())

    async def _tick(self) -> None:
        followed = self._crawler.context.streams
        self._ticks += 1
        if followed and (self._ticks % RESAMPLE_TICKS == 0 or len(followed) > 1.05 * self._sampled_among):
            self._sampled_among = len(followed)
            self._traces.trace(sample(followed, self._is_favoured))
        if abs(self._crawler.context.clock.now() - self._noted_at) >= MOMENT_SECONDS:
            self.record_sample()

    def _record_forecast(self, series: Series, forecast: Forecast, scenarios: Floats) -> None:
        try:
            self._traces.record_forecast(series, forecast, scenarios)
        except Exception as error:  # a chart is not worth a submission
            self._crawler.context.events.fault("tracing_failed", series.name, error)

    def _traced(self) -> list[StreamState]:
        followed = self._crawler.context.streams
        return [followed[name] for name in self._traces.traced if name in followed]

    def _is_favoured(self, name: str) -> bool:
        if self._favoured:
            return matches(name, self._favoured)
        return self._crawler.context.streams[name].listing.own

    def _rivals(self) -> dict[str, float]:
        leaders = self._remote_leaders
        if has_table(self._connection, "exchange_players"):
            query = "SELECT name, balance FROM exchange_players WHERE balance != 0 ORDER BY 2 DESC LIMIT ?"
            leaders = dict(self._connection.execute(query, [MAX_PLAYERS]))
        return {name: balance for name, balance in leaders.items() if name != self._name}
