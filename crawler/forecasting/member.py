"""A strategy in one stream's ensemble, with its failures contained."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from crawler.forecasting.settings import MemberSettings
from strategies import Distribution, Series, Strategy
from strategies.distribution import Packed, pack
from strategies.loading import described
from strategies.state import State, read_int
from strategies.validity import check_shapes

MIN_COOLDOWN, MAX_COOLDOWN = 8, 512
"""In points."""
MIN_POINTS_TO_FIT = 48
MAX_UNLEARNED = 256

FaultCallback = Callable[[str, str, object], None]
"""A callback that receives a fault's event, subject and reason."""


def packed_answer(forecasts: Sequence[Distribution | None]) -> Packed | None:
    """A strategy's forecasts end to end, or None if it abstains at every step."""
    packed = pack(forecasts) if len(forecasts) else None
    return packed if packed and len(packed[0]) else None


def _call_once_loaded(settings: MemberSettings, call: Callable[[], Any]) -> Any:
    """Unpickling `settings`, which comes first, loads the plugin's current code in the worker."""
    return call()


class Member(ABC):
    """One strategy of one stream. After a failure it has a cooldown, longer each time, and then starts afresh."""

    def __init__(self, settings: MemberSettings, refits_kept: int, seed: int, on_fault: FaultCallback) -> None:
        self.settings = settings
        self.generation = 0
        """Rises with each failure, so that a fit begun before it is not adopted."""
        self.is_cooling_down = False
        self.shared_fit: object = None
        """Which of the group's fits it has adopted."""
        self._refits_kept, self._seed, self._on_fault = refits_kept, seed, on_fault
        self._refit_every = 0
        self._retry_at = 0
        self._cooldown = MIN_COOLDOWN
        self._next_fit = MIN_POINTS_TO_FIT
        self._unlearned = 0
        """The points that the strategy has yet to be shown. It catches up when it is next needed."""

    @abstractmethod
    def learn(self, series: Series, new: int) -> None:
        """Take in the last `new` points."""

    @abstractmethod
    def forecast(self, series: Series, steps: Sequence[int]) -> Packed | None:
        """A distribution for each step; none if the strategy abstains, fails or is cooling down."""

    @abstractmethod
    def fit_call(self, series: Series, steps: Sequence[int]) -> Callable[[], Any] | None:
        """The slow fit, ready to be sent to a worker."""

    @abstractmethod
    def adopt(self, series: Series, fitted: Any) -> None:
        """Start using the result of `fit_call`."""

    @abstractmethod
    def _strategy_state(self) -> State | None:
        """What the strategy has learned, or None if it has not started."""

    @abstractmethod
    def _restore_strategy(self, state: State) -> None:
        """Resume from what `_strategy_state` gave."""

    @abstractmethod
    def _discard_strategy(self) -> None:
        """Drop what the strategy has learned."""

    @property
    def key(self) -> str:
        """The name of its saved state, which is equal for members that can take over each other's."""
        return f"{self.settings.identity} refits={self._refits_kept}"

    def fail(self, series: Series, reason: object) -> None:
        """Start a cooldown and log the reason, unless this is a retry that failed soon after the last failure."""
        if series.count > self._retry_at + MAX_COOLDOWN:
            self._cooldown = MIN_COOLDOWN
        if self._cooldown == MIN_COOLDOWN:
            reason = described(reason) if isinstance(reason, BaseException) else reason
            self._on_fault("strategy_failed", series.name, f"{self.settings.name}: {reason}")
        self.start_cooldown(series)

    def start_cooldown(self, series: Series) -> None:
        """Discard the strategy, and leave it out of the next forecasts."""
        self._discard_strategy()
        self.generation, self.is_cooling_down, self.shared_fit = self.generation + 1, True, None
        self._retry_at, self._next_fit = series.count + self._cooldown, MIN_POINTS_TO_FIT
        self._cooldown = min(2 * self._cooldown, MAX_COOLDOWN)

    def claim_fit(self, count: int) -> bool:
        """Whether a slow fit is due; if so, the caller must run it. Young streams are refitted sooner."""
        if count < self._next_fit or not self._refit_every or self.is_cooling_down or self.settings.traits.pooled:
            return False
        self._next_fit = count + min(self._refit_every, 2 * count)
        return True

    def fit_in_place(self, series: Series, steps: Sequence[int]) -> bool:
        """Run the fit now if it is a quick one, and tell whether it was."""
        return False

    def state(self) -> State | None:
        """What is saved: named arrays for a built-in, and a pickle for a plugin. None if it is fitted again instead."""
        # A group's model would be saved once for each stream.
        is_saved = not self.settings.traits.pooled and (self.settings.is_plugin or self.settings.found.saves_arrays)
        state = self._strategy_state() if is_saved and not self.settings.is_replaced else None
        if state is not None and self.settings.code:
            state["code"] = self.settings.code
        return None if state is None else {"next_fit": self._next_fit, "fresh": self._unlearned} | state

    def restore(self, series: Series, states: State) -> None:
        """Resume from its own item among the members' saved states, or else learn from the series."""
        settings, state = self.settings, states.get(self.key)
        if state is None and settings.is_plugin:
            # A state that was migrated from format 1 keeps its old key until the next save.
            old_key = (settings.name, settings.strategy, settings.options, settings.traits.isolated, self._refits_kept)
            state = states.get(repr(old_key))
        # Format 1 did not record the code.
        if state is not None and state.get("code", settings.code) == settings.code:
            try:
                self._restore_strategy(state)
                self._next_fit, self._unlearned = read_int(state, "next_fit"), read_int(state, "fresh")
                return
            except Exception as error:
                self._on_fault("checkpoint_damaged", series.name, f"{settings.name}: {described(error)}")
                self._discard_strategy()
        self.learn(series, 0)

    def _visible(self, series: Series) -> Series:
        """The series to send to a worker: with its siblings only if the strategy reads them."""
        return series if self.settings.traits.uses_siblings else series.alone()


