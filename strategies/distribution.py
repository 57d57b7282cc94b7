"""The one distribution type that strategies return and the crawler passes along."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from strategies import knots
from strategies.compiled import Floats, Integers

LEVELS = np.array([0, 0.002, 0.005, 0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99, 0.995, 0.998, 1])
"""The levels at which strategies usually give their quantiles."""

NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(level) for level in LEVELS.clip(0.0004, 0.9996)])

Packed = tuple[Floats, Floats, Integers]
"""Several distributions' values and levels end to end, and the edges between them."""


def even_levels(count: int) -> Floats:
    """The middles of `count` slices of equal probability."""
    return (np.arange(count) + 0.5) / count


class Distribution:
    """A quantile function: `values` at `levels` from 0 to 1, joined by straight lines.

    Where two neighbouring values are equal, the rise in level between them is an atom: the probability
    of exactly that value. Elsewhere the probability is spread evenly between the two.
    """

    __slots__ = ("levels", "values")

    def __init__(self, values: Floats, levels: Floats = LEVELS) -> None:
        self.values = values
        self.levels = levels

    @classmethod
    def point(cls, value: float) -> "Distribution":
        return cls(np.full(2, float(value)), np.array([0.0, 1.0]))

    @classmethod
    def normal(cls, mean: float, deviation: float) -> "Distribution":
        return cls(mean + deviation * NORMAL_QUANTILES)

    @classmethod
    def from_atoms(cls, values: ArrayLike, weights: ArrayLike | None = None) -> "Distribution":
        """Exactly these values, with probabilities in proportion to `weights`."""
        distinct, position = np.unique(np.asarray(values, float), return_inverse=True)
        tops = np.bincount(position, None if weights is None else np.asarray(weights, float)).cumsum()
        return cls(distinct.repeat(2), np.append(0.0, tops / tops[-1]).repeat(2)[1:-1])

    @classmethod
    def from_samples(cls, samples: ArrayLike) -> "Distribution":
        """A continuous distribution through the samples, with an atom wherever they repeat."""
        ordered = np.sort(np.asarray(samples, float))
        return cls(np.pad(ordered, 1, mode="edge"), np.concatenate([[0], even_levels(len(ordered)), [1]]))

    @classmethod
    def mixture(cls, parts: Sequence["Distribution"], weights: ArrayLike) -> "Distribution":
        return cls(*knots.mix(*pack(parts), np.asarray(weights, float)))

    def quantiles(self, levels: ArrayLike) -> Floats:
        return knots.quantiles_at(self.values, self.levels, np.ascontiguousarray(levels, float))

    def cdf(self, x: float) -> float:
        """The probability of a value of at most `x`."""
        return knots.mass_below(self.values, self.levels, float(x), True)

    def atoms(self) -> dict[float, float]:
        """Each exact value that has a probability of its own, with that probability."""
        found: dict[float, float] = {}
        for knot in np.flatnonzero((np.diff(self.values) == 0) & (np.diff(self.levels) > 0)):
            value = float(self.values[knot])
            found[value] = found.get(value, 0.0) + float(self.levels[knot + 1] - self.levels[knot])
        return found

    @property
    def median(self) -> float:
        return float(self.quantiles([0.5])[0])

    @property
    def mean(self) -> float:
        return float(np.trapezoid(self.values, self.levels))

    def shifted(self, by: float) -> "Distribution":
        return Distribution(self.values + by, self.levels)

    def __repr__(self) -> str:
        low, middle, high = self.quantiles([0.05, 0.5, 0.95])
        return f"Distribution(5%={low:.6g}, median={middle:.6g}, 95%={high:.6g})"


class Quantiles(Sequence[Distribution]):
    """A list of distributions, held as one array of their quantiles [distribution, level] at LEVELS."""

    __slots__ = ("array",)

    def __init__(self, array: Floats) -> None:
        self.array = np.ascontiguousarray(array, float)
        if self.array.shape[1:] != LEVELS.shape:
            raise ValueError(f"quantiles need a row of {len(LEVELS)} for each step, not the shape {self.array.shape}")

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Any:
        return Quantiles(self.array[index]) if isinstance(index, slice) else Distribution(self.array[index])


_NO_KNOTS = Distribution(np.empty(0), np.empty(0))


def pack(parts: Sequence[Distribution | None]) -> Packed:
    """The parts end to end. None has no knots."""
    if type(parts) is Quantiles:
        return parts.array.ravel(), *_layout(len(parts.array))
    values = [(part or _NO_KNOTS).values for part in parts]
    return (
        np.concatenate(values, dtype=float),
        np.concatenate([(part or _NO_KNOTS).levels for part in parts], dtype=float),
        np.array([0, *accumulate(map(len, values))]),
    )


def unpack(values: Floats, levels: Floats, edges: Integers) -> list[Distribution]:
    """Views of the packed distributions."""
    return [Distribution(values[start:end], levels[start:end]) for start, end in pairwise(edges.tolist())]


@lru_cache(maxsize=16)
def _layout(count: int) -> tuple[Floats, Integers]:
    return np.tile(LEVELS, count), len(LEVELS) * np.arange(count + 1)
