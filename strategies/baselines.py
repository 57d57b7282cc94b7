"""The forecasts that any other should beat."""

from pydantic import Field

from strategies.contract import Series, StrategyOptions
from strategies.point import PointStrategy


class Last(PointStrategy):
    """The last value."""

    def predict(self, series: Series, step: int) -> float:
        return series.values[-1]


class Mean(PointStrategy):
    """The mean of the last few values."""

    class Options(StrategyOptions):
        """The options of `mean`."""

        window: int = Field(12, ge=1, le=2000, description="How many values.")

    def predict(self, series: Series, step: int) -> float:
        return series.values[-self.options.window :].mean()


class Zero(PointStrategy):
    """Zero."""

    def predict(self, series: Series, step: int) -> float:
        return 0.0
