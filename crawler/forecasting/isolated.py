"""A member whose strategy runs in a worker. Its state travels with each request, so a kill loses nothing."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from crawler.forecasting.member import Member
from crawler.forecasting.sandbox import Sandbox, Unavailable
from crawler.forecasting.settings import MemberSettings
from strategies import Distribution, Series, Strategy
from strategies.loading import described
from strategies.validity import checked

BATCH = 32
MAX_STATE = 16_000_000


@dataclass
class Request:
    settings: MemberSettings
    refits_kept: int
    seed: int
    state: bytes | None
    fitted: bytes | None
    series: Series
    fresh: int
    steps: Sequence[int]

    def strategy(self) -> Strategy:
        """In the worker: the strategy, brought up to date."""
        strategy = self.settings.build(self.seed, self.refits_kept)
        if self.state is not None:
            strategy.restore(pickle.loads(self.state))
        if self.fresh:
            strategy.learn(self.series, self.fresh)
        if self.fitted is not None:
            strategy.adopt(pickle.loads(self.fitted))
        return strategy


class Reply(NamedTuple):
    state: bytes
    forecasts: list[Distribution]
    refit_every: int


class IsolatedMember(Member):
    strikes = 0
    """Batches in a row that held it and had to be killed. After one it is sent alone, and last."""
    _state: bytes | None = None
    _fitted: bytes | None = None
    _fresh = 0
    _vote: tuple[Sequence[int], Sequence[Distribution]] | None = None

    def learn(self, series: Series, fresh: int) -> None:
        self._fresh += fresh
        self.is_resting = series.count < self._returns_at

    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution] | None:
        """The worker's last reply, once. It counts even if a point came meanwhile, or a slow plugin never would."""
        vote, self._vote = self._vote, None
        return vote[1] if vote and vote[0] == steps else None

    def request(self, series: Series, steps: Sequence[int]) -> Request:
        fresh = len(series.values) if self._state is None else min(self._fresh, len(series.values))
        return Request(
            self.settings, self._refits_kept, self._seed, self._state, self._fitted, self._visible(series), fresh, steps
        )

    def hear(self, series: Series, request: Request, unlearned: int, reply: Reply | str) -> None:
        """`unlearned` is how many points have come since the request."""
        if isinstance(reply, str):
            self.fail(series, reply)
            return
        self._state, self._refit_every, self._fresh = reply.state, reply.refit_every, unlearned
        self._vote, self.strikes = (request.steps, reply.forecasts), 0
        if self._fitted is request.fitted:
            self._fitted = None

    def claim_fit(self, count: int) -> bool:
        self._refit_every = self._refit_every or self.settings.traits.refit_every
        return super().claim_fit(count)

    def fit_call(self, series: Series, steps: Sequence[int]) -> Callable[[], Any] | None:
        return None if self.is_resting else partial(_fit, self.request(series, steps))

    def adopt(self, series: Series, fitted: Any) -> None:
        self._fitted = fitted

    def _saved(self) -> Any:
        return None if self._state is None else (self._state, self._fitted, self._fresh)

    def _resume(self, saved: Any) -> None:
        self._state, self._fitted, self._fresh = saved or (None, None, 0)
        self._vote = None


Seat = tuple[IsolatedMember, Series, Sequence[int]]


async def consult(sandbox: Sandbox, seats: Sequence[Seat]) -> None:
    """Get one plugin's forecasts for these streams. If its worker fails, the rest go without."""
    awake = [seat for seat in seats if not seat[0].is_resting]
    trusted = [seat for seat in awake if not seat[0].strikes]
    suspects = sorted((seat for seat in awake if seat[0].strikes), key=lambda seat: seat[0].strikes)
    batches = [trusted[first : first + BATCH] for first in range(0, len(trusted), BATCH)]
    for batch in batches + [[seat] for seat in suspects]:
        requests = [member.request(series, steps) for member, series, steps in batch]
        counts = [series.count for _, series, _ in batch]
        try:
            replies = await sandbox.run(_forecast_all, requests)
        except Unavailable as failure:
            for member, series, _ in batch if failure.killed else ():
                if member.strikes and sandbox.serves_others:
                    member.rest(series)
                    sandbox.pardon()
                member.strikes += 1
            return
        for (member, series, _), request, count, reply in zip(batch, requests, counts, replies, strict=True):
            member.hear(series, request, series.count - count, reply)


def _fit(request: Request) -> bytes | None:
    fitted = request.strategy().fit(request.series, request.steps)
    return None if fitted is None else pickle.dumps(fitted)


def _forecast_all(requests: list[Request]) -> list[Reply | str]:
    """A reply for each request, or the reason why there is none."""
    strategies = [_attempt(request.strategy) for request in requests]
    ready = [
        (strategy, request.series, request.steps)
        for strategy, request in zip(strategies, requests, strict=True)
        if not isinstance(strategy, str)
    ]
    together = iter((ready and type(ready[0][0]).forecast_many(ready)) or [None] * len(ready))
    return [
        strategy if isinstance(strategy, str) else _attempt(partial(_reply, strategy, request, next(together)))
        for strategy, request in zip(strategies, requests, strict=True)
    ]


def _reply(strategy: Strategy, request: Request, forecasts: Any) -> Reply:
    if forecasts is None:
        forecasts = strategy.forecast(request.series, request.steps)
    forecasts = checked(forecasts, len(request.steps), may_abstain=True)
    state = pickle.dumps(strategy.state())
    if len(state) > MAX_STATE:
        raise ValueError(f"its state has grown past {MAX_STATE // 1_000_000} MB")
    return Reply(state, forecasts, int(strategy.refit_every))


def _attempt(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except MemoryError:
        raise  # only a new process gives the memory back
    except (Exception, SystemExit) as error:
        return described(error)
