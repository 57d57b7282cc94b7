from pydantic import Field

from strategies import PointStrategy, StrategyOptions


class Drift(PointStrategy):
    class Options(StrategyOptions):
        window: int = Field(20, ge=1, description="Points over which the slope is measured.")

    def predict(self, series, step):
        recent = series.values[-self.options.window - 1 :]
        return recent[-1] + step * (recent[-1] - recent[0]) / self.options.window
