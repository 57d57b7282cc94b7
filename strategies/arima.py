"""ARIMA, estimated by statsmodels."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from strategies.classical import Classical, ClassicalOptions, calmed
from strategies.compiled import Floats, kernel
from strategies.contract import Series
from strategies.distribution import Distribution
from strategies.state import State, read_array, read_int

CANDIDATE_ORDERS = ((1, 0), (0, 1), (1, 1), (2, 1), (2, 2))
MAX_STEP = 10_000
"""The recursion takes a turn for each step, so further ahead it abstains."""
Order = Annotated[int, Field(ge=0, le=12)]


class Model(NamedTuple):
    """The coefficients of a fitted ARIMA model."""

    ar: Floats
    differences: int
    ma: Floats


class Arima(Classical):
    """ARIMA(p, d, q), with a mean when d is 0."""

    class Options(ClassicalOptions):
        """The options of `arima`."""

        order: tuple[Order, Annotated[int, Field(ge=0, le=2)], Order] | None = Field(
            None, description="[p, d, q]. By default a unit-root test chooses d, and the BIC p and q."
        )

    def estimate(self, series: Series, standardised: Floats) -> Model | None:
        from statsmodels.tsa.arima.model import ARIMA
        from statsmodels.tsa.stattools import adfuller

        orders = [self.options.order]
        if self.options.order is None:
            has_unit_root = not adfuller(standardised, maxlag=4, autolag=None)[1] < 0.01
            orders = [(p, int(has_unit_root), q) for p, q in ((0, 0), *CANDIDATE_ORDERS)]
        fits = []
        for order in orders:
            try:
                fits.append(ARIMA(standardised, order=order, trend="n").fit(cov_type="none", low_memory=True))
            except np.linalg.LinAlgError:
                continue  # this order does not suit the data
        best = min((each for each in fits if np.isfinite(each.bic)), key=lambda each: each.bic, default=None)
        return best and Model(np.array(best.arparams, float), best.model.order[1], np.array(best.maparams, float))

    @classmethod
    def load_kernels(cls) -> None:
        _project(calmed(np.zeros(2)), 1, *Model(np.zeros(1), 0, np.zeros(1)))

    def read_model(self, state: State) -> Model:
        ar, ma = (read_array(state, name, (None,)) for name in ("ar", "ma"))
        return Model(ar, read_int(state, "differences", 0, 2), ma)

    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution | None]:
        near = iter(super().forecast(series, [step for step in steps if step <= MAX_STEP]))
        return [next(near) if step <= MAX_STEP else None for step in steps]

    def project(self, series: Series, step: int) -> float:
        return _project(calmed(series.values[-self.options.history :]), step, *self.model)


@kernel
def _project(values: Floats, step: int, ar: Floats, differences: int, ma: Floats) -> float:
    """The value `step` points ahead, by running the ARIMA recursion over the values and on."""
    if len(values) <= differences:
        return values[-1]
    mean = values.mean() if differences == 0 else 0.0
    known = len(values) - differences
    path, shocks = np.zeros(known + step), np.zeros(known + step)
    for at in range(known):
        path[at] = values[at + differences] - mean
        if differences == 1:
            path[at] -= values[at]
        elif differences == 2:
            path[at] += values[at] - 2 * values[at + 1]
    level, slope = values[-1], values[-1] - values[-2] if differences == 2 else 0.0
    for at in range(len(path)):
        expected = 0.0
        for lag in range(min(len(ar), at)):
            expected += ar[lag] * path[at - 1 - lag]
        for lag in range(min(len(ma), at)):
            expected += ma[lag] * shocks[at - 1 - lag]
        if at < known:
            shocks[at] = path[at] - expected
        else:
            path[at] = expected
            slope = expected + (slope if differences == 2 else 0.0)
            level += slope
    return level if differences else mean + path[-1]
