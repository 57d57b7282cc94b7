"""For z1 streams: the standard normal, adjusted as far as the history gives evidence."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from pydantic import Field

from strategies.compiled import Floats
from strategies.contract import Series, Strategy, StrategyOptions
from strategies.distribution import LEVELS, Distribution
from strategies.kde import KernelDensity
from strategies.state import State, read_float, read_int, require
from strategies.z_score_model import TAILS, WINDOW, correlation_length, likeliest_tail, predict_score, unit_quantiles
from strategies.z_streams import z_dimension

POINTS_BETWEEN_FITS = 32
MAX_SCORE = 8.0


class Surprises(Strategy):
    """A standard normal that learns bias, autocorrelation and fat tails, for z1 streams.

    Any other stream holds no z-scores, and gets a kernel density.
    """

    class Options(StrategyOptions):
        """The options of `z1`."""

        half_life: int = Field(400, ge=10, le=5000, description="Points over which a score's weight halves.")

    def reset(self) -> None:
        self.tails: dict[int, float] = {}
        self.next_review = 0

    @classmethod
    def load_kernels(cls) -> None:
        correlation_length(predict_score(np.zeros(2), 1, 1.0)[2])

    def learn(self, series: Series, fresh: int) -> None:
        if series.count >= self.next_review:
            self.tails, self.next_review = {}, series.count + POINTS_BETWEEN_FITS

    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution]:
        if z_dimension(series.name) != 1:
            return KernelDensity().forecast(series, steps)
        scores = series.values[-WINDOW:].clip(-MAX_SCORE, MAX_SCORE)
        forecasts = []
        for step in steps:
            centre, deviation, errors = predict_score(scores, step, float(self.options.half_life))
            if step not in self.tails:
                self.tails[step] = likeliest_tail(errors)
            forecasts.append(Distribution(centre + deviation * _shape(self.tails[step])))
        return forecasts

    def to_arrays(self) -> State:
        fits = [{"step": step, "tail": tail} for step, tail in self.tails.items()]
        return {"fits": fits, "next_review": self.next_review}

    def load_arrays(self, state: State) -> None:
        self.tails = {read_int(fit, "step"): read_float(fit, "tail") for fit in state["fits"]}
        require(set(self.tails.values()) <= set(TAILS), "tail")
        self.next_review = read_int(state, "next_review")


@cache
def _shape(tail: float) -> Floats:
    return unit_quantiles(tail, np.clip(LEVELS, 0.0004, 0.9996))
