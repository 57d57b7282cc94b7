"""Expects a stream to undo what it did a few points ago."""

import numpy as np
from pydantic import Field

from strategies.compiled import Floats, Integers
from strategies.contract import Series, StrategyOptions
from strategies.lags import Lags
from strategies.numerics import median
from strategies.point import PointStrategy
from strategies.state import State, read_float


class LagReversal(PointStrategy):
    """The reflection of one lag, or of the mean of several, about the stream's centre."""

    class Options(StrategyOptions):
        """The options of `lag_reversal`."""

        lags: Lags = Field((5,), description="Counted back from the target: 5, [5, 6, 7] or 5-7.")
        centre: float | None = Field(None, description="The value to reflect about; by default the recent median.")
        memory: int = Field(30, ge=2, le=500, description="Points that the median spans.")

    def reset(self) -> None:
        self.centre = self.options.centre or 0.0

    def learn(self, series: Series, fresh: int) -> None:
        if self.options.centre is None:
            self.centre = median(series.values[-self.options.memory :])

    def to_arrays(self) -> State:
        return super().to_arrays() | {"centre": self.centre}

    def load_arrays(self, state: State) -> None:
        super().load_arrays(state)
        self.centre = read_float(state, "centre")

    def predict(self, series: Series, step: int) -> float:
        values, lags = series.values, self.options.lags
        newest = len(values) - 1
        total = 0.0
        for lag in lags:
            total += values[max(newest - max(lag - step, 0), 0)]
        return 2 * self.centre - total / len(lags)

    def replay(self, series: Series, step: int, ages: Integers) -> Floats:
        rows = len(series.values) - 1 - ages[:, None] - np.maximum(np.array(self.options.lags) - step, 0)
        return 2 * self.centre - series.values[np.maximum(rows, 0)].mean(axis=1)
