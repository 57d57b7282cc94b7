"""One group of recorded streams, played by the daemon's own code on a virtual clock."""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from crawler.analysis.history import History
from crawler.analysis.predictions import Pairs, Predictions
from crawler.analysis.recorder import Detail, Recorder
from crawler.analysis.scorekeeper import HorizonResult, Scorekeeper
from crawler.exchange.embedded.books import Stream
from crawler.exchange.embedded.house import open_house
from crawler.exchange.embedded.seat import Seat
from crawler.exchange.feeds.replay import Replay, Track
from crawler.exchange.interface import Listing
from crawler.exchange.settings import ExchangeSettings
from crawler.forecasting.arrivals import LATENCY
from crawler.forecasting.sandbox import BlockingWorkers
from crawler.game.forecast import Forecast
from crawler.game.names import Horizon
from crawler.play.context import Plan
from crawler.play.crawler import REWARD_SECONDS, Crawler
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from strategies import Series
from strategies.compiled import Floats

PLAYER = "crawler"
POINTS_BETWEEN_CHORES = 4


@dataclass(frozen=True)
class MatchResult:
    horizons: list[HorizonResult]
    balances: dict[str, float]
    faults: Counter[tuple[str, str]]
    """How often each event happened for each reason."""
    predictions: list[Pairs]
    """Empty unless they were recorded."""
    post_calls: Counter[str]
    post_microseconds: Counter[str]
    history: History | None


class Match:
    """The daemon is told of each arrival and serves it a second later, where live it would have polled."""

    def __init__(self, tracks: Sequence[Track], plan: Plan, settings: ExchangeSettings) -> None:
        self.tracks = {track.name: track for track in tracks}
        start = min(track.times[0] for track in tracks) - 1
        self._end = max(track.times[-1] for track in tracks) + LATENCY + 0.5
        mean_gap = (self._end - start) / max(len(track.times) for track in tracks)
        pace = max(POINTS_BETWEEN_CHORES * mean_gap / REWARD_SECONDS, 1.0)
        house_rng, crawler_rng, tie_rng = np.random.default_rng(plan.seed).spawn(3)
        self._driver, self._events, self._database = VirtualDriver(start), LogAggregator(), Database(None)
        workers = InlineWorkers()
        settings = settings.model_copy(update={"lifetime_hours": math.inf})
        self.engine, house_jobs = open_house(settings, self._driver, house_rng, workers, pace=10 * pace)
        seat = Seat(self.engine, PLAYER, PLAYER)
        self.crawler = Crawler(
            plan, self._driver, crawler_rng, seat, self._database, workers, self._events, worker_factory=BlockingWorkers
        )
        self._predictions = Predictions(self.tracks)
        self._recorder: Recorder | None = None
        self.scorekeeper = Scorekeeper(self.engine.terms, self.engine.players[PLAYER], tie_rng)
        self.crawler.context.watchers.append(self.scorekeeper.note_forecast)
        self.engine.on_arrival += [self.scorekeeper.note_arrival, self._announce]
        # The replay comes last, so that a turn due at the moment of the next row does not see that row.
        self._jobs = [*self.crawler.jobs(pace), *house_jobs, Replay(self.engine, tracks).job(every=0)]

    def play(self) -> MatchResult:
        async def to_the_end() -> None:
            await self._driver.drive(self._jobs, self._end)
            await self.crawler.sync_rewards()

        with contextlib.closing(self._database), contextlib.closing(self.crawler.rounds), threadpool_limits(1):
            self._driver.run(to_the_end())
        horizons = []
        for name, stream in self.crawler.context.followed.items():
            standings = stream.pipeline.member_scores() if stream.pipeline else []
            for delay in self.crawler.context.delays():
                weights = {member: weight for at, member, weight, _ in standings if at == delay}
                horizons.append(self.scorekeeper.result(Horizon(name, delay), weights))
        balances = {player.name: player.balance for player in self.engine.players.values()}
        steps = [group.post_processors for group in self.crawler.rounds.groups]
        return MatchResult(
            horizons,
            balances,
            self._events.unreported_faults(),
            list(self._predictions.pairs()),
            sum((each.calls for each in steps), Counter()),
            sum((each.microseconds for each in steps), Counter()),
            self._recorder.finish(self.scorekeeper.cards) if self._recorder else None,
        )

    def record_history(self, detail: Detail) -> None:
        self._recorder = Recorder(self.crawler.context, self.engine, self.tracks, self._end, detail)

    def record_predictions(self) -> None:
        self.crawler.context.watchers.append(self._predictions.note_forecast)
        self.crawler.context.reviewers.append(self._predictions.note_verdict)

    def record_scenarios(self) -> dict[str, Floats]:
        """Arrays [row, delay, scenario] that playing will fill in; NaN where there was no new forecast."""
        terms = self.engine.terms
        shape = (len(terms.delays), terms.scenarios)
        recorded = {name: np.full((len(track.times), *shape), np.nan) for name, track in self.tracks.items()}

        def record(series: Series, forecast: Forecast, scenarios: Floats) -> None:
            if series.name in self.tracks:  # a z-stream has no file
                row = self.tracks[series.name].times.searchsorted(series.times[-1])
                recorded[series.name][row, terms.delays.index(forecast.delay)] = scenarios

        self.crawler.context.watchers.append(record)
        return recorded

    def _announce(self, stream: Stream) -> None:
        self.crawler.announce(stream.name, Listing(stream.budget), stream.times[-1] + LATENCY)


def play_match(
    tracks: Sequence[Track],
    plan: Plan,
    settings: ExchangeSettings,
    scenario_files: dict[str, Path],
    is_panel: bool = False,
    detail: Detail | None = None,
    on_row: Callable[[], None] | None = None,
) -> MatchResult:
    match = Match(tracks, plan, settings)
    recorded = match.record_scenarios() if scenario_files else {}
    if is_panel or any(entry.confidence for entry in plan.strategies):
        match.record_predictions()
    if detail:
        match.record_history(detail)
    if on_row:
        match.engine.on_arrival.append(lambda stream: on_row())
    result = match.play()
    for name, scenarios in recorded.items():
        np.savez(scenario_files[name], scenarios=scenarios)
    return result
