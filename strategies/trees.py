"""Fitted trees as plain arrays, which are far quicker to ask about one row than their libraries are."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from strategies.compiled import Floats, Integers, kernel


class Trees(NamedTuple):
    """The nodes of all the trees, end to end. A row goes left when its feature is at most the threshold."""

    roots: Integers
    lefts: Integers
    """Counted from the tree's root; negative at a leaf."""
    rights: Integers
    features: Integers
    thresholds: Floats

    @classmethod
    def of(cls, trees: Iterable[tuple[Any, Any, Any, Any]]) -> "Trees":
        lefts, rights, features, thresholds = zip(*trees, strict=True)
        roots = np.cumsum([0, *map(len, lefts[:-1])])
        links = [np.concatenate(column).astype(np.int32) for column in (lefts, rights, features)]
        return cls(roots, links[0], links[1], links[2], np.concatenate(thresholds).astype(float))

    def leaves(self, row: Floats) -> Integers:
        """The node at which the row ends in each tree."""
        return _leaves(*self, row.astype(np.float32))


def grow_forest(
    features: Floats, targets: Floats, trees: int, leaf: int, rng: np.random.Generator
) -> tuple[Trees, Any]:
    """A fitted random forest, both as arrays and as scikit-learn's object."""
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(
        trees,
        min_samples_leaf=leaf,
        max_features=0.33,
        max_samples=min(len(targets), 6000),
        random_state=int(rng.integers(2**32)),
    ).fit(features, targets)
    grown = [each.tree_ for each in forest.estimators_]
    return Trees.of((each.children_left, each.children_right, each.feature, each.threshold) for each in grown), forest


@kernel
def _leaves(
    roots: Integers, lefts: Integers, rights: Integers, features: Integers, thresholds: Floats, row: Floats
) -> Integers:
    leaves = np.empty(len(roots), np.int64)
    for tree in range(len(roots)):
        node = roots[tree]
        while lefts[node] >= 0:
            node = roots[tree] + (lefts[node] if row[features[node]] <= thresholds[node] else rights[node])
        leaves[tree] = node
    return leaves
