"""Watches a backtest, and scores each forecast against the points that it would have met."""

from array import array
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from crawler.analysis.scores import coverage, score_scenarios, standard_error
from crawler.exchange.embedded.books import Player, Stream
from crawler.exchange.interface import Earnings
from crawler.forecasting.arrivals import LATENCY
from crawler.game.forecast import Forecast
from crawler.game.names import Horizon
from crawler.game.rules import Terms
from strategies import Series
from strategies.compiled import Floats


@dataclass(frozen=True)
class HorizonResult:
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
class Card:
    """One horizon's forecasts that are waiting or live, and the scores so far."""

    forecasts: deque[tuple[float, Floats, float]] = field(default_factory=deque)
    times: array = field(default_factory=lambda: array("d"))
    crps: array = field(default_factory=lambda: array("d"))
    naive: array = field(default_factory=lambda: array("d"))
    percentiles: array = field(default_factory=lambda: array("d"))
    medians: array = field(default_factory=lambda: array("d"))
    running_skill: array = field(default_factory=lambda: array("d"))
    most_waiting: int = 1


class Scorekeeper:
    def __init__(self, terms: Terms, player: Player, rng: np.random.Generator) -> None:
        self._terms, self._player, self._rng = terms, player, rng
        self.cards: dict[Horizon, Card] = {}

    def note_forecast(self, series: Series, forecast: Forecast, scenarios: Floats) -> None:
        horizon = Horizon(series.name, forecast.delay)
        card = self.cards.get(horizon) or self.cards.setdefault(horizon, Card())
        honest = scenarios if self._terms.rules == "nearest" else forecast.scenarios(len(scenarios))
        card.forecasts.append((series.times[-1] + LATENCY + forecast.delay, honest, series.values[-1]))

    def note_arrival(self, stream: Stream) -> None:
        time, truth = stream.times[-1], stream.values[-1]
        for pool in stream.pools.values():
            card = self.cards.get(pool.horizon)
            if card is None:
                continue
            while len(card.forecasts) > 1 and card.forecasts[1][0] <= time:
                card.forecasts.popleft()
            live_at, scenarios, last_known = card.forecasts[0]
            if live_at <= time:
                crps, percentile = score_scenarios(scenarios, truth, self._rng.random())
                earned = self._player.earnings.get(pool.horizon) or Earnings()
                card.times.append(time)
                card.crps.append(crps)
                card.naive.append(abs(truth - last_known))
                card.percentiles.append(percentile)
                card.medians.append(scenarios[len(scenarios) // 2])
                card.running_skill.append(earned.total - earned.subsidy)
                card.most_waiting = max(card.most_waiting, len(card.forecasts))

    def result(self, horizon: Horizon, weights: dict[str, float]) -> HorizonResult:
        card = self.cards.get(horizon) or Card()
        earned = self._player.earnings.get(horizon) or Earnings()
        scored = len(card.crps)
        pay = np.diff(card.running_skill, prepend=0.0)
        return HorizonResult(
            *horizon,
            scored=scored,
            crps=float(np.mean(card.crps)) if scored else np.nan,
            crps_error=standard_error(np.array(card.crps), card.most_waiting),
            naive_error=float(np.mean(card.naive)) if scored else np.nan,
            coverage=coverage(np.array(card.percentiles)),
            settlements=earned.settlements,
            winnings=earned.total - earned.subsidy,
            winnings_error=scored * standard_error(pay, card.most_waiting),
            subsidy=earned.subsidy,
            weights=weights,
        )
