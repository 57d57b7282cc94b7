"""Scores of how uncertain a forecast is. Higher means less certain, and only the order matters."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from strategies.compiled import Floats
from strategies.contract import Series
from strategies.distribution import even_levels
from strategies.learner import KEY_LEVELS, MIN_EXAMPLES
from strategies.lstm import DROPOUT, Network, train_network
from strategies.neighbours import Index
from strategies.trees import grow_forest
from strategies.windows import EXTRAS, Examples, Scaler, Windows, ages_of, examples

CASE_LEVELS = even_levels(19)
NEIGHBOUR_RANK = 10
MAX_EXAMPLES = 4000
MIN_ERRORS = 300


def relative_error(forecast: ArrayLike, truth: ArrayLike) -> Floats:
    """The error over the larger size of the two: 0 when both are zero, and 1 when only one is."""
    size = np.maximum(np.abs(forecast), np.abs(truth))
    return np.abs(np.subtract(truth, forecast)) / np.where(size > 0, size, 1.0)


class ForecastCases(NamedTuple):
    """Forecasts, a row each, and the windows that they were made from."""

    windows: Windows
    quantiles: Floats
    """At CASE_LEVELS."""

    @property
    def medians(self) -> Floats:
        return self.quantiles[:, len(CASE_LEVELS) // 2]

    @property
    def widths(self) -> Floats:
        return relative_error(self.medians[:, None], self.quantiles).mean(1)

    @property
    def description(self) -> Floats:
        """The features from which the forest predicts each forecast's error."""
        sizes = np.arcsinh(self.medians / np.where(self.windows.scales > 0, self.windows.scales, np.inf))
        return np.column_stack([self.windows.features, sizes, self.widths])


@dataclass
class TrainingData:
    """The examples and past errors that the scores learn from, for one number of steps."""

    seen: Examples
    past: Floats
    """A row for each matured forecast: its description, and then its relative error."""
    features: Floats
    rng: np.random.Generator

    @cached_property
    def network(self) -> Network:
        return train_network(self.features, self.seen.targets, self.features.shape[1] - EXTRAS, self.rng, updates=200)


class Score:
    """A measure of a forecast's uncertainty. One that `learns` is fitted by its constructor."""

    needs: ClassVar[Mapping[str, str]] = {}
    learns = True

    def __init__(self, data: TrainingData | None = None) -> None:
        pass

    def __call__(self, case: ForecastCases, features: Floats, rng: np.random.Generator) -> float:
        """The score of the one forecast in `case`, whose scaled window is `features`."""
        raise NotImplementedError


def _kth_distance(index: Index, point: Floats) -> float:
    return float(np.sqrt(max(np.partition(index.squared_distances(point), NEIGHBOUR_RANK - 1)[NEIGHBOUR_RANK - 1], 0)))


class NeighbourDistance(Score):
    """The distance to the tenth nearest window of the group."""

    def __init__(self, data: TrainingData) -> None:
        self.index = Index.of(data.features)

    def __call__(self, case: ForecastCases, features: Floats, rng: np.random.Generator) -> float:
        return _kth_distance(self.index, features)


class EmbeddingDistance(Score):
    """The distance to the tenth nearest window in an LSTM's embedding."""

    needs: ClassVar = {"torch": "lstm"}

    def __init__(self, data: TrainingData) -> None:
        self.network = data.network
        self.index = Index.of(np.array([self.network.embedding(row) for row in data.features]))

    def __call__(self, case: ForecastCases, features: Floats, rng: np.random.Generator) -> float:
        return _kth_distance(self.index, self.network.embedding(features))


