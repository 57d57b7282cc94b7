"""The built-in post-processors, which act on a group's standardised predicted changes."""

import re
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from strategies.compiled import Floats
from strategies.contract import StrategyOptions
from strategies.distribution import Distribution
from strategies.post import CrossSection, PostProcessor

MIN_STREAMS = 3
MAX_FEATURE = 10.0
_FEATURE = re.compile(r"lag_[1-9]\d{0,2}|(momentum|volatility)(_[1-9]\d{0,2})?|crowd")


def _known(name: str) -> str:
    if not _FEATURE.fullmatch(name):
        raise ValueError(f"no feature is called {name!r}; choose from lag_N, momentum[_N], volatility[_N] and crowd")
    return name


Features = Annotated[tuple[Annotated[str, AfterValidator(_known)], ...], Field(min_length=1, max_length=64)]
FEATURES_HELP = "From lag_N (counted back from the target), momentum_N, volatility_N and crowd."


def feature(section: CrossSection, name: str) -> Floats:
    """The named feature's value for each stream, in the stream's units."""
    if name == "crowd":
        return section.standardised(section.crowd).clip(-MAX_FEATURE, MAX_FEATURE)
    kind, _, number = name.partition("_")
    span, found = int(number or 12), []
    for series, step in zip(section.series, section.steps, strict=True):
        values = series.values
        if kind == "lag":
            found.append(values[max(len(values) - 1 - max(span - step, 0), 0)] - values[-max(span, 60) :].mean())
        elif kind == "momentum":
            found.append(values[-1] - values[-span - 1 :][0])
        else:
            found.append(np.abs(np.diff(values[-span - 1 :])).sum() / span)
    in_units = np.divide(found, section.units, out=np.zeros(len(found)), where=section.units > 0)
    return in_units.clip(-MAX_FEATURE, MAX_FEATURE)


def uniform_ranks(scores: Floats) -> Floats:
    """The scores' ranks, scaled to lie between 0 and 1. Equal scores share their rank."""
    ordered = np.sort(scores)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / (2 * len(scores))


def neutralized(scores: Floats, features: Floats, proportion: float = 1.0) -> Floats:
    """The scores without that proportion of their linear exposure to the columns of `features`. The mean stays."""
    centred = features - features.mean(0)
    return scores - proportion * centred @ np.linalg.lstsq(centred, scores - scores.mean(), rcond=1e-9)[0]


def penalized(scores: Floats, features: Floats, max_exposure: float) -> Floats:
    """The nearest scores, in least squares, whose correlation with each feature is within ±`max_exposure`."""
    from scipy.optimize import brentq, nnls

    centred = scores - scores.mean()
    directions = (features - features.mean(0))[:, np.ptp(features, axis=0) > 0]
    directions /= np.linalg.norm(directions, axis=0)
    size = np.linalg.norm(centred)
    if not size or not directions.size or np.abs(centred @ directions).max() <= max_exposure * size:
        return scores
    neutral = neutralized(scores, features)
    if max_exposure == 0 or np.linalg.norm(neutral - scores.mean()) < 1e-6 * size:
        return neutral
    target, constraints = centred / size, np.hstack([directions, -directions])

    def within(bound: float) -> Floats:
        """The nearest point whose products with the directions are within ±bound: a least-distance problem."""
        system = np.vstack([-constraints, target @ constraints - bound])
        unit = np.eye(1, len(system), len(system) - 1)[0]
        residual = system @ nnls(system, unit, maxiter=100 * constraints.shape[1])[0] - unit
        return target - residual[:-1] / residual[-1]

    # The limit is on correlations, so the bound depends on the answer's own length.
    best = within(
        brentq(lambda bound: max_exposure * np.linalg.norm(within(bound)) - bound, 0, max_exposure * 1.001, xtol=1e-12)
    )
    return scores.mean() + size * best * (best @ target) / (best @ best)


class Standardize(PostProcessor):
    """A step that replaces the predicted changes by their uniform ranks, at the same mean and spread."""

    class Options(StrategyOptions):
        """The options of `standardize`."""

        proportion: float = Field(1.0, ge=0, le=1, description="How far to move towards the ranks.")

    def apply(self, section: CrossSection) -> Sequence[Distribution]:
        changes, ranks = section.changes, uniform_ranks(section.changes)
        if len(changes) < MIN_STREAMS or ranks.std() == 0:
            return section.distributions
        even = changes.mean() + (ranks - ranks.mean()) * changes.std() / ranks.std()
        return section.shifted(changes + self.options.proportion * (even - changes))


class _ExposureStep(PostProcessor):
    """A post-processor that adjusts the predicted changes for their exposure to some features."""

    def __init__(self, options: object = None) -> None:
        super().__init__(options)
        self.uses_crowd = "crowd" in self.options.features

    def apply(self, section: CrossSection) -> Sequence[Distribution]:
        # With no more streams than coefficients, the features would explain every forecast away.
        if len(section.series) < len(self.options.features) + MIN_STREAMS:
            return section.distributions
        features = np.column_stack([feature(section, name) for name in self.options.features])
        return section.shifted(self.adjusted(section.changes, features))

    def adjusted(self, changes: Floats, features: Floats) -> Floats:
        raise NotImplementedError


class Neutralize(_ExposureStep):
    """A step that subtracts a proportion of the forecasts' linear exposure to some features."""

    class Options(StrategyOptions):
        """The options of `neutralize`."""

        features: Features = Field(("momentum", "volatility"), description=FEATURES_HELP)
        proportion: float = Field(0.5, ge=0, le=1, description="How much of the exposure to subtract.")

    def adjusted(self, changes: Floats, features: Floats) -> Floats:
        return neutralized(changes, features, self.options.proportion)


class Penalize(_ExposureStep):
    """A step that makes the smallest change that holds each exposure under a maximum."""

    class Options(StrategyOptions):
        """The options of `penalize`."""

        features: Features = Field(("momentum", "volatility"), description=FEATURES_HELP)
        max_exposure: float = Field(0.1, ge=0, le=1, description="The greatest correlation with any feature.")

    def adjusted(self, changes: Floats, features: Floats) -> Floats:
        return penalized(changes, features, self.options.max_exposure)
