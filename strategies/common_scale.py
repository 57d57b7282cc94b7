"""Series that are on one scale, as ranked targets and returns are, and how their forecasts are moved along it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats
from strategies.distribution import Distribution, even_levels

RECENT_POINTS = 256
MAX_BINS = 11
MIN_POINTS_PER_BIN = 10
TRIM = 0.005
_ENDS = np.array([TRIM, 1 - TRIM])
_BODY = TRIM + (1 - 2 * TRIM) * even_levels(100)
_BISECTIONS = 48
_MAX_TILT = 200.0
_MIN_PROBABILITY = 1e-6


def expected(distribution: Distribution) -> float:
    """The mean, without the outermost tails, where one absurd value could decide it."""
    low, high = distribution.quantiles(_ENDS).tolist()
    values = np.minimum(np.maximum(distribution.values, low), high) - low
    levels = np.minimum(np.maximum(distribution.levels, TRIM), 1 - TRIM)
    return float(low + (values[1:] + values[:-1]) @ (levels[1:] - levels[:-1]) / (2 - 4 * TRIM))


class Scale(NamedTuple):
    """What the recent values of a group of series have in common."""

    is_shared: bool
    """Whether the series differ less from one another than each does over time, as targets do and prices do not."""
    low: float
    high: float
    bins: Floats | None
    """The values that they take, if those are few, such as 0, 0.25, 0.5, 0.75 and 1."""

    @classmethod
    def of(cls, series: Sequence[Floats]) -> "Scale":
        recent = [each[-RECENT_POINTS:] for each in series]
        values, sizes = np.concatenate(recent), np.array([len(each) for each in recent])
        starts = sizes.cumsum() - sizes
        means = np.add.reduceat(values, starts) / sizes
        variances = np.add.reduceat((values - means.repeat(sizes)) ** 2, starts) / sizes
        bins = np.unique(values)
        is_binned = 1 < len(bins) <= min(MAX_BINS, len(values) // MIN_POINTS_PER_BIN)
        is_shared = means.var() < np.median(variances) / 2 or (is_binned and len(series) >= 2 * len(bins))
        return cls(bool(is_shared), float(bins[0]), float(bins[-1]), bins if is_binned else None)

    def means(self, distributions: Sequence[Distribution]) -> Floats:
        """What each distribution predicts. On bins, each of its values counts as the nearest bin."""
        if self.bins is None:
            return np.array([expected(each) for each in distributions])
        return _binned_means(_probabilities(distributions, self.bins).cumsum(1), self.bins)

    def moved(self, distributions: Sequence[Distribution], means: Floats) -> list[Distribution]:
        """The distributions with these means, or as near to them as the support allows."""
        return self._shifted(distributions, means) if self.bins is None else _tilted(distributions, means, self.bins)

    def _shifted(self, distributions: Sequence[Distribution], means: Floats) -> list[Distribution]:
        """Each is shifted, and stops where both the group's values and the forecast itself end."""
        lows = np.minimum([each.values[0] for each in distributions], self.low)
        highs = np.maximum([each.values[-1] for each in distributions], self.high)
        body = np.array([each.quantiles(_BODY) for each in distributions])
        wanted = body.mean(1) + means - [expected(each) for each in distributions]
        shifts = _solved(
            lambda shifts: (body + shifts[:, None]).clip(lows[:, None], highs[:, None]).mean(1) - wanted,
            np.maximum(lows, np.minimum(wanted, body[:, 0])) - body[:, -1],
            np.minimum(highs, np.maximum(wanted, body[:, -1])) - body[:, 0],
        )
        return [
            Distribution((each.values + shift).clip(low, high), each.levels)
            for each, shift, low, high in zip(distributions, shifts, lows, highs, strict=True)
        ]


def _probabilities(distributions: Sequence[Distribution], bins: Floats) -> Floats:
    edges = (bins[1:] + bins[:-1]) / 2
    return np.diff([np.interp(edges, each.values, each.levels) for each in distributions], prepend=0, append=1)


def _binned_means(cumulative: Floats, bins: Floats) -> Floats:
    return np.diff(cumulative.clip(TRIM, 1 - TRIM), prepend=TRIM) @ bins / (1 - 2 * TRIM)


def _tilted(distributions: Sequence[Distribution], means: Floats, bins: Floats) -> list[Distribution]:
    """Distributions on the bins alone. An exponential tilt reaches each mean with the least change of probabilities."""
    before, units = _probabilities(distributions, bins).clip(_MIN_PROBABILITY), (bins - bins[0]) / np.ptp(bins)

    def cumulative(tilts: Floats) -> Floats:
        running = (before * np.exp(tilts[:, None] * units)).cumsum(1)
        return running / running[:, -1:]

    limits = np.full(len(means), _MAX_TILT)
    tilts = _solved(lambda tilts: _binned_means(cumulative(tilts), bins) - means, -limits, limits)
    levels = np.pad(cumulative(tilts), ((0, 0), (1, 0))).repeat(2, axis=1)[:, 1:-1].copy()
    return [Distribution(bins.repeat(2), own) for own in levels]


def _solved(rising: Callable[[Floats], Floats], low: Floats, high: Floats) -> Floats:
    """Where each item of a rising function is zero, or else the nearer end of its range."""
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_over = rising(middle) > 0
        low, high = np.where(is_over, low, middle), np.where(is_over, middle, high)
    return (low + high) / 2
