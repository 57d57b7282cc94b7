"""Keeps several successive fits of one strategy, and mixes their forecasts."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from strategies.compiled import Floats
from strategies.contract import Series, Strategy
from strategies.distribution import Distribution
from strategies.state import State, read_int, require


def donate_weights(count: int) -> Floats:
    """The weights of the fits, oldest first, each as much as all before it: 1/16, 1/16, 1/8, 1/4, 1/2 for five."""
    return 2.0 ** (np.maximum(np.arange(count), 1) - count) if count > 1 else np.ones(1)


class Donate(Strategy):
    """A wrapper that mixes the forecasts of a strategy's last `kept` fits."""

    def __init__(self, first: Strategy, kept: int) -> None:
        super().__init__(first.options, first.seed)
        self.refit_every, self.kept = first.refit_every, kept
        self.versions = [first]
        self.fits: list[Any] = []
        """The newest fit alone; empty before the first."""

    def learn(self, series: Series, fresh: int) -> None:
        for version in self.versions:
            version.learn(series, fresh)

    def forecast(self, series: Series, steps: Sequence[int]) -> list[Distribution | None]:
        forecasts = [own for version in self.versions if (own := version.forecast(series, steps))]
        by_step = [[part for part in parts if part] for parts in zip(*forecasts, strict=True)]
        return [Distribution.mixture(parts, donate_weights(len(parts))) if parts else None for parts in by_step]

    def fit(self, series: Series, steps: Sequence[int]) -> Any:
        return self.versions[-1].fit(series, steps)

    def adopt(self, fitted: Any) -> None:
        if self.fits:
            # A fit may be large, and shared by a whole group, so it is not copied.
            self.versions.append(copy.deepcopy(self.versions[-1], {id(self.fits[-1]): self.fits[-1]}))
        self.versions[-1].adopt(fitted)
        self.fits = [fitted]
        del self.versions[: -self.kept]

    def to_arrays(self) -> State:
        return {"versions": [version.to_arrays() for version in self.versions], "is_fitted": int(bool(self.fits))}

    def load_arrays(self, state: State) -> None:
        require(1 <= len(state["versions"]) <= self.kept, "versions")
        self.versions = [type(self.versions[0])(self.options, self.seed) for _ in state["versions"]]
        for version, own in zip(self.versions, state["versions"], strict=True):
            version.load_arrays(own)
        self.fits = [None] * read_int(state, "is_fitted", 0, 1)
