"""What the strategies that learn from windows share."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from strategies.compiled import Floats, Integers
from strategies.contract import Series, Strategy, StrategyOptions
from strategies.distribution import NORMAL_QUANTILES, Distribution
from strategies.lags import Lags
from strategies.numerics import sorted_quantiles
from strategies.series import MAX_RECENT_POINTS
from strategies.trees import Trees
from strategies.windows import Scaler, ages_of, examples, newest_window, related

MIN_EXAMPLES = 30
STEP_TOLERANCE, IRREGULAR_STEP_TOLERANCE = 1.1, 2.0
"""A model serves the steps within this factor of its own. Irregular arrivals make the steps vary more."""
KEY_LEVELS = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])


def probit_interpolator(levels: Iterable[float]) -> Floats:
    """The matrix that takes quantiles at these levels to those at LEVELS, along straight lines in probits."""
    known = np.array([NormalDist().inv_cdf(level) for level in levels])
    left = (known.searchsorted(NORMAL_QUANTILES) - 1).clip(0, len(known) - 2)
    along = ((NORMAL_QUANTILES - known[left]) / (known[left + 1] - known[left]))[:, None]
    return (1 - along) * np.eye(len(known))[left] + along * np.eye(len(known))[left + 1]


FROM_KEY_LEVELS = probit_interpolator(KEY_LEVELS)


class LearnerOptions(StrategyOptions):
    """The options that the learners share."""

    lags: Lags = Field(tuple(range(1, 13)), description="Counted back from the target, such as 5-20.")
    pooled: bool = Field(True, description="Learn one model from all the streams of the group.")
    refit_every: int = Field(100, ge=1, description="New points in each stream between fits.")
    examples: int = Field(20_000, ge=100, le=500_000, description="The most windows to learn from, newest first.")


class SiblingOptions(LearnerOptions):
    """The options of a learner that can also read its stream's siblings."""

    siblings: int = Field(
        0, ge=0, le=16, description="Also read this many related streams; each stream is then fitted alone."
    )

    @model_validator(mode="after")
    def _one_way_to_use_the_group(self) -> Self:
        if self.siblings and self.pooled and "pooled" in self.model_fields_set:
            raise ValueError("each stream has its own `siblings`, so they cannot be `pooled`; choose one of the two")
        return self


class FittedModel(NamedTuple):
    """A learner's model for one number of steps, with the layout and scaling of its inputs."""

    ages: Integers
    siblings: list[str]
    scaler: Scaler
    from_newest: bool
    """Whether the model predicts the change from the newest lag, and not from the window's centre."""
    model: Any


class Learner(Strategy):
    """A strategy that regresses on windows of lags. It abstains until its first fit, and while its window is flat."""

    Options = LearnerOptions
    saves_arrays = False

    def reset(self) -> None:
        self.siblings = getattr(self.options, "siblings", 0)
        self.pooled = self.options.pooled and not self.siblings
        self.uses_siblings = self.siblings > 0
        self.refit_every = self.options.refit_every
        self.models: dict[int, FittedModel] = {}

    @abstractmethod
    def train(self, features: Floats, targets: Floats, rng: np.random.Generator) -> Any:
        """A model of plain arrays, so that forecasting needs no heavy library."""

    @abstractmethod
    def quantiles(self, model: Any, features: Floats) -> Floats:
        """The target's quantiles at LEVELS, for one window."""

    @classmethod
    def load_kernels(cls) -> None:
        newest_window(Series("", np.zeros(1), np.zeros(1), 1), np.zeros(1, np.int64))
        Trees.of([([-1], [-1], [0], [0.0])]).leaves(np.zeros(1))
        sorted_quantiles(np.zeros(2))

    def fit(self, series: Series, steps: Sequence[int]) -> dict[int, FittedModel] | None:
        group = [series, *series.siblings.values()] if self.pooled else [series]
        siblings, models = related(series, self.siblings), {}
        for step in steps_to_fit(steps):
            ages = ages_of(self.options.lags, step)
            seen = examples(group, ages, step, self.options.examples, siblings)
            if len(seen.outcomes) < MIN_EXAMPLES:
                continue
            features, targets = seen.windows.features, seen.targets
            changes = targets - features[:, len(ages) - 1]
            from_newest = bool(np.abs(changes).mean() < 0.9 * np.abs(targets).mean())
            scaler = Scaler.of(features)
            model = self.train(scaler(features), changes if from_newest else targets, np.random.default_rng(self.seed))
            models[step] = FittedModel(ages, siblings, scaler, from_newest, model)
        return models or None

    def adopt(self, fitted: dict[int, FittedModel]) -> None:
        self.models = fitted

    def forecast(self, series: Series, steps: Sequence[int]) -> list[Distribution | None]:
        forecasts: list[Distribution | None] = []
        is_steady = series.calendar.is_regular and not series.calendar.has_closures
        tolerance = STEP_TOLERANCE if is_steady else IRREGULAR_STEP_TOLERANCE
        for step in steps if self.models else ():
            fitted_step = nearest_step(self.models, step)
            if not fitted_step / tolerance <= step <= fitted_step * tolerance:
                forecasts.append(None)
                continue
            fitted_model = self.models[fitted_step]
            features, centre, scale = (
                column[0] for column in newest_window(series, fitted_model.ages, fitted_model.siblings)
            )
            if scale == 0:
                return []
            quantiles = np.sort(self.quantiles(fitted_model.model, fitted_model.scaler(features)))
            if fitted_model.from_newest:
                quantiles = features[len(fitted_model.ages) - 1] + math.sqrt(step / fitted_step) * quantiles
            forecasts.append(Distribution(centre + scale * quantiles))
        return forecasts


def steps_to_fit(steps: Iterable[int]) -> list[int]:
    """As few of the steps as serve them all. Those that the recent points cannot show are left out."""
    chosen: list[int] = []
    for step in sorted(steps):
        if step < MAX_RECENT_POINTS and (not chosen or step > chosen[-1] * STEP_TOLERANCE):
            chosen.append(step)
    return chosen


def nearest_step(known: Iterable[int], step: int) -> int:
    """The known step count that is nearest in ratio."""
    return min(known, key=lambda other: abs(math.log(other / step)))
