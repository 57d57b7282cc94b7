"""One group of recorded streams, played by the daemon's own code on a virtual clock."""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from crawler.analysis.leads import Lead, Spacing, target_leads
from crawler.analysis.predictions import PredictionLog, PredictionPairs
from crawler.analysis.recorder import BacktestRecorder, ReportOptions
from crawler.analysis.report_data import ReportData
from crawler.analysis.scorer import ForecastScorer, HorizonResult
from crawler.analysis.scores import Outcomes
from crawler.analysis.target_scorer import TargetScorer
from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.embedded.state import Stream
from crawler.exchange.feeds.replay import Replay
from crawler.exchange.settings import ExchangeSettings
from crawler.files import Recording
from crawler.forecasting.group import GroupForecast
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.sandbox import BlockingWorkers
from crawler.game.names import Horizon
from crawler.play.context import Plan
from crawler.play.crawler import REWARD_SECONDS, Crawler
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from crawler.watch.alerts import Alert
from strategies import Series
from strategies.calendars import LATENCY
from strategies.compiled import Floats

PLAYER = "crawler"
POINTS_BETWEEN_SYNCS = 4
ROWS_A_REPORT = 16


@dataclass(frozen=True)
class RunResult:
    """The outcome of one backtest run."""

    horizons: list[HorizonResult]
    targets: dict[tuple[str, Lead], dict[str, Any]]
    """The accuracy of each stream at each horizon and step."""
    outcomes: dict[tuple[str, Lead], Outcomes]
    """Every score of each recorded stream at each lead. Empty unless they were kept."""
    lags: dict[tuple[str, Lead], int]
    spacings: list[Spacing]
    balances: dict[str, float]
    faults: Counter[tuple[str, str]]
    """How often each event happened for each reason."""
    predictions: list[PredictionPairs]
    """Empty unless they were recorded."""
    post_calls: Counter[str]
    post_microseconds: Counter[str]
    report_data: ReportData | None
    alerts: list[Alert]


