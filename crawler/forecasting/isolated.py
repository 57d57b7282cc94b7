"""A member whose strategy runs in a worker. Its state travels with each task, so killing it loses nothing."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from crawler.forecasting.member import Member, packed_answer
from crawler.forecasting.sandbox import Sandbox, Unavailable
from crawler.forecasting.settings import MemberSettings
from strategies import Distribution, Series, Strategy
from strategies.distribution import Packed
from strategies.loading import described
from strategies.state import State
from strategies.validity import checked

BATCH = 32
MAX_STATE_BYTES = 16_000_000


@dataclass
class Task:
    """All that a worker needs to forecast or fit one stream."""

    settings: MemberSettings
    refits_kept: int
    seed: int
    state: bytes | None
    fitted: bytes | None
    series: Series
    new: int
    steps: Sequence[int]

    def strategy(self) -> Strategy:
        """The strategy, rebuilt in the worker and brought up to date."""
        strategy = self.settings.build(self.seed, self.refits_kept)
        if self.state is not None:
            strategy.restore(pickle.loads(self.state))
        if self.new:
            strategy.learn(self.series, self.new)
        if self.fitted is not None:
            strategy.adopt(pickle.loads(self.fitted))
        return strategy


class Reply(NamedTuple):
    """A worker's answer to one task."""

    state: bytes
    forecasts: list[Distribution | None]
    refit_every: int


class IsolatedMember(Member):
    """A member whose strategy runs in a worker. Between tasks it holds the strategy's pickled state."""

    kills = 0
    """How many batches in a row held it when their worker was killed. After one it is sent alone, and last."""
    _state: bytes | None = None
    _fitted: bytes | None = None
    _forecasts: dict[int, Distribution | None] | None = None
    _used_at: int | None = None
    """The count of points for which `_forecasts` were used. They serve for no other."""

    def learn(self, series: Series, new: int) -> None:
        self._unlearned += new
        self.is_cooling_down = series.count < self._retry_at

    def forecast(self, series: Series, steps: Sequence[int]) -> Packed | None:
        """The worker's last reply. It counts even if a point came meanwhile, or a slow plugin never would."""
        if self._forecasts is None or self._used_at not in (None, series.count):
            self._forecasts = None
            return None
        self._used_at = series.count
        return packed_answer([self._forecasts.get(step) for step in steps])

    def task(self, series: Series, steps: Sequence[int]) -> Task:
        """The task that brings the strategy up to the series' newest point."""
        new = len(series.values) if self._state is None else min(self._unlearned, len(series.values))
        return Task(
            self.settings, self._refits_kept, self._seed, self._state, self._fitted, self._visible(series), new, steps
        )

    def receive(self, series: Series, task: Task, unlearned: int, reply: Reply | str) -> None:
        """Take a worker's reply, or its reason for failing. `unlearned` points have come since the task was made."""
        if isinstance(reply, str):
            self.fail(series, reply)
            return
        self._state, self._refit_every, self._unlearned = reply.state, reply.refit_every, unlearned
        self._forecasts = dict(zip(task.steps, reply.forecasts, strict=False))
        self._used_at, self.kills = None, 0
        if self._fitted is task.fitted:
            self._fitted = None

    def claim_fit(self, count: int) -> bool:
        self._refit_every = self._refit_every or self.settings.traits.refit_every
        return super().claim_fit(count)

    def fit_call(self, series: Series, steps: Sequence[int]) -> Callable[[], Any] | None:
        return None if self.is_cooling_down else partial(_fit, self.task(series, steps))

    def adopt(self, series: Series, fitted: Any) -> None:
        self._fitted = fitted

    def _strategy_state(self) -> State | None:
        if self._state is None:
            return None
        if self.settings.is_plugin:
            state, fitted = (np.frombuffer(each, np.uint8) for each in (self._state, self._fitted or b""))
            return {"pickle": state, "pickled_fit": fitted}
        # A built-in is pickled only for the trip to its worker.
        strategy = self.settings.build(self._seed, self._refits_kept)
        strategy.restore(pickle.loads(self._state))
        if self._fitted is not None:
            strategy.adopt(pickle.loads(self._fitted))
        return {"arrays": strategy.to_arrays()}

    def _restore_strategy(self, state: State) -> None:
        self._discard_strategy()
        if self.settings.is_plugin:
            self._state, self._fitted = state["pickle"].tobytes(), state["pickled_fit"].tobytes() or None
        else:
            strategy = self.settings.build(self._seed, self._refits_kept)
            strategy.load_arrays(state["arrays"])
            self._state = pickle.dumps(strategy.state())

    def _discard_strategy(self) -> None:
        self._state, self._fitted, self._unlearned, self._forecasts = None, None, 0, None


MemberInputs = tuple[IsolatedMember, Series, Sequence[int]]
"""A member, with its stream's series and step counts."""


async def forecast_in_worker(sandbox: Sandbox, inputs: Sequence[MemberInputs]) -> None:
    """Get one plugin's forecasts for these streams. If its worker fails, the rest go without."""
    active = [each for each in inputs if each[2] and not each[0].is_cooling_down]
    healthy = [each for each in active if not each[0].kills]
    suspects = sorted((each for each in active if each[0].kills), key=lambda each: each[0].kills)
    batches = [healthy[first : first + BATCH] for first in range(0, len(healthy), BATCH)]
    for batch in batches + [[each] for each in suspects]:
        tasks = [member.task(series, steps) for member, series, steps in batch]
        counts = [series.count for _, series, _ in batch]
        try:
            replies = await sandbox.run(_forecast_all, tasks)
        except Unavailable as failure:
            for member, series, _ in batch if failure.killed else ():
                if member.kills and sandbox.had_answered:
                    member.start_cooldown(series)
                    sandbox.clear_cooldown()
                member.kills += 1
            return
        for (member, series, _), task, count, reply in zip(batch, tasks, counts, replies, strict=True):
            member.receive(series, task, series.count - count, reply)


def _fit(task: Task) -> bytes | None:
    fitted = task.strategy().fit(task.series, task.steps)
    return None if fitted is None else pickle.dumps(fitted)


def _forecast_all(tasks: list[Task]) -> list[Reply | str]:
    """A reply for each task, or the reason why there is none."""
    strategies = [_attempt(task.strategy) for task in tasks]
    ready = [
        (strategy, task.series, task.steps)
        for strategy, task in zip(strategies, tasks, strict=True)
        if not isinstance(strategy, str)
    ]
    together = iter((ready and type(ready[0][0]).forecast_many(ready)) or [None] * len(ready))
    return [
        strategy if isinstance(strategy, str) else _attempt(partial(_reply, strategy, task, next(together)))
        for strategy, task in zip(strategies, tasks, strict=True)
    ]


def _reply(strategy: Strategy, task: Task, forecasts: Any) -> Reply:
    if forecasts is None:
        forecasts = strategy.forecast(task.series, task.steps)
    forecasts = checked(forecasts, len(task.steps), may_abstain=True)
    state = pickle.dumps(strategy.state())
    if len(state) > MAX_STATE_BYTES:
        raise ValueError(f"its state has grown past {MAX_STATE_BYTES // 1_000_000} MB")
    return Reply(state, forecasts, int(strategy.refit_every))


def _attempt(call: Callable[[], Any]) -> Any:
    """The call's result, or its error as text."""
    try:
        return call()
    except MemoryError:
        raise  # only a new process gives the memory back
    except (Exception, SystemExit) as error:
        return described(error)
