"""Loads the compiled kernels before the work starts, compiling them if this is the first time."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from crawler.forecasting.anomalies import Criteria
from crawler.forecasting.crossing import find_crossing
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import assignment_for
from crawler.game.placement import place
from crawler.game.rules import Terms


def warm_up(terms: Terms, on_compile: Callable[[], None], watches: bool = False) -> None:
    """Run a small forecast. `on_compile` is called once if there is compiling to do, which takes some seconds."""
    with reporting_compilation(on_compile):
        assignment, criteria = assignment_for("", ()), Criteria() if watches else None
        pipeline = Pipeline("warm_up.json", assignment, terms.delays[:1], 0, lambda *fault: None, criteria=criteria)
        rows = np.arange(40.0)
        pipeline.observe(rows * terms.delays[0] + rows % 3 * terms.delays[0] / 2.5, rows**2 % 7)
        forecast = pipeline.forecast()[0]
        place(forecast, terms)
        forecast.scenarios(terms.scenarios)
        if watches:
            find_crossing(pipeline.series, 10.0)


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
