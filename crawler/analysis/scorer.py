"""Scores each forecast of a backtest against the points that arrive while it is live."""

from array import array
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from crawler.analysis.scores import coverage, score_scenarios, standard_error
from crawler.exchange.embedded.state import Player, Stream
from crawler.exchange.interface import Earnings
from crawler.forecasting.group import GroupForecast
from crawler.game.names import Horizon
from crawler.game.rules import Terms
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


@dataclass(slots=True)
class HorizonScores:
    """One horizon's forecasts that are in quarantine or live, and its scores so far."""

    forecasts: deque[tuple[float, Floats, float]] = field(default_factory=deque)
    crps: array = field(default_factory=lambda: array("d"))
    naive: array = field(default_factory=lambda: array("d"))
    percentiles: array = field(default_factory=lambda: array("d"))
    running_skill: array = field(default_factory=lambda: array("d"))
    max_overlap: int = 1


class ForecastScorer:
    """A listener to a backtest's forecasts and arrivals, which scores each arrival against the live forecast."""

    def __init__(self, terms: Terms, player: Player, rng: np.random.Generator) -> None:
        self._terms, self._player, self._rng = terms, player, rng
        self.scores_by_horizon: dict[Horizon, HorizonScores] = {}

    def record_forecast(self, series: Series, result: GroupForecast, scenarios: Floats) -> None:
        forecast, horizon = result.forecast, Horizon(series.name, result.forecast.delay)
        scores = self.scores_by_horizon.get(horizon) or self.scores_by_horizon.setdefault(horizon, HorizonScores())
        unplaced = scenarios if self._terms.rules == "nearest" else forecast.scenarios(len(scenarios))
        scores.forecasts.append((series.times[-1] + LATENCY + forecast.delay, unplaced, series.values[-1]))

    def record_arrival(self, stream: Stream) -> None:
        time, truth = stream.times[-1], stream.values[-1]
        for pool in stream.pools.values():
            scores = self.scores_by_horizon.get(pool.horizon)
            if scores is None:
                continue
            while len(scores.forecasts) > 1 and scores.forecasts[1][0] <= time:
                scores.forecasts.popleft()
            live_at, scenarios, last_known = scores.forecasts[0]
            if live_at <= time:
                crps, percentile = score_scenarios(scenarios, truth, self._rng.random())
                earned = self._player.earnings.get(pool.horizon) or Earnings()
                scores.crps.append(crps)
                scores.naive.append(abs(truth - last_known))
                scores.percentiles.append(percentile)
                scores.running_skill.append(earned.skill)
                scores.max_overlap = max(scores.max_overlap, len(scores.forecasts))

    def result(self, horizon: Horizon, weights: dict[str, float]) -> HorizonResult:
        scores = self.scores_by_horizon.get(horizon) or HorizonScores()
        earned = self._player.earnings.get(horizon) or Earnings()
        scored = len(scores.crps)
        pay = np.diff(scores.running_skill, prepend=0.0)
        return HorizonResult(
            *horizon,
            scored=scored,
            crps=float(np.mean(scores.crps)) if scored else np.nan,
            crps_error=standard_error(np.array(scores.crps), scores.max_overlap),
            naive_error=float(np.mean(scores.naive)) if scored else np.nan,
            coverage=coverage(np.array(scores.percentiles)),
            settlements=earned.settlements,
            winnings=earned.skill,
            winnings_error=scored * standard_error(pay, scores.max_overlap),
            subsidy=earned.subsidy,
            weights=weights,
        )
