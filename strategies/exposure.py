"""The built-in post-processors, which act on a group's predicted values or its standardised predicted changes."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from strategies.compiled import Floats
from strategies.contract import StrategyOptions
from strategies.distribution import Distribution
from strategies.post import CrossSection, PostProcessor

MIN_STREAMS = 3
MAX_FEATURE = 10.0
_FEATURE = re.compile(r"lag_[1-9]\d{0,2}|(momentum|volatility)(_[1-9]\d{0,2})?|crowd")


def _known(name: str) -> str:
    if not _FEATURE.fullmatch(name):
        raise ValueError(
            f"no feature is called {name!r}; choose from lag_N, momentum[_N], volatility[_N] and crowd, "
            "or name a file's own column under `columns`"
        )
    return name


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


Features = Annotated[
    tuple[Annotated[str, AfterValidator(_known)], ...],
    Field(max_length=64),
    BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
]
Columns = Annotated[tuple[str, ...], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]


def feature(section: CrossSection, name: str, by_value: bool = False) -> Floats:
    """The named feature's value for each stream: on the streams' common scale, or else in each one's units."""
    if name == "crowd":
        return section.crowd if by_value else section.standardised(section.crowd).clip(-MAX_FEATURE, MAX_FEATURE)
    kind, _, number = name.partition("_")
    span, found = int(number or 12), []
    for series, step in zip(section.series, section.steps, strict=True):
        values = series.values
        if kind == "lag":
            centre = 0.0 if by_value else values[-max(span, 60) :].mean()
            found.append(values[max(len(values) - 1 - max(span - step, 0), 0)] - centre)
        elif kind == "momentum":
            found.append(values[-1] - values[-span - 1 :][0])
        else:
            found.append(np.abs(np.diff(values[-span - 1 :])).sum() / span)
    if by_value:
        return np.array(found)
    in_units = np.divide(found, section.units, out=np.zeros(len(found)), where=section.units > 0)
    return in_units.clip(-MAX_FEATURE, MAX_FEATURE)


def matching_columns(patterns: Iterable[str], names: Iterable[str]) -> list[str]:
    """The names that the patterns match, in any letter case. Raises ValueError for a pattern that matches none."""
    names = list(names)
    found: dict[str, None] = {}
    for pattern in patterns:
        if not (own := [name for name in names if name == pattern or fnmatchcase(name.lower(), pattern.lower())]):
            there = f"it has {', '.join(names):.200}" if names else "only a file of several series can have any"
            raise ValueError(f"no feature column matches {pattern!r}; {there}")
        found |= dict.fromkeys(own)
    return list(found)


def centred_columns(features: Floats) -> Floats:
    """The columns that vary, each with a mean of 0 and a length of 1. A missing value counts as its column's mean."""
    known = np.isfinite(features)
    varies = np.where(known, features, -np.inf).max(0) > np.where(known, features, np.inf).min(0)
    centred = np.nan_to_num(features[:, varies] - np.nanmean(features[:, varies], axis=0))
    centred /= np.abs(centred).max(0)
    return centred / np.linalg.norm(centred, axis=0)


def uniform_ranks(scores: Floats) -> Floats:
    """The scores' ranks, scaled to lie between 0 and 1. Equal scores share their rank."""
    ordered = np.sort(scores)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / (2 * len(scores))


def neutralized(scores: Floats, features: Floats, proportion: float = 1.0) -> Floats:
    """The scores without that proportion of their linear exposure to the columns of `features`. The mean stays."""
    centred = centred_columns(features)
    return scores - proportion * centred @ np.linalg.lstsq(centred, scores - scores.mean(), rcond=1e-9)[0]


def penalized(scores: Floats, features: Floats, max_exposure: float) -> Floats:
    """The nearest scores, in least squares, whose correlation with each feature is within ±`max_exposure`."""
    from scipy.optimize import brentq, nnls

    centred = scores - scores.mean()
    directions = centred_columns(features)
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


