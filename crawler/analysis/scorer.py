"""Scores each forecast of a backtest against the points that arrive while it is live."""

from array import array
from collections import deque
from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np

from crawler.analysis.error_bars import standard_error
from crawler.analysis.scores import Outcomes, accuracy
from crawler.exchange.embedded.state import Player, Stream
from crawler.exchange.interface import Earnings
from crawler.forecasting.group import GroupForecast
from crawler.game.names import Horizon
from crawler.game.rules import Terms
from crawler.game.scenario_scores import score_scenarios
from strategies import Series
from strategies.calendars import LATENCY
from strategies.compiled import Floats


@dataclass(frozen=True)
class HorizonResult:
    """One horizon's scores over a backtest. `crps_error` and `winnings_error` are standard errors."""

    stream: str
    delay: int
    scored: int
    crps: float
    crps_error: float
    naive_error: float
    """The mean absolute error of the last known value, which is that forecast's CRPS."""
    coverage: dict[int, float]
    settlements: int
    winnings: float
    """Without the subsidy."""
    winnings_error: float
    subsidy: float
    weights: dict[str, float]
    series: str = ""
    """The stream's name in its file."""


@dataclass(slots=True)
class HorizonScores:
    """One horizon's forecasts that are in quarantine or live, and its scores so far."""

    forecasts: deque[tuple[float, Floats, float, float]] = field(default_factory=deque)
    """When each goes live, its scenarios, and the time and value of the newest point that it knew."""
    made_at: array = field(default_factory=lambda: array("d"))
    met_at: array = field(default_factory=lambda: array("d"))
    crps: array = field(default_factory=lambda: array("d"))
    naive: array = field(default_factory=lambda: array("d"))
    percentiles: array = field(default_factory=lambda: array("d"))
    running_skill: array = field(default_factory=lambda: array("d"))
    overlaps: int = 0
    """The sum over the outcomes of the forecasts that were live or in quarantine."""

    @property
    def pay(self) -> Floats:
        return np.diff(self.running_skill, prepend=0.0)

    def outcomes(self, times: Floats) -> Outcomes:
        """The scores by row of the recording that has these times."""
        rows = times.searchsorted(self.made_at), times.searchsorted(self.met_at)
        return Outcomes(*rows, np.array(self.crps), np.array(self.percentiles), self.pay)


class ForecastScorer:
    """A listener to a backtest's forecasts and arrivals, which scores each arrival against the live forecast."""

    def __init__(self, terms: Terms, player: Player, rng: np.random.Generator) -> None:
        self._terms, self._player = terms, player
        self._tie_breaks = chain.from_iterable(rng.random(256).tolist() for _ in count())
        self.scores_by_horizon: dict[Horizon, HorizonScores] = {}

    def record_forecast(self, series: Series, result: GroupForecast, scenarios: Floats) -> None:
        forecast, horizon = result.forecast, Horizon(series.name, result.forecast.delay)
        scores = self.scores_by_horizon.get(horizon) or self.scores_by_horizon.setdefault(horizon, HorizonScores())
        unplaced = scenarios if self._terms.rules == "nearest" else forecast.scenarios(len(scenarios))
        made_at = series.times.item(-1)
        scores.forecasts.append((made_at + LATENCY + forecast.delay, unplaced, made_at, series.values.item(-1)))

    def record_arrival(self, stream: Stream) -> None:
        time, truth = stream.times[-1], stream.values[-1]
        for pool in stream.pools.values():
            scores = self.scores_by_horizon.get(pool.horizon)
            if scores is None:
                continue
            forecasts = scores.forecasts
            while len(forecasts) > 1 and forecasts[1][0] <= time:
                forecasts.popleft()
            live_at, scenarios, made_at, last_known = forecasts[0]
            if live_at <= time:
                crps, percentile = score_scenarios(scenarios, truth, next(self._tie_breaks))
                earned = self._player.earnings.get(pool.horizon)
                scores.made_at.append(made_at)
                scores.met_at.append(time)
                scores.crps.append(crps)
                scores.naive.append(abs(truth - last_known))
                scores.percentiles.append(percentile)
                scores.running_skill.append(earned.skill if earned else 0.0)
                scores.overlaps += len(forecasts)

    def result(self, horizon: Horizon, weights: dict[str, float]) -> HorizonResult:
        scores = self.scores_by_horizon.get(horizon) or HorizonScores()
        earned = self._player.earnings.get(horizon) or Earnings()
        scored = len(scores.crps)
        overlap = round(scores.overlaps / max(scored, 1))
        return HorizonResult(
            *horizon,
            **accuracy(np.array(scores.crps), np.array(scores.naive), np.array(scores.percentiles), overlap),
            settlements=earned.settlements,
            winnings=earned.skill,
            winnings_error=scored * standard_error(scores.pay, overlap),
            subsidy=earned.subsidy,
            weights=weights,
        )
