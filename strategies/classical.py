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
from strategies.state import State

MIN_POINTS = 24
OUTLIER_FACTOR, OUTLIER_RANK = 100.0, 7
"""A change is an outlier if it is a hundred times the seventh largest. More frequent ones count as normal."""


class ClassicalOptions(StrategyOptions):
    """The options that the statsmodels strategies share."""

    refit_every: int = Field(250, ge=1, description="New points between fits.")
    history: int = Field(600, ge=MIN_POINTS, le=2000, description="The newest points that a fit uses.")


class Classical(PointStrategy):
    """A point strategy that statsmodels estimates. It predicts the last value until its first fit."""

    def reset(self) -> None:
        self.refit_every = self.options.refit_every
        self.model: Any = None

    @abstractmethod
    def estimate(self, series: Series, standardised: Floats) -> Any:
        """A model that is free of units, or None."""

    @abstractmethod
    def project(self, series: Series, step: int) -> float:
        """The value that the fitted model expects `step` points ahead."""

    @abstractmethod
    def read_model(self, state: State) -> Any:
        """The model from its saved fields, checked. It is a NamedTuple, whose field names are the stored names."""

    @classmethod
    def load_kernels(cls) -> None:
        calmed(np.zeros(2))

    def to_arrays(self) -> State:
        return super().to_arrays() | {"model": self.model and self.model._asdict()}

    def load_arrays(self, state: State) -> None:
        super().load_arrays(state)
        self.model = None if state["model"] is None else self.read_model(state["model"])

    def fit(self, series: Series, steps: Sequence[int]) -> Any:
        values = calmed(series.values[-self.options.history :])
        if len(values) < MIN_POINTS or np.ptp(values) == 0:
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
    """The values, rebuilt backwards without any change that dwarfs nearly all the others.

    A linear filter would otherwise ring for hundreds of points after one absurd value or a jump.
    """
    largest = np.zeros(OUTLIER_RANK)
    for index in range(1, len(values)):
        size = abs(values[index] - values[index - 1])
        if size > largest[0]:
            place = 0
            while place + 1 < OUTLIER_RANK and largest[place + 1] < size:
                largest[place] = largest[place + 1]
                place += 1
            largest[place] = size
    limit = OUTLIER_FACTOR * largest[0] if largest[0] else np.inf
    rebuilt = values.copy()
    for index in range(len(values) - 1, 0, -1):
        change = values[index] - values[index - 1]
        rebuilt[index - 1] = rebuilt[index] - (change if abs(change) <= limit else 0.0)
    return rebuilt
