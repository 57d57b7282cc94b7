"""What the models from statsmodels share. It estimates them in a worker, and small recursions run them."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from strategies.compiled import Floats, kernel
from strategies.contract import Series, StrategyOptions
from strategies.point import PointStrategy

FEWEST_POINTS = 24
USUAL_FROM = 41
UPHEAVAL = 100.0
"""A change of this many times the median of the recent ones."""


class ClassicalOptions(StrategyOptions):
    refit_every: int = Field(250, ge=1, description="New points between fits.")
    history: int = Field(600, ge=FEWEST_POINTS, le=2000, description="The newest points that a fit uses.")


class Classical(PointStrategy):
    """Gives the last value until its first fit."""

    def reset(self) -> None:
        self.refit_every = self.options.refit_every
        self.model: Any = None

    @abstractmethod
    def estimate(self, series: Series, standardised: Floats) -> Any:
        """A model that is free of units, or None."""

    @abstractmethod
    def project(self, series: Series, step: int) -> float: ...

    def fit(self, series: Series, steps: Sequence[int]) -> Any:
        values = calmed(series.values[-self.options.history :])
        if len(values) < FEWEST_POINTS or np.ptp(values) == 0:
            return None
        with warnings.catch_warnings(action="ignore"):
            return self.estimate(series, (values - values.mean()) / values.std())

    def adopt(self, fitted: Any) -> None:
        if self.model is None:
            self.error_records.clear()
        self.model = fitted

    def predict(self, series: Series, step: int) -> float:
        return series.values[-1] if self.model is None else self.project(series, step)


@kernel
def calmed(values: Floats) -> Floats:
    """The values, rebuilt backwards without any change that dwarfs the usual ones.

    A linear filter would otherwise ring for hundreds of points after one absurd value or a jump.
    """
    sizes, moves = np.empty(USUAL_FROM), 0
    for index in range(len(values) - 1, 0, -1):
        if moves < USUAL_FROM and values[index] != values[index - 1]:
            sizes[moves] = abs(values[index] - values[index - 1])
            moves += 1
    limit = UPHEAVAL * np.median(sizes[:moves]) if moves else np.inf
    rebuilt = values.copy()
    for index in range(len(values) - 1, 0, -1):
        change = values[index] - values[index - 1]
        rebuilt[index - 1] = rebuilt[index] - (change if abs(change) <= limit else 0.0)
    return rebuilt
