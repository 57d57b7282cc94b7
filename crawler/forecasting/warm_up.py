"""Loads the compiled kernels before the work starts, compiling them if this is the first time."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from crawler.forecasting.anomalies import Criteria
from crawler.forecasting.ensemblers import combine
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import Assignment, assignment_for, default_assignments
from crawler.game.placement import place
from crawler.game.rules import Terms
from strategies import Distribution, Series
from strategies.distribution import pack
from strategies.knots import is_valid
from strategies.series import MAX_RECENT_POINTS

GAP = 60.0


def warm_up(
    terms: Terms, on_compile: Callable[[], None], watches: bool = False, assignments: Sequence[Assignment] = ()
) -> None:
    """Call every kernel that play with these settings can reach, outside workers, so that none compiles later.

    `on_compile` is called once if there is compiling to do, which takes some seconds.
    """
    with reporting_compilation(on_compile):
        _load_pipeline(terms, Criteria() if watches else None)
        _load_strategies()
        for assignment in (*assignments, *default_assignments()):
            _load_assignment(assignment)


def _load_pipeline(terms: Terms, criteria: Criteria | None) -> None:
    """Forecast a stream whose values repeat, and that is long enough to have a memory."""
    pipeline = Pipeline("warm_up.json", assignment_for("", ()), [1], 0, lambda *fault: None, criteria=criteria)
    rows = np.arange(MAX_RECENT_POINTS + 1.0)
    for part in np.split(rows, [2]):
        pipeline.observe(GAP * part, part**2 % 7)
    forecast = pipeline.forecast()[0]
    place(forecast, terms)
    forecast.scenarios(terms.scenarios)
    distribution = Distribution.mixture([forecast.distribution], [1.0])
    distribution.cdf(0.0)
    is_valid(distribution.values, distribution.levels)


def _load_strategies() -> None:
    """Ask each default strategy, near and far, since a pipeline asks only those that have earned a say."""
    for member in assignment_for("", ()).use:
        for count in (6, 300):
            rows, strategy = np.arange(float(count)), member.build(0)
            series = Series("warm_up.json", GAP * rows, rows**2 % 7, count)
            strategy.learn(series, count)
            strategy.forecast(series, [1, 1000])


def _load_assignment(assignment: Assignment) -> None:
    for member in assignment.use:
        if not (member.is_plugin or member.traits.isolated):
            member.found.load_kernels()
    if assignment.ensemble == "geometric":
        combine(assignment, pack([Distribution.normal(-1.0, 1.0)] * len(assignment.use)))
    if assignment.confidence:
        from strategies.lstm import Lstm

        Lstm.load_kernels()  # the scores are made of the same parts


def reporting_compilation(on_compile: Callable[[], None]) -> AbstractContextManager[Any]:
    """A block in which `on_compile` is called once, as the first kernel starts to compile."""
    from numba.core import event

    class FirstCompilation(event.Listener):
        """A listener that reports the first compilation alone."""

        seen = False

        def on_start(self, event: Any) -> None:
            if not self.seen:
                self.seen = True
                on_compile()

        def on_end(self, event: Any) -> None:
            pass

    return event.install_listener("numba:compile", FirstCompilation())