class BacktestRun:
    """A crawler and an embedded exchange that play one group of recordings on a virtual clock.

    The crawler is told of each arrival and takes its turn a second later, where live it would have polled.
    """

    def __init__(self, recordings: Sequence[Recording], plan: Plan, settings: ExchangeSettings) -> None:
        self.recordings = {recording.name: recording for recording in recordings}
        start = min(recording.times[0] for recording in recordings) - 1
        self._end = max(recording.times[-1] for recording in recordings) + LATENCY + 0.5
        seconds_per_row = (self._end - start) / max(len(recording.times) for recording in recordings)
        interval_scale = max(POINTS_BETWEEN_SYNCS * seconds_per_row / REWARD_SECONDS, 1.0)
        exchange_rng, crawler_rng, tie_rng = np.random.default_rng(plan.seed).spawn(3)
        self._driver, self._events, self._database = VirtualDriver(start), LogAggregator(), Database(None)
        clock, workers = self._driver, InlineWorkers()
        settings = settings.model_copy(update={"lifetime_hours": math.inf})
        self.engine, jobs = create_exchange(settings, clock, exchange_rng, workers, interval_scale=10 * interval_scale)
        client = self._client = EmbeddedClient(self.engine, PLAYER, PLAYER)
        self.crawler = Crawler(plan, clock, crawler_rng, client, self._database, workers, self._events, BlockingWorkers)
        self.crawler.context.recordings = self.recordings
        self._leads = target_leads(plan.targets)
        self._target_scorer = TargetScorer(self.recordings, self._leads, settings.scenarios, tie_rng.spawn(1)[0])
        self._alerts: dict[str, Alert] = {}
        self.crawler.watcher.alerts.on_change.append(lambda alert: self._alerts.update({alert.id: alert}))
        if self._leads:  # otherwise any targets are the watcher's
            self.crawler.on_targets.append(self._target_scorer.record_forecasts)
        self._predictions = PredictionLog(self.recordings)
        self._recorder: BacktestRecorder | None = None
        self.scorer = ForecastScorer(self.engine.terms, self.engine.players[PLAYER], tie_rng)
        self.crawler.on_forecast.append(self.scorer.record_forecast)
        self.engine.on_arrival += [self.scorer.record_arrival, self._announce]
        # The replay comes last, so that a turn due at the moment of the next row does not see that row.
        self._jobs = [*self.crawler.jobs(interval_scale), *jobs, Replay(self.engine, recordings).job(every=0)]

    def play(self, keep_outcomes: bool = False) -> RunResult:
        async def to_the_end() -> None:
            await self._driver.drive(self._jobs, self._end)
            await self.crawler.sync_rewards()

        with contextlib.closing(self._database), contextlib.closing(self.crawler.groups), threadpool_limits(1):
            self._driver.run(to_the_end())
        snapshot = self.crawler.snapshot()
        played = (Horizon(name, delay) for name in snapshot.streams for delay in snapshot.delays)
        horizons = [self.scorer.result(horizon, snapshot.weights(horizon)) for horizon in played]
        balances = {player.name: player.balance for player in self.engine.players.values()}
        steps = [group.post_processors for group in self.crawler.groups.all()]
        outcomes = dict(self._target_scorer.outcomes())
        targets = {key: self._target_scorer.accuracy(key[0], each) for key, each in outcomes.items()}
        for (name, delay), scores in self.scorer.scores_by_horizon.items():
            if name in self.recordings:
                outcomes[name, Lead("delay", delay)] = scores.outcomes(self.recordings[name].times)
        return RunResult(
            horizons,
            targets,
            outcomes if keep_outcomes else {},
            {key: each.lag for key, each in outcomes.items()},
            [Spacing.of(each.calendar) for each in snapshot.series(self.recordings)],
            balances,
            self._events.unreported_faults(),
            list(self._predictions.pairs(outcomes)),
            sum((each.calls for each in steps), Counter()),
            sum((each.microseconds for each in steps), Counter()),
            self._recorder.finish(self.scorer.scores_by_horizon, self._target_scorer) if self._recorder else None,
            list(self._alerts.values()),
        )

    def record_report_data(self, options: ReportOptions) -> None:
        self._recorder = BacktestRecorder(self.crawler, self.engine, self.recordings, self._end, options)
        self._target_scorer.trace(options.traced)

    def record_predictions(self) -> None:
        def record_targets(pipeline: Pipeline, results: list[GroupForecast]) -> None:
            for lead, result in zip(self._leads, results, strict=True):
                self._predictions.record(pipeline.series, lead, result)

        self.crawler.on_forecast.append(self._predictions.record_forecast)
        if self._leads:
            self.crawler.on_targets.append(record_targets)

    def record_scenarios(self) -> dict[str, Floats]:
        """Return an array [row, delay, scenario] for each stream, which `play` fills in; NaN means no new forecast."""
        terms = self.engine.terms
        shape = (len(terms.delays), terms.scenarios)
        recorded = {name: np.full((len(each.times), *shape), np.nan) for name, each in self.recordings.items()}

        def record(series: Series, result: GroupForecast, scenarios: Floats) -> None:
            if series.name in self.recordings:  # a z-stream has no file
                row = self.recordings[series.name].times.searchsorted(series.times[-1])
                recorded[series.name][row, terms.delays.index(result.forecast.delay)] = scenarios

        self.crawler.on_forecast.append(record)
        return recorded

    def _announce(self, stream: Stream) -> None:
        self.crawler.announce(stream.name, self._client.listing(stream.name), stream.times[-1] + LATENCY)


def play_group(
    recordings: Sequence[Recording],
    plan: Plan,
    settings: ExchangeSettings,
    scenario_files: dict[str, Path],
    options: ReportOptions | None = None,
    keep_outcomes: bool = False,
    on_rows: Callable[[int], None] | None = None,
) -> RunResult:
    """Play one group of recordings, and write the scenarios of the streams in `scenario_files`."""
    run = BacktestRun(recordings, plan, settings)
    recorded = run.record_scenarios() if scenario_files else {}
    if any(each.group for each in recordings) or any(entry.confidence for entry in plan.strategies):
        run.record_predictions()
    if options:
        run.record_report_data(options)
    if on_rows:
        rows = itertools.count(1)
        run.engine.on_arrival.append(lambda stream: None if next(rows) % ROWS_A_REPORT else on_rows(ROWS_A_REPORT))
    result = run.play(keep_outcomes)
    for name, scenarios in recorded.items():
        np.savez(scenario_files[name], scenarios=scenarios)
    return result
