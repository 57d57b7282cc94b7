"""Expects a stream to undo what it did a few points ago."""

from pydantic import Field

from strategies.contract import Series, StrategyOptions
from strategies.lags import Lags
from strategies.point import PointStrategy

OUTLIER_DEVIATIONS = 8


class LagReversal(PointStrategy):
    """Reflects one lag, or the mean of several, about the stream's centre."""

    class Options(StrategyOptions):
        lags: Lags = Field((5,), description="Counted back from the target: 5, [5, 6, 7] or 5-7.")
        centre: float | None = Field(None, description="The mirror; by default a running mean.")
        memory: int = Field(50, ge=2, description="Points that the running mean spans.")

    def reset(self) -> None:
        self.mean = 0.0
        self.deviation = 0.0
        self.points = 0

    def learn(self, series: Series, fresh: int) -> None:
        memory = self.options.memory
        for value in series.values[-min(fresh, 8 * memory) :].tolist():
            self.points += 1
            rate = 1 / min(self.points, memory)
            surprise = value - self.mean
            if self.deviation > 0:
                # One absurd value must not drag the mean away.
                limit = OUTLIER_DEVIATIONS * self.deviation
                surprise = min(max(surprise, -limit), limit)
            self.mean += rate * surprise
            if self.points > 1:
                self.deviation += max(rate, 0.1) * (abs(surprise) - self.deviation)

    def predict(self, series: Series, step: int) -> float:
        values, lags = series.values, self.options.lags
        newest = len(values) - 1
        total = 0.0
        for lag in lags:
            total += values[max(newest - max(lag - step, 0), 0)]
        centre = self.mean if self.options.centre is None else self.options.centre
        return 2 * centre - total / len(lags)