class LocalMember(Member):
    """A member whose strategy runs in this process."""

    strategy: Strategy | None = None

    def learn(self, series: Series, new: int) -> None:
        self._unlearned += new
        if self.strategy is None and series.count >= self._retry_at:
            try:
                self._start()
            except Exception as error:
                self.fail(series, error)
            self._unlearned = len(series.values)
            self._caught_up(series)
        elif self._unlearned > MAX_UNLEARNED:
            self._caught_up(series)

    def forecast(self, series: Series, steps: Sequence[int]) -> Packed | None:
        if (strategy := self._caught_up(series)) is None:
            return None
        try:
            forecasts = strategy.forecast(series, steps)
            check_shapes(forecasts, len(steps), may_abstain=True)
            return packed_answer(forecasts)
        except Exception as error:
            self.fail(series, error)
            return None

    def fit_call(self, series: Series, steps: Sequence[int]) -> Callable[[], Any] | None:
        strategy = self._caught_up(series)
        if strategy is None:
            return None
        call = partial(strategy.fit, self._visible(series), steps)
        return partial(_call_once_loaded, self.settings, call) if self.settings.is_plugin else call

    def adopt(self, series: Series, fitted: Any) -> None:
        try:
            if (strategy := self._caught_up(series)) is not None:
                strategy.adopt(fitted)
        except Exception as error:
            self.fail(series, error)

    def fit_in_place(self, series: Series, steps: Sequence[int]) -> bool:
        if self.settings.is_plugin or not (self.strategy and self.strategy.fits_quickly):
            return False
        try:
            fitted = call() if (call := self.fit_call(series, steps)) else None
        except Exception as error:
            self._on_fault("fit_failed", series.name, f"{self.settings.name}: {described(error)}")
        else:
            if fitted is not None:
                self.adopt(series, fitted)
        return True

    def _caught_up(self, series: Series) -> Strategy | None:
        """The strategy, once it has learned every point."""
        new, self._unlearned = self._unlearned, 0
        if new and self.strategy is not None:
            try:
                self.strategy.learn(series, min(new, len(series.values)))
            except Exception as error:
                self.fail(series, error)
        return self.strategy

    def _strategy_state(self) -> State | None:
        if self.strategy is None:
            return None
        if self.settings.is_plugin:
            return {"pickle": np.frombuffer(pickle.dumps(self.strategy.state()), np.uint8)}
        return {"arrays": self.strategy.to_arrays()}

    def _restore_strategy(self, state: State) -> None:
        if self.settings.is_plugin:
            self._start().restore(pickle.loads(state["pickle"]))
        else:
            self._start().load_arrays(state["arrays"])

    def _discard_strategy(self) -> None:
        self.strategy = None

    def _start(self) -> Strategy:
        self.strategy = self.settings.build(self._seed, self._refits_kept)
        self.is_cooling_down, self._refit_every = False, self.strategy.refit_every
        return self.strategy
