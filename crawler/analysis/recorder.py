"""Records a match's history for the report."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from crawler.analysis.report_data import ReportData, read_report_data
from crawler.analysis.scorer import HorizonScores
from crawler.analysis.timeline import Timeline, mean_weights
from crawler.analysis.traces import TraceRecorder, sample
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import Stream
from crawler.game.names import Horizon
from crawler.play.context import Context
from crawler.play.stream_state import StreamState
from crawler.runtime.database import Database


class ReportOptions(NamedTuple):
    """What to record of one match."""

    traced: Collection[str]
    samples: int
    pairs: bool
    """Whether to trace its z2 streams too."""


class BacktestRecorder:
    def __init__(
        self, context: Context, engine: Engine, names: Collection[str], end: float, options: ReportOptions
    ) -> None:
        self._context, self._engine, self._options, self._weight_sample = context, engine, options, sample(names)
        self._database = Database(None)
        self._traces, self._timeline = TraceRecorder(self._database, np.random.default_rng(0)), Timeline(self._database)
        self._traces.trace(options.traced)
        self._spacing, self._next_sample_at = (end - context.clock.now()) / options.samples, -np.inf
        context.on_forecast.append(self._traces.record_forecast)
        engine.on_arrival.append(self._record_arrival)

    def finish(self, scores_by_horizon: Mapping[Horizon, HorizonScores]) -> ReportData:
        self._record_sample()
        pairs = [name for name in sample(self._context.streams) if self._options.pairs and name.startswith("z2~")]
        self._traces.trace([*self._options.traced, *pairs])
        self._traces.record_points(self._followed(self._traces.traced))
        self._database.save()
        data = read_report_data(self._database.connection)
        self._database.close()
        # The scorekeeper has seen every outcome, and the tracer only a sample.
        data.calibration.clear()
        for horizon, scores in scores_by_horizon.items():
            if scores.percentiles:
                data.count_outcomes(horizon.delay, scores.percentiles)
        return data

    def _record_arrival(self, stream: Stream) -> None:
        if self._context.clock.now() >= self._next_sample_at:
            self._record_sample()

    def _record_sample(self) -> None:
        now, balances = self._context.clock.now(), {each.name: each.balance for each in self._engine.players.values()}
        self._timeline.note(now, balances, mean_weights(self._followed(self._weight_sample)))
        self._next_sample_at = now + self._spacing

    def _followed(self, names: Collection[str]) -> list[StreamState]:
        return [self._context.streams[name] for name in names if name in self._context.streams]
