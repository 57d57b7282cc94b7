"""Tries a strategy or a post-processor as the crawler would use it. `crawler check` runs these."""

import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from strategies.compiled import Floats
from strategies.contract import Series, Strategy
from strategies.distribution import LEVELS, Distribution
from strategies.loading import described
from strategies.post import CrossSection, PostProcessor
from strategies.validity import checked

CRASH, VALID_OUTPUT = "crash", "valid output"
STEPS = (1, 5)
BEFORE, AFTER = 150, 50
"""Points before an awkward event, and after it until the spread must be sane again."""
SANE_WIDTHS = (0.1, 50.0)
"""The least and greatest width of the central 80%, in standard deviations of the noise."""
MAX_MILLISECONDS = 150.0
"""For one point; at this pace a full batch just meets the default time limit."""

Factory = Callable[[], Any]


class Finding(NamedTuple):
    """The result of one check."""

    check: str
    passed: bool
    detail: str


def check_strategy(kind: type[Strategy] | type[PostProcessor], **options: Any) -> list[Finding]:
    """The findings of all the checks, run in this process."""
    settings = kind.Options(**options)
    return [run_check(kind, settings, name) for name in checks_for(kind)]


def checks_for(kind: type) -> dict[str, Callable[[Factory], str | None]]:
    """The checks for a strategy or a post-processor, by name."""
    if issubclass(kind, PostProcessor):
        return {VALID_OUTPUT: _check_step_validity, "determinism": _check_step_determinism}
    return {
        VALID_OUTPUT: _check_validity,
        "determinism": _check_determinism,
        "save and restore": _check_restore,
        "awkward series": _check_awkward_series,
        "speed": _check_speed,
    }


def run_check(kind: Any, options: Any, name: str) -> Finding:
    """The finding of one named check. A crash or invalid output is filed as that, whichever check met it."""
    try:
        if issubclass(kind, Strategy):
            kind.prepare(options)
        return Finding(name, True, checks_for(kind)[name](lambda: kind(options)) or "")
    except _CheckFailed as failure:
        return Finding(failure.check or name, False, str(failure))
    except Exception as error:
        return Finding(CRASH, False, f"{described(error)}, in the check of {name}")


class _CheckFailed(Exception):
    """A check's failure, with its reason. `check` is what it is filed under, if not the check that is running."""

    def __init__(self, reason: str, check: str | None = None) -> None:
        super().__init__(reason)
        self.check = check


@contextmanager
def _crash_located(series: Series) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _CheckFailed(f"at point {series.count}, {described(error)}", CRASH) from None


def _noise(size: int, seed: int = 0) -> Floats:
    return np.random.default_rng(seed).standard_normal(size)


def _ordinary(size: int) -> Floats:
    return 20 + 3 * np.sin(np.arange(size) / 4) + _noise(size)


def _series(values: Floats, count: int) -> Series:
    """The first `count` values, a minute apart, with two siblings that run on into the future."""
    times = 1.7e9 + 60.0 * np.arange(len(values))
    others = {"echo.json": np.roll(values, 1), "other.json": _noise(len(values), 1)}
    group = {name: Series(name, times, own, len(own)) for name, own in others.items()}
    return Series("check.json", times[:count], values[:count].copy(), count, group)


def _run(
    strategy: Strategy, values: Floats, counts: Any, fits: Any = (), steps: Any = STEPS, seen: int = 0
) -> list[Floats]:
    """The strategy's quantiles after the first so many values, for each of `counts`."""
    quantiles = []
    for count in counts:
        series = _series(values, count)
        with _crash_located(series):
            strategy.learn(series, count - seen)
            if strategy.refit_every and count in fits:
                fitted = pickle.loads(pickle.dumps(strategy.fit(series, steps)))
                if fitted is not None:
                    strategy.adopt(fitted)
            given = strategy.forecast(series, steps)
        try:
            forecasts = checked(given, len(steps), may_abstain=True)
        except ValueError as error:
            raise _CheckFailed(f"at point {count}, {error}", VALID_OUTPUT) from None
        if not np.array_equal(series.values, values[:count]):
            raise _CheckFailed("it changed the values that it was given", VALID_OUTPUT)
        quantiles.append(np.array([forecast.quantiles(LEVELS) for forecast in forecasts if forecast]))
        seen = count
    return quantiles


def _same(first: list[Floats], second: list[Floats]) -> bool:
    return all(np.array_equal(*pair) for pair in zip(first, second, strict=True))


def _check_validity(make: Factory) -> None:
    counts = [*range(1, 9), 30, 48, 49, BEFORE, BEFORE + 1]
    if not _run(make(), _ordinary(BEFORE + 1), counts, fits=(48, BEFORE), steps=(1, 2, 60))[-1].size:
        raise _CheckFailed(f"it still abstains after {BEFORE} points")