class _StepOptions(StrategyOptions):
    """The options that all the built-in steps have."""

    acts_on: Literal["auto", "values", "changes"] = Field(
        "auto", description="By default the predicted values if the streams are on one scale, and else the changes."
    )


class _Step(PostProcessor):
    """A post-processor that adjusts one prediction for each stream, and moves the distributions to match."""

    def apply(self, section: CrossSection) -> Sequence[Distribution]:
        if len(section.series) < MIN_STREAMS:
            return section.distributions
        if self.options.acts_on == "values" or (self.options.acts_on == "auto" and section.scale.is_shared):
            return section.with_means(self.adjusted(section.means, section, by_value=True))
        return section.shifted(self.adjusted(section.changes, section, by_value=False))

    def adjusted(self, predictions: Floats, section: CrossSection, by_value: bool) -> Floats:
        raise NotImplementedError


class Standardize(_Step):
    """A step that replaces the predictions by their uniform ranks, at the same mean and spread."""

    class Options(_StepOptions):
        """The options of `standardize`."""

        proportion: float = Field(1.0, ge=0, le=1, description="How far to move towards the ranks.")

    def adjusted(self, predictions: Floats, section: CrossSection, by_value: bool) -> Floats:
        ranks = uniform_ranks(predictions)
        if ranks.std() == 0:
            return predictions
        even = predictions.mean() + (ranks - ranks.mean()) * predictions.std() / ranks.std()
        return predictions + self.options.proportion * (even - predictions)


class ExposureOptions(_StepOptions):
    """The options that choose the features."""

    features: Features = Field(
        ("momentum", "volatility"),
        description="From lag_N (counted back from the target), momentum_N, volatility_N and crowd. "
        "With `columns`, none by default.",
    )
    columns: Columns = Field((), description="Patterns for the names of a panel's own feature columns.")

    @model_validator(mode="before")
    @classmethod
    def _columns_alone(cls, given: Any) -> Any:
        return {"features": ()} | given if isinstance(given, dict) and given.get("columns") else given

    @model_validator(mode="after")
    def _has_a_feature(self) -> "ExposureOptions":
        if not self.features and not self.columns:
            raise ValueError("name at least one of `features` or `columns`")
        return self


class _ExposureStep(_Step):
    """A post-processor that adjusts the predictions for their exposure to some features."""

    def __init__(self, options: object = None) -> None:
        super().__init__(options)
        self.uses_crowd = "crowd" in self.options.features

    def adjusted(self, predictions: Floats, section: CrossSection, by_value: bool) -> Floats:
        features = [feature(section, name, by_value) for name in self.options.features]
        features += [section.columns[name] for name in matching_columns(self.options.columns, section.columns)]
        # With no more streams than coefficients, the features would explain every forecast away.
        if len(predictions) < len(features) + MIN_STREAMS:
            return predictions
        return self.less_exposed(predictions, np.column_stack(features))

    def less_exposed(self, predictions: Floats, features: Floats) -> Floats:
        raise NotImplementedError


class Neutralize(_ExposureStep):
    """A step that subtracts a proportion of the forecasts' linear exposure to some features."""

    class Options(ExposureOptions):
        """The options of `neutralize`."""

        proportion: float = Field(0.5, ge=0, le=1, description="How much of the exposure to subtract.")

    def less_exposed(self, predictions: Floats, features: Floats) -> Floats:
        return neutralized(predictions, features, self.options.proportion)


class Penalize(_ExposureStep):
    """A step that makes the smallest change that holds each exposure under a maximum."""

    class Options(ExposureOptions):
        """The options of `penalize`."""

        max_exposure: float = Field(0.1, ge=0, le=1, description="The greatest correlation with any feature.")

    def less_exposed(self, predictions: Floats, features: Floats) -> Floats:
        return penalized(predictions, features, self.options.max_exposure)
