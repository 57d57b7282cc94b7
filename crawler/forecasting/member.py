"""A strategy in one stream's ensemble, behind a guard."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from crawler.forecasting.settings import MemberSettings
from strategies import Distribution, Series, Strategy
from strategies.loading import described

FIRST_REST, MAX_REST = 8, 512
FIRST_FIT_AT = 48

FaultCallback = Callable[[str, str, object], None]
"""Told of a fault: the event, its subject and the reason."""


class Member(ABC):
    """One that fails loses its vote for a while, longer each time, and then starts afresh."""

    def __init__(self, settings: MemberSettings, refits_kept: int, seed: int, on_fault: FaultCallback) -> None:
        self.settings = settings
        self.life = 0
        """Rises with each failure, so that a fit for an earlier life is not adopted."""
        self.is_resting = False
        self.shared_fit: object = None
        """Which of the group's fits it has adopted."""
        self._refits_kept, self._seed, self._on_fault = refits_kept, seed, on_fault
        self._refit_every = 0
        self._returns_at = 0
        self._rest = FIRST_REST
        self._next_fit = FIRST_FIT_AT

    @abstractmethod
    def learn(self, series: Series, fresh: int) -> None: ...

    @abstractmethod
    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution] | None: ...

    @abstractmethod
    def fit_call(self, series: Series, steps: Sequence[int]) -> Callable[[], Any] | None:
        """The slow fit, ready to be sent to a worker."""

    @abstractmethod
    def adopt(self, series: Series, fitted: Any) -> None: ...

    @abstractmethod
    def _saved(self) -> Any:
        """What the strategy has learned, or None."""

    @abstractmethod
    def _resume(self, saved: Any) -> None:
        """Go on from what `_saved` gave; from None, start afresh."""

    @property
    def key(self) -> str:
        """Equal for members that can take over each other's state."""
        settings = self.settings
        return repr((settings.name, settings.strategy, settings.options, settings.traits.isolated, self._refits_kept))

    def fail(self, series: Series, reason: object) -> None:
        """It is logged once: not again when a retry fails, unless a long healthy spell came between."""
        if series.count > self._returns_at + MAX_REST:
            self._rest = FIRST_REST
        if self._rest == FIRST_REST:
            reason = described(reason) if isinstance(reason, BaseException) else reason
            self._on_fault("strategy_failed", series.name, f"{self.settings.name}: {reason}")
        self.rest(series)

    def rest(self, series: Series) -> None:
        self._resume(None)
        self.life, self.is_resting, self.shared_fit = self.life + 1, True, None
        self._returns_at, self._next_fit = series.count + self._rest, FIRST_FIT_AT
        self._rest = min(2 * self._rest, MAX_REST)

    def claim_fit(self, count: int) -> bool:
        """Whether a slow fit is due; if so, the caller must run it. Young streams are refitted sooner."""
        if count < self._next_fit or not self._refit_every or self.is_resting or self.settings.traits.pooled:
            return False
        self._next_fit = count + min(self._refit_every, 2 * count)
        return True

    def state(self) -> dict[str, Any] | None:
        # A group's model would be saved once for each stream, so it is fitted again instead.
        saved = None if self.settings.traits.pooled else self._saved()
        return None if saved is None else {"strategy": saved, "next_fit": self._next_fit}

    def restore(self, state: dict[str, Any]) -> None:
        self._resume(state["strategy"])
        self._next_fit = state["next_fit"]

    def _visible(self, series: Series) -> Series:
        """What is worth sending to a worker."""
        return series if self.settings.traits.uses_siblings else series.alone()


class LocalMember(Member):
    """Runs in this process."""

    strategy: Strategy | None = None

    def learn(self, series: Series, fresh: int) -> None:
        try:
            if self.strategy is None:
                if series.count >= self._returns_at:
                    self._start().learn(series, len(series.values))
            elif fresh:
                self.strategy.learn(series, fresh)
        except Exception as error:
            self.fail(series, error)

    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution] | None:
        if self.strategy is None:
            return None
        try:
            forecasts = self.strategy.forecast(series, steps)
            if len(forecasts) not in (len(steps), 0):
                raise ValueError(f"{len(forecasts)} forecasts for {len(steps)} steps")
            for forecast in forecasts:
                if not forecast.values.shape == forecast.levels.shape == (len(forecast.values) or -1,):
                    raise ValueError("a distribution's values and levels do not pair up")
        except Exception as error:
            self.fail(series, error)
            return None
        return forecasts

    def fit_call(self, series: Series, steps: Sequence[int]) -> Callable[[], Any] | None:
        return None if self.strategy is None else partial(self.strategy.fit, self._visible(series), steps)

    def adopt(self, series: Series, fitted: Any) -> None:
        try:
            if self.strategy is not None:
                self.strategy.adopt(fitted)
        except Exception as error:
            self.fail(series, error)

    def _saved(self) -> Any:
        return None if self.strategy is None else self.strategy.state()

    def _resume(self, saved: Any) -> None:
        self.strategy = None
        if saved is not None:
            self._start().restore(saved)

    def _start(self) -> Strategy:
        self.strategy = self.settings.build(self._seed, self._refits_kept)
        self.is_resting, self._refit_every = False, self.strategy.refit_every
        return self.strategy
