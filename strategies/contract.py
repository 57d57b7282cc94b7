"""What a strategy must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from strategies.distribution import Distribution
from strategies.series import Series
from strategies.state import State


class StrategyOptions(BaseModel):
    """A strategy's settings. Declare fields on a subclass; unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Strategy(ABC):
    """A forecaster of one stream. It touches no clock, socket or file, and seeds all randomness from `seed`."""

    Options: ClassVar[type[StrategyOptions]] = StrategyOptions
    refit_every: int = 0
    """New points between calls of `fit`; 0 for a strategy that has no slow fit."""
    fits_quickly: ClassVar[bool] = False
    """Whether a built-in's `fit` takes under a millisecond, and so runs where it forecasts and not in a worker."""
    uses_siblings: bool = False
    """Whether it reads `series.siblings`."""
    pooled: bool = False
    """Whether one `fit`, on a stream and its siblings, serves the whole group."""
    points_per_step: ClassVar[int] = 0
    """The recent points that it needs for each step ahead. With fewer, it is asked only if no other member will do."""
    slow: ClassVar[bool] = False
    """Whether a built-in forecasts in a worker, as every plugin does."""
    saves_arrays: ClassVar[bool] = True
    """Whether a built-in is saved with `to_arrays`. If not, it is fitted again after a restart."""
    needs: ClassVar[Mapping[str, str]] = {}
    """The optional modules that it imports, each with the extra that installs it."""

    def __init__(self, options: Any = None, seed: int = 0) -> None:
        self.options: Any = options if options is not None else self.Options()
        self.seed = seed
        self.reset()

    def reset(self) -> None:  # noqa: B027
        """Set up the state, as plain attributes: numbers, arrays, lists and dicts."""

    def learn(self, series: Series, fresh: int) -> None:  # noqa: B027
        """Take in the last `fresh` points of the series."""

    @abstractmethod
    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution | None]:
        """One distribution for each number of steps ahead. Step 1 is the next point.

        None abstains at one step, and an empty list at all.
        """

    @classmethod  # noqa: B027
    def prepare(cls, options: Any) -> None:
        """Load whatever all its streams share. A worker calls this once, with time to spare."""

    @classmethod  # noqa: B027
    def load_kernels(cls) -> None:
        """For a built-in, call each kernel that a forecast of an ordinary stream does not reach before a fit."""

    @classmethod
    def forecast_many(
        cls, requests: Sequence[tuple["Strategy", Series, Sequence[int]]]
    ) -> Sequence[Sequence[Distribution | None]] | None:
        """In a worker, the forecasts for a batch of streams, if making them together is quicker."""
        return None

    def fit(self, series: Series, steps: Sequence[int]) -> Any:
        """The slow part of learning. It runs in a worker, on a copy, and its result goes to `adopt`, unless None."""
        raise NotImplementedError

    def adopt(self, fitted: Any) -> None:
        """Start using what `fit` returned."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """Everything that was learned, to be pickled: for the trip to a worker, and to save a plugin."""
        return {name: value for name, value in vars(self).items() if name != "options"}

    def restore(self, state: dict[str, Any]) -> None:
        """Resume from what `state` gave."""
        vars(self).update(state)

    def to_arrays(self) -> State:
        """Everything that a built-in has learned, as the named arrays and scalars in which it is saved."""
        return {}

    def load_arrays(self, state: State) -> None:  # noqa: B027
        """Check what `to_arrays` gave, and resume from it."""
