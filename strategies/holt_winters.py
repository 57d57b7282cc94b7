"""Additive Holt-Winters, estimated by statsmodels."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from strategies.classical import Classical, ClassicalOptions, calmed
from strategies.compiled import Floats, kernel
from strategies.contract import Series
from strategies.state import State, read_float, read_int

MIN_CYCLES = 3


class Model(NamedTuple):
    """The smoothing parameters of a fitted Holt-Winters model."""

    alpha: float
    beta: float
    gamma: float
    damping: float
    period: int
    """1 where there is no season."""


class HoltWinters(Classical):
    """Exponential smoothing of a level, a damped trend and a season."""

    class Options(ClassicalOptions):
        """The options of `holt_winters`."""

        period: int | None = Field(
            None, ge=1, le=600, description="Points in a season, or 1 for none. By default autocorrelation finds it."
        )
        trend: bool = Field(True, description="Whether there is a trend.")

    def estimate(self, series: Series, standardised: Floats) -> Model:
        from statsmodels.tsa.holtwinters import ExponentialSmoothing

        period = self.options.period or _likely_period(standardised)
        period = period if 2 * period <= len(standardised) else 1
        trend = self.options.trend
        level, season = _start(standardised, period)
        found = (
            ExponentialSmoothing(
                standardised,
                trend="add" if trend else None,
                damped_trend=trend,
                seasonal="add" if period > 1 else None,
                seasonal_periods=period if period > 1 else None,
                initialization_method="known",
                initial_level=level,
                initial_trend=0.0 if trend else None,
                initial_seasonal=season if period > 1 else None,
            )
            .fit(use_brute=False)
            .params
        )
        names = ("smoothing_level", "smoothing_trend", "smoothing_seasonal", "damping_trend")
        alpha, beta, gamma, damping = (float(np.nan_to_num(found[name])) for name in names)
        return Model(alpha, beta, gamma, damping, period)

    @classmethod
    def load_kernels(cls) -> None:
        _project(calmed(np.zeros(2)), 1, *Model(0.0, 0.0, 0.0, 0.0, 1))

    def read_model(self, state: State) -> Model:
        alpha, beta, gamma, damping = (read_float(state, name) for name in ("alpha", "beta", "gamma", "damping"))
        return Model(alpha, beta, gamma, damping, read_int(state, "period", 1, self.options.history))

    def project(self, series: Series, step: int) -> float:
        return _project(calmed(series.values[-self.options.history :]), step, *self.model)


def _likely_period(values: Floats) -> int:
    """The first lag whose autocorrelation is well above the trough before it and nearly the highest such, or 1."""
    from statsmodels.tsa.stattools import acf

    rows = np.arange(len(values))
    correlations = acf(values - np.polyval(np.polyfit(rows, values, 1), rows), nlags=len(values) // MIN_CYCLES)
    heights = np.where(correlations - np.minimum.accumulate(correlations) > 0.4, correlations, 0)
    if not heights.max() > 0.3:
        return 1
    period = int(np.argmax(heights >= 0.9 * heights.max()))
    while period + 1 < len(heights) and heights[period + 1] > heights[period]:
        period += 1
    return period


@kernel
def _start(values: Floats, period: int) -> tuple[float, Floats]:
    """The first level, and the season as the mean shape of the first few cycles."""
    cycles = min(len(values) // period, MIN_CYCLES)
    season = np.zeros(period)
    for cycle in range(cycles):
        own = values[cycle * period : (cycle + 1) * period]
        mean = own.mean()
        for phase in range(period):
            season[phase] += (own[phase] - mean) / cycles
    return values[:period].mean(), season


@kernel
def _project(values: Floats, step: int, alpha: float, beta: float, gamma: float, damping: float, period: int) -> float:
    """The value `step` points ahead, by running the smoother over the values and on."""
    level, season = _start(values, period)
    trend = 0.0
    for at in range(len(values)):
        trend *= damping
        error = values[at] - level - trend - season[at % period]
        level += trend + alpha * error
        trend += alpha * beta * error
        season[at % period] += gamma * error
    level += trend * (step if damping == 1 else damping * (1 - damping ** float(step)) / (1 - damping))
    return level + season[(len(values) - 1 + step) % period]