class Reconstruction(Score):
    """A denoising autoencoder's error in rebuilding the window."""

    needs: ClassVar = {"sklearn": "forest"}

    def __init__(self, data: TrainingData) -> None:
        from sklearn.neural_network import MLPRegressor

        rng = data.rng
        clean = data.features[rng.integers(len(data.features), size=MAX_EXAMPLES)]
        layers = (24, max(clean.shape[1] // 3, 2), 24)
        network = MLPRegressor(
            hidden_layer_sizes=layers, learning_rate_init=0.01, max_iter=20, random_state=int(rng.integers(2**32))
        )
        with warnings.catch_warnings(action="ignore"):
            network.fit(clean + 0.3 * rng.standard_normal(clean.shape), clean)
        self.layers = list(zip(network.coefs_, network.intercepts_, strict=True))

    def __call__(self, case: ForecastCases, features: Floats, rng: np.random.Generator) -> float:
        rebuilt = features
        for depth, (weights, biases) in enumerate(self.layers):
            rebuilt = (np.maximum(rebuilt, 0) if depth else rebuilt) @ weights + biases
        return float(np.abs(rebuilt - features).mean())


class ErrorForest(Score):
    """The relative error that a random forest expects, from the group's past errors."""

    needs: ClassVar = {"sklearn": "forest"}

    def __init__(self, data: TrainingData) -> None:
        past = data.past
        if len(past) < MIN_ERRORS:
            # Until forecasts have matured, it learns from those that each window's own values would have made.
            windows = data.seen.windows
            spread = np.quantile(windows.features[:, :-EXTRAS], CASE_LEVELS, axis=1).T
            case = ForecastCases(windows, windows.centres[:, None] + windows.scales[:, None] * spread)
            simulated = np.column_stack([case.description, relative_error(case.medians, data.seen.outcomes)])
            past = np.vstack([*past, simulated])
        self.trees, forest = grow_forest(past[:, :-1], past[:, -1], 40, 15, data.rng)
        self.errors = np.concatenate([each.tree_.value.ravel() for each in forest.estimators_])

    def __call__(self, case: ForecastCases, features: Floats, rng: np.random.Generator) -> float:
        return float(self.errors[self.trees.leaves(case.description[0])].mean())


class DropoutSpread(Score):
    """The spread of an LSTM's predictions under dropout, relative to their size."""

    needs: ClassVar = {"torch": "lstm"}

    def __init__(self, data: TrainingData) -> None:
        self.network = data.network

    def __call__(self, case: ForecastCases, features: Floats, rng: np.random.Generator) -> float:
        embedding = self.network.embedding(features)
        kept = rng.random((32, len(embedding))) >= DROPOUT
        draws = self.network.quantiles(embedding * kept / (1 - DROPOUT))[:, len(KEY_LEVELS) // 2]
        draws = case.windows.centres[0] + case.windows.scales[0] * draws
        return float(relative_error(draws.mean(), draws).mean())


class Width(Score):
    """The forecast's own width, relative to its size."""

    learns = False

    def __call__(self, case: ForecastCases, features: Floats, rng: np.random.Generator) -> float:
        return float(case.widths[0])


class Size(Score):
    """A baseline: the smaller the prediction, the less certain."""

    learns = False

    def __call__(self, case: ForecastCases, features: Floats, rng: np.random.Generator) -> float:
        return -abs(float(case.medians[0]))


class Random(Score):
    """A baseline: a random number."""

    learns = False

    def __call__(self, case: ForecastCases, features: Floats, rng: np.random.Generator) -> float:
        return rng.random()


SCORES: dict[str, type[Score]] = {
    "neighbours": NeighbourDistance,
    "embedding": EmbeddingDistance,
    "autoencoder": Reconstruction,
    "error_forest": ErrorForest,
    "dropout": DropoutSpread,
    "width": Width,
    "size": Size,
    "chance": Random,
}


class FittedScores(NamedTuple):
    """The learned scores for one number of steps, with the scaler of their features."""

    scaler: Scaler
    scores: dict[str, Score]


def fit_scores(
    names: Sequence[str], lags: Sequence[int], series: Series, pasts: Mapping[int, Any], seed: int
) -> dict[int, FittedScores] | None:
    """The scores that learn, from a series and its siblings, for each number of steps in `pasts`."""
    fitted, group = {}, [series, *series.siblings.values()]
    for step, past in pasts.items():
        ages = ages_of(lags, step)
        seen = examples(group, ages, step, MAX_EXAMPLES)
        if len(seen.outcomes) >= MIN_EXAMPLES:
            scaler = Scaler.of(seen.windows.features)
            data = TrainingData(seen, past, scaler(seen.windows.features), np.random.default_rng(seed))
            fitted[step] = FittedScores(scaler, {name: SCORES[name](data) for name in names})
    return fitted or None
