"""Gradient-boosted quantiles."""

import json
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from strategies.compiled import Floats, Integers
from strategies.learner import FROM_KEY_LEVELS, KEY_LEVELS, Learner, SiblingOptions
from strategies.trees import Trees

MIN_LEAF_ROWS = 20


class BoostedTrees(NamedTuple):
    """An XGBoost model as arrays."""

    trees: Trees
    leaf_values: Floats
    outputs: Integers
    """The output that each tree adds to."""

    @classmethod
    def of(cls, booster: Any) -> "BoostedTrees":
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        # At a leaf the condition holds the value. Elsewhere a row goes left when it is strictly less.
        conditions = [np.array(tree["split_conditions"], np.float32) for tree in model["trees"]]
        trees = Trees.of(
            (tree["left_children"], tree["right_children"], tree["split_indices"], np.nextafter(own, -np.inf))
            for tree, own in zip(model["trees"], conditions, strict=True)
        )
        return cls(trees, np.concatenate(conditions), np.array(model["tree_info"]))

    def __call__(self, features: Floats) -> Floats:
        return np.bincount(self.outputs, self.leaf_values[self.trees.leaves(features)]).astype(float)


class Boosted(Learner):
    """XGBoost on the lags of a stream, and of its siblings if asked."""

    needs: ClassVar = {"xgboost": "boosted"}

    class Options(SiblingOptions):
        """The options of `boosted`."""

        rounds: int = Field(50, ge=1, le=2000, description="Trees for each quantile.")
        depth: int = Field(4, ge=1, le=12, description="Of each tree.")
        learning_rate: float = Field(0.08, gt=0, le=1, description="How much each tree adds.")

    def train(self, features: Floats, targets: Floats, rng: np.random.Generator) -> tuple[Floats, BoostedTrees]:
        import xgboost

        start = np.quantile(targets, KEY_LEVELS)
        rows = xgboost.DMatrix(features, targets, base_margin=np.tile(start, (len(targets), 1)), nthread=1)
        parameters = {
            "objective": "reg:quantileerror",
            "quantile_alpha": KEY_LEVELS,
            "max_depth": self.options.depth,
            "eta": self.options.learning_rate,
            "min_child_weight": MIN_LEAF_ROWS,
            "subsample": min(0.7, 6000 / len(targets)),
            "max_bin": 32,
            "nthread": 1,
            "seed": int(rng.integers(2**31)),
        }
        return start, BoostedTrees.of(xgboost.train(parameters, rows, self.options.rounds))

    def quantiles(self, model: tuple[Floats, BoostedTrees], features: Floats) -> Floats:
        start, trees = model
        return FROM_KEY_LEVELS @ np.sort(start + trees(features))