def _check_determinism(make: Factory) -> None:
    runs = [_run(make(), _ordinary(BEFORE + 5), range(BEFORE, BEFORE + 5), fits=[BEFORE]) for _ in range(2)]
    if not _same(*runs):
        raise _CheckFailed("two runs with one seed differ; seed all randomness from self.seed")


def _check_restore(make: Factory) -> None:
    values, original, resumed = _ordinary(BEFORE + 20), make(), make()
    _run(original, values, range(BEFORE, BEFORE + 10), fits=[BEFORE])
    resumed.restore(pickle.loads(pickle.dumps(original.state())))
    runs = [_run(each, values, range(BEFORE + 10, BEFORE + 20), seen=BEFORE + 9) for each in (original, resumed)]
    if not _same(*runs):
        raise _CheckFailed("it forecasts differently once restored; keep all that it learns in attributes of self")


def awkward_series() -> Iterator[tuple[str, Floats, float]]:
    """Named series that are hard to forecast, each with the deviation of its last 50 points, or 0 if they are flat."""
    before, after = _noise(BEFORE), _noise(AFTER, 2)
    yield "all values equal", np.full(BEFORE + AFTER, 7.0), 0
    yield "two equal values", np.full(2, 7.0), 0
    yield "a plateau and then a jump", np.concatenate([np.full(BEFORE, 5.0), 1000 + after]), 1
    yield "zeros and then a spike", np.concatenate([np.zeros(BEFORE - 1), [1e6], after]), 1
    yield "one absurd value", np.concatenate([10 + before[1:], [1e90], 10 + after]), 1
    for scale in (1e-12, 1e15, -1e15):
        yield f"a scale of {scale:g}", scale * (10 + np.concatenate([before, after])), abs(scale)


def _check_awkward_series(make: Factory) -> None:
    for name, values, deviation in awkward_series():
        strategy = make()
        counts = range(min(BEFORE - 10, len(values) - 1), len(values) + 1, 10 if strategy.slow else 1)
        try:
            last = _run(strategy, values, [*counts[:-1], len(values)], fits=(BEFORE - 10, BEFORE + 10))[-1]
        except _CheckFailed as failure:
            raise _CheckFailed(f"{name}: {failure}", CRASH if failure.check == CRASH else None) from None
        if deviation and not last.size:
            raise _CheckFailed(f"{name}: it still abstains {AFTER} points later")
        for quantiles in last if deviation else ():
            width = np.ptp(np.interp([0.1, 0.9], LEVELS, quantiles)) / deviation
            if not SANE_WIDTHS[0] <= width <= SANE_WIDTHS[1]:
                raise _CheckFailed(
                    f"{name}: {AFTER} points on, its central 80% is {width:.3g} times as wide as the noise"
                )


def _check_speed(make: Factory) -> str:
    strategy, steps = make(), (2, 6, 16, 60)
    values, points = _ordinary(600), 3 if strategy.slow else 30
    _run(strategy, values, [499, 500], fits=[499], steps=steps)
    arrivals = [_series(values, count) for count in range(501, 501 + points)]
    started = time.process_time()
    for series in arrivals:
        with _crash_located(series):
            strategy.learn(series, 1)
            strategy.forecast(series, steps)
    cost = 1e3 * (time.process_time() - started) / points
    if cost > MAX_MILLISECONDS * (12 if strategy.slow else 1):
        raise _CheckFailed(f"{cost:.0f} ms a point is too slow; move the heavy work into fit()")
    return f"{cost:.2g} ms a point" if cost < 10 else f"{cost:.0f} ms a point"


def _sections() -> Iterator[CrossSection]:
    awkward = [values for _, values, _ in awkward_series()]
    for group in ([_ordinary(1)], awkward, [awkward[0]] * 8, [_noise(40, seed) for seed in range(30)]):
        series = [_series(values, len(values)).alone() for values in group]
        forecasts = [Distribution.normal(values[-5:].mean(), values[-5:].std()) for values in group]
        yield CrossSection(series, forecasts, [2] * len(group), np.full(len(group), np.nan))


def _adjusted(step: PostProcessor) -> list[Floats]:
    answers = [(step.apply(section), len(section.series)) for section in _sections()]
    try:
        outcomes = [checked(*answer) for answer in answers]
    except ValueError as error:
        raise _CheckFailed(str(error), VALID_OUTPUT) from None
    return [each.quantiles(LEVELS) for distributions in outcomes for each in distributions]


def _check_step_validity(make: Factory) -> None:
    _adjusted(make())


def _check_step_determinism(make: Factory) -> None:
    if not _same(_adjusted(make()), _adjusted(make())):
        raise _CheckFailed("two runs differ")
