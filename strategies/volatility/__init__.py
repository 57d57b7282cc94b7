"""A forecaster of prices and other random walks, whose skill is in the spread."""

from collections.abc import Sequence

import numpy as np

from strategies.contract import Series, Strategy
from strategies.distribution import Quantiles
from strategies.state import State, read_array, read_float, read_int, require
from strategies.volatility.model import SPANS, TAIL_LEVELS, VolatilityModel
from strategies.volatility.seasonality import BINS

REVIEW = 64
"""The most points between two fits."""


class Volatility(Strategy):
    """A random walk with fat tails, whose spread clusters and follows the time of day and week."""

    def reset(self) -> None:
        self.model: VolatilityModel | None = None
        self.next_review = 0

    def forecast(self, series: Series, steps: Sequence[int]) -> Quantiles:
        if self.model is None or series.count >= self.next_review:
            self.model = VolatilityModel.fit(series)
            self.next_review = series.count + min(REVIEW, series.count // 8)
        ends = np.array(steps)
        return Quantiles(series.values[-1] + self.model.changes(series, np.zeros_like(ends), ends))

    def to_arrays(self) -> State:
        if (model := self.model) is None:
            return {}
        fitted = {"profile": model.profile, "shapes": model.shapes, "reversal": model.reversal}
        return fitted | {"next_review": self.next_review}

    def load_arrays(self, state: State) -> None:
        if not state:
            return
        profile = read_array(state, "profile", (7, BINS))
        shapes = read_array(state, "shapes", (len(SPANS), len(TAIL_LEVELS)))
        require(np.isfinite(profile).all() and (profile > 0).all(), "profile")
        require(np.isfinite(shapes).all() and (np.diff(shapes, prepend=0) >= 0).all(), "shapes")
        self.model = VolatilityModel(profile, shapes, read_float(state, "reversal"))
        self.next_review = read_int(state, "next_review")
