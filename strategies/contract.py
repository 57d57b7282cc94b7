"""What a strategy is given and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from strategies.compiled import Floats
from strategies.distribution import Distribution


class StrategyOptions(BaseModel):
    """A strategy's settings. Declare fields on a subclass; unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(slots=True)
class Series:
    """A stream's recent points, oldest first: finite, at increasing times, and at least one."""

    name: str
    times: Floats
    values: Floats
    count: int
    """Points seen so far, including those that no longer fit in the arrays."""

    def before(self, points: int) -> "Series":
        """The series as it was `points` points ago."""
        end = len(self.values) - points
        return Series(self.name, self.times[:end], self.values[:end], self.count - points)


class Strategy(ABC):
    """Forecasts one stream. It touches no clock, socket or file, and draws chance from `seed` alone."""

    Options: ClassVar[type[StrategyOptions]] = StrategyOptions
    refit_every: int = 0
    """New points between calls of `fit`; 0 for a strategy that has no slow fit."""

    def __init__(self, options: Any = None, seed: int = 0) -> None:
        self.options: Any = options if options is not None else self.Options()
        self.seed = seed
        self.reset()

    def reset(self) -> None:  # noqa: B027
        """Set up the state, as plain attributes: numbers, arrays, lists and dicts."""

    def learn(self, series: Series, fresh: int) -> None:  # noqa: B027
        """Take in the last `fresh` points of the series."""

    @abstractmethod
    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution]:
        """One distribution for each number of steps ahead. Step 1 is the next point."""

    def fit(self, series: Series, steps: Sequence[int]) -> Any:
        """The slow part of learning. It runs in a worker, on a copy, and its result goes to `adopt`."""
        raise NotImplementedError

    def adopt(self, fitted: Any) -> None:
        """Start using what `fit` returned."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """Everything that was learned."""
        return {name: value for name, value in vars(self).items() if name != "options"}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
