"""A quantile regression forest."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from strategies.compiled import Floats
from strategies.learner import Learner, LearnerOptions
from strategies.numerics import sorted_quantiles
from strategies.trees import Trees, grow_forest

OUTCOMES_PER_LEAF = 12


class Forest(Learner):
    """A random forest on lags, which pools the outcomes in the leaves that a window reaches."""

    needs: ClassVar = {"sklearn": "forest"}

    class Options(LearnerOptions):
        """The options of `forest`."""

        trees: int = Field(50, ge=1, le=1000, description="How many.")
        leaf: int = Field(15, ge=1, description="The fewest windows in a leaf.")

    def train(self, features: Floats, targets: Floats, rng: np.random.Generator) -> tuple[Trees, Floats]:
        # Splitting on ranks keeps a few wild outcomes from deciding the trees.
        ranks = np.sort(targets).searchsorted(targets).astype(float)
        trees, forest = grow_forest(features, ranks, self.options.trees, self.options.leaf, rng)
        outcomes = np.zeros((len(trees.lefts), OUTCOMES_PER_LEAF))
        for root, reached in zip(trees.roots, forest.apply(features).T, strict=True):
            ordered = targets[np.lexsort((targets, reached))]
            leaves, sizes = np.unique(reached, return_counts=True)
            levels = (np.arange(OUTCOMES_PER_LEAF) + rng.random()) / OUTCOMES_PER_LEAF
            outcomes[root + leaves] = ordered[(sizes.cumsum() - sizes)[:, None] + np.outer(sizes, levels).astype(int)]
        return trees, outcomes

    def quantiles(self, model: tuple[Trees, Floats], features: Floats) -> Floats:
        trees, outcomes = model
        return sorted_quantiles(np.sort(outcomes[trees.leaves(features)], axis=None))
