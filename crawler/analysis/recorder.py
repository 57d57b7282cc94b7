"""Records the report's data during a backtest."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from crawler.analysis.leads import Lead
from crawler.analysis.report_data import ReportData, read_report_data
from crawler.analysis.scorer import HorizonScores
from crawler.analysis.target_scorer import TargetScorer
from crawler.analysis.timeline import Timeline
from crawler.analysis.traces import TraceRecorder, sample
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import Stream
from crawler.game.names import Horizon
from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from strategies.z_streams import z_dimension


class ReportOptions(NamedTuple):
    """What to record of one run: the streams to trace, and how many samples the timeline has."""

    traced: Collection[str]
    samples: int
    z2_streams: bool
    """Whether to trace its z2 streams too."""


class BacktestRecorder:
    """A monitor that gathers the report's timeline and traces during one backtest run."""

    def __init__(
        self, crawler: Crawler, engine: Engine, names: Collection[str], end: float, options: ReportOptions
    ) -> None:
        self._snapshot, self._engine, self._options = crawler.snapshot, engine, options
        self._weight_sample = sample(names)
        self._database = Database(None)
        self._traces, self._timeline = TraceRecorder(self._database, np.random.default_rng(0)), Timeline(self._database)
        self._traces.trace(options.traced)
        self._spacing, self._next_sample_at = (end - engine.clock.now()) / options.samples, -np.inf
        crawler.on_forecast.append(self._traces.record_forecast)
        engine.on_arrival.append(self._record_arrival)

    def finish(self, scores_by_horizon: Mapping[Horizon, HorizonScores], targets: TargetScorer) -> ReportData:
        """The data, in which horizons and steps are keyed by `str(lead)` until `relabel` is called."""
        self._record_sample()
        snapshot = self._snapshot()
        z2_streams = [name for name in sample(snapshot.streams) if self._options.z2_streams and z_dimension(name) == 2]
        self._traces.trace([*self._options.traced, *z2_streams])
        self._traces.record_points(snapshot.series(self._traces.traced))
        self._database.save()
        data = read_report_data(self._database.connection)
        self._database.close()
        # The scorer has seen every outcome, and the traces only a sample.
        data.calibration.clear()
        for horizon, scores in scores_by_horizon.items():
            if scores.percentiles:
                data.count_outcomes(horizon.delay, scores.percentiles)
        for (_, lead), outcomes in targets.outcomes():
            if len(outcomes.rows):
                data.count_outcomes(str(lead), outcomes.percentiles)
        for name, lead, fan in targets.fans():
            data.traces[name].fans[str(lead)] = fan
        return data

    def _record_arrival(self, stream: Stream) -> None:
        if self._engine.clock.now() >= self._next_sample_at:
            self._record_sample()

    def _record_sample(self) -> None:
        now, balances = self._engine.clock.now(), {each.name: each.balance for each in self._engine.players.values()}
        self._timeline.record(now, balances, self._snapshot().mean_weights(self._weight_sample))
        self._next_sample_at = now + self._spacing


def relabel(data: ReportData, labels: Mapping[Lead, str]) -> ReportData:
    """Key the horizons and steps by their labels, which depend on all the runs' calendars, and put all in order."""
    keys: dict[int | str, int | str] = {}
    for lead, label in labels.items():
        keys |= {int(lead.size): int(lead.size)} if lead.kind == "delay" else {str(lead): label}
    data.calibration = {new: data.calibration[old] for old, new in keys.items() if old in data.calibration}
    for trace in data.traces.values():
        trace.fans = {new: trace.fans[old] for old, new in keys.items() if old in trace.fans}
    return data
