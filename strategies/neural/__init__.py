"""A small network, trained beforehand across synthetic streams, that turns simple forecasts into a distribution."""

from collections.abc import Sequence

import numpy as np

from strategies.compiled import Floats
from strategies.contract import Series, Strategy
from strategies.distribution import Distribution
from strategies.gaps import usual_gap
from strategies.network import load_layers, run
from strategies.neural.circle import find_circle, unwound, wound
from strategies.neural.features import FEATURES, describe
from strategies.neural.head import quantiles_from
from strategies.neural.periods import SEASONS, find_periods
from strategies.neural.tracks import standardised
from strategies.state import State, read_array, read_float, read_int

INPUTS = np.dtype([("features", "f4", FEATURES)])
CYCLE_REVIEW = 32
WINDOW = 1800
"""Enough for a daily cycle in one-minute data."""


class CrossStreamNetwork(Strategy):
    """A pretrained network that blends smoothers, trends, cycles, regressions and analogs."""

    def reset(self) -> None:
        self.periods: Floats = np.zeros(SEASONS)
        self.gap = 1.0
        self.circle: tuple[float, float] | None = None
        self.next_review = 0

    def forecast(self, series: Series, steps: Sequence[int]) -> list[Distribution]:
        if series.count >= self.next_review:
            self.circle = find_circle(series.values[-WINDOW:])
        if self.circle is None or not 0 <= series.values[-1] - self.circle[0] <= self.circle[1]:
            return self._forecast(series, steps)
        straight = Series(series.name, series.times, unwound(series.values, self.circle[1]), series.count)
        return [wound(forecast, *self.circle) for forecast in self._forecast(straight, steps)]

    def to_arrays(self) -> State:
        circle = np.array(self.circle or (), float)
        return {"periods": self.periods, "gap": self.gap, "circle": circle, "next_review": self.next_review}

    def load_arrays(self, state: State) -> None:
        self.periods, self.gap = read_array(state, "periods", (SEASONS,)), read_float(state, "gap")
        self.circle = tuple(read_array(state, "circle", (None,)).tolist()) or None
        self.next_review = read_int(state, "next_review")

    def _forecast(self, series: Series, steps: Sequence[int]) -> list[Distribution]:
        described = self.describe(series, steps)
        if described is None:
            return [Distribution.point(series.values[-1])] * len(steps)
        outputs = run(load_layers(__name__, INPUTS), described[0])
        return [Distribution(quantiles) for quantiles in quantiles_from(outputs, *described[1:])]

    def describe(self, series: Series, steps: Sequence[int]) -> tuple[Floats, Floats, Floats, Floats] | None:
        """The network's inputs, with frames in the stream's own units; None if the stream has never moved."""
        scaled, centre, unit = standardised(series.values[-WINDOW:])
        if series.count >= self.next_review and unit > 0:
            self.gap = usual_gap(series.times, 64) or 1.0
            self.periods = find_periods(scaled, self.gap)
            self.next_review = series.count + min(CYCLE_REVIEW, series.count // 8)
        if unit == 0:
            return None
        return describe(series.times[-WINDOW:], scaled, centre, unit, self.gap, self.periods, np.array(steps))
