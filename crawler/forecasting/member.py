"""A strategy in one stream's ensemble, behind a guard."""

from collections.abc import Callable, Sequence
from typing import Any

from crawler.forecasting.registry import strategy_class
from crawler.forecasting.settings import MemberSettings
from strategies import Distribution, Series, Strategy

FIRST_REST, LONGEST_REST = 8, 512
FIRST_FIT_AT = 48

Complaint = Callable[[str, str, object], None]
"""Told of a fault: the event, its subject and the reason."""


class Member:
    """One that fails loses its vote for a while, longer each time, and then starts afresh."""

    def __init__(self, settings: MemberSettings, seed: int, complain: Complaint) -> None:
        self.settings = settings
        self.strategy: Strategy | None = None
        self._seed, self._complain = seed, complain
        self._returns_at = 0
        self._rest = FIRST_REST
        self._next_fit = FIRST_FIT_AT

    def learn(self, series: Series, fresh: int) -> None:
        try:
            if self.strategy is not None:
                self.strategy.learn(series, fresh)
            elif series.count >= self._returns_at:
                self.strategy = self._build()
                self._next_fit = FIRST_FIT_AT
                self.strategy.learn(series, len(series.values))
        except Exception as error:
            self.fail(series, error)

    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution] | None:
        if self.strategy is None:
            return None
        try:
            forecasts = self.strategy.forecast(series, steps)
            if len(forecasts) != len(steps):
                raise ValueError(f"{len(forecasts)} forecasts for {len(steps)} steps")
            for forecast in forecasts:
                if not forecast.values.shape == forecast.levels.shape == (len(forecast.values) or -1,):
                    raise ValueError("a distribution's values and levels do not pair up")
        except Exception as error:
            self.fail(series, error)
            return None
        return forecasts

    def fail(self, series: Series, reason: object) -> None:
        if isinstance(reason, BaseException):
            reason = f"{type(reason).__name__}: {reason}"
        self._complain("strategy_failed", series.name, f"{self.settings.name}: {reason}")
        self.strategy = None
        self._returns_at = series.count + self._rest
        self._rest = min(2 * self._rest, LONGEST_REST)

    def claim_fit(self, count: int) -> bool:
        """Whether a slow fit is due; if so, the caller must run it. Young streams are refitted sooner."""
        if count < self._next_fit or self.strategy is None or not self.strategy.refit_every:
            return False
        self._next_fit = count + min(self.strategy.refit_every, 2 * count)
        return True

    def state(self) -> dict[str, Any] | None:
        if self.strategy is None:
            return None
        return {"strategy": self.strategy.state(), "next_fit": self._next_fit}

    def restore(self, state: dict[str, Any]) -> None:
        self.strategy = self._build()
        self.strategy.restore(state["strategy"])
        self._next_fit = state["next_fit"]

    def _build(self) -> Strategy:
        return strategy_class(self.settings.strategy)(self.settings.options, self._seed)
