"""What followed the windows that looked most like this one."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from strategies.compiled import Floats
from strategies.learner import Learner, LearnerOptions
from strategies.numerics import sorted_quantiles


class Index(NamedTuple):
    """A nearest-neighbour index: points laid out for computing distances quickly."""

    columns: Floats
    half_norms: Floats

    @classmethod
    def of(cls, points: Floats) -> "Index":
        return cls(np.ascontiguousarray(points.T, np.float32), (points**2).sum(1).astype(np.float32) / 2)

    def squared_distances(self, point: Floats) -> Floats:
        return 2 * (self.half_norms - point @ self.columns) + point @ point


class Neighbours(Learner):
    """The outcomes of the nearest windows, from any stream of the group."""

    class Options(LearnerOptions):
        """The options of `neighbours`."""

        k: int | None = Field(None, ge=2, description="Neighbours; by default the root of the number of windows.")

    def train(self, features: Floats, targets: Floats, rng: np.random.Generator) -> tuple[Index, Floats, Floats]:
        # Each feature is weighted by its correlation with the target and with the target's size.
        centred = features - features.mean(0)
        relevance = np.full(features.shape[1], 0.02)
        for aspect in (targets.clip(-3, 3), np.abs(targets).clip(0, 3)):
            relevance += np.abs((aspect - aspect.mean()) @ centred) / (
                len(aspect) * aspect.std() * centred.std(0) + 1e-9
            )
        weights = (relevance / (centred.std(0) + 0.1)).astype(np.float32)
        return Index.of(features * weights), weights, targets

    def quantiles(self, model: tuple[Index, Floats, Floats], features: Floats) -> Floats:
        index, weights, targets = model
        count = min(self.options.k or max(round(len(targets) ** 0.5), 20), len(targets))
        nearest = index.squared_distances(features * weights).argpartition(count - 1)[:count]
        return sorted_quantiles(np.sort(targets[nearest]))
