"""What a post-processor is given and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from strategies.common_scale import Scale, expected
from strategies.compiled import Floats
from strategies.contract import Series, StrategyOptions
from strategies.distribution import Distribution

UNIT_POINTS = 60


@dataclass
class CrossSection:
    """A group's forecasts for one delay, with an item for each stream in every field."""

    series: Sequence[Series]
    distributions: Sequence[Distribution]
    steps: Sequence[int]
    crowd: Floats
    """The median of the crowd's scenarios; NaN where it is not known."""
    columns: Mapping[str, Floats] = field(default_factory=dict)
    """A panel's feature columns by name, as of each stream's newest point; NaN where a value is missing."""

    @cached_property
    def scale(self) -> Scale:
        """Whether the streams are on one scale, and the values that they take."""
        return Scale.of([each.values for each in self.series])

    @cached_property
    def means(self) -> Floats:
        """The predicted values."""
        return self.scale.means(self.distributions)

    @cached_property
    def units(self) -> Floats:
        """The size of each stream's usual change over the horizon."""
        return np.array([usual_change(each.values, step) for each, step in zip(self.series, self.steps, strict=True)])

    @cached_property
    def changes(self) -> Floats:
        """The standardised predicted changes."""
        return self.standardised(np.array([expected(each) for each in self.distributions]))

    def standardised(self, values: Floats) -> Floats:
        """How far each value is from its stream's last, in units; 0 for NaN, or a stream that never moves."""
        moves = np.nan_to_num(values - np.array([each.values[-1] for each in self.series]))
        return np.divide(moves, self.units, out=np.zeros(len(moves)), where=self.units > 0)

    def shifted(self, changes: Floats) -> list[Distribution]:
        """The distributions, each moved in its own units so that it predicts the given change."""
        shifts = (changes - self.changes) * self.units
        return [each.shifted(shift) for each, shift in zip(self.distributions, shifts.tolist(), strict=True)]

    def with_means(self, means: Floats) -> list[Distribution]:
        """The distributions, each moved to predict the given value without leaving the streams' support."""
        if np.array_equal(means, self.means):
            return list(self.distributions)
        return self.scale.moved(self.distributions, means)


class PostProcessor(ABC):
    """One step between the ensemble and the submission. It keeps no state."""

    Options: ClassVar[type[StrategyOptions]] = StrategyOptions
    needs: ClassVar[Mapping[str, str]] = {}
    uses_crowd: bool = False
    """Whether it reads `crowd`, which costs an HTTP request for each horizon."""

    def __init__(self, options: Any = None) -> None:
        self.options: Any = options if options is not None else self.Options()

    @abstractmethod
    def apply(self, section: CrossSection) -> Sequence[Distribution]:
        """A new distribution for each stream."""


def usual_change(values: Floats, step: int) -> float:
    """The mean size of the recent changes over `step` points, leaving out the largest twentieth."""
    gap = max(min(step, len(values) // 2), 1)
    recent = values[-UNIT_POINTS - gap :]
    sizes = np.sort(np.abs(recent[gap:] - recent[:-gap]))
    return float(sizes[: len(sizes) - len(sizes) // 20].mean()) if len(sizes) else 0.0
