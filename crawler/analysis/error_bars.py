"""Standard errors and confidence intervals for sums and means of scores that are correlated over time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats

MIN_TERMS = 8
MIN_COSINES, MAX_COSINES = 2, 8
MAX_BINS = 64


class SamplingError(NamedTuple):
    """How far a sum may be from its expectation. `size` is its standard error, or NaN if there were too few terms."""

    size: float
    degrees_of_freedom: float = MIN_COSINES
    skewness: float = 0.0

    @classmethod
    def of_sum(cls, parts: Sequence["SamplingError"]) -> "SamplingError":
        """The error of a sum of independent parts, with Welch and Satterthwaite's degrees of freedom."""
        sizes, degrees, skewnesses = np.array(parts).T
        if not (size := float(np.linalg.norm(sizes))):
            return cls(0.0)
        shares = sizes / size
        return cls(size, float(1 / (shares**4 / degrees).sum()), float(shares**3 @ skewnesses))

    @classmethod
    def of_lockstep(cls, parts: Sequence["SamplingError"]) -> "SamplingError":
        """The greatest error that a sum can have, which is when its parts are perfectly correlated."""
        sizes, degrees, skewnesses = np.array(parts).T
        if not (size := float(sizes.sum())):
            return cls(0.0)
        return cls(size, float(size / (sizes / degrees).sum()), float(sizes @ skewnesses / size))

    def interval(self, total: float, level: float) -> tuple[float, float]:
        """The confidence interval that misses with probability `level`: Student's, but longer towards a long tail."""
        from scipy.special import stdtrit

        width = float(stdtrit(self.degrees_of_freedom, 1 - level / 2))
        # The first Cornish-Fisher term. A sample that lacks its share of rare losses also has too small a spread.
        stretch = self.skewness * (2 * width**2 + 1) / 6
        return total - self.size * (width + max(-stretch, 0)), total + self.size * (width + max(stretch, 0))


def standard_error(terms: Floats, overlap: int) -> float:
    """The standard error of the mean of terms in time order, of which at least `overlap` neighbours are correlated."""
    if not (count := len(terms)):
        return np.nan
    return sampling_error(terms - terms.mean(), np.arange(1, count + 1) / count, overlap / count).size / count


def sampling_error(residuals: Floats, positions: Floats, overlap: float) -> SamplingError:
    """The error of a sum of terms in time order, by the equal-weighted cosine estimator.

    `residuals` are the terms less their mean. `positions` rise to 1, and give the share of the sample up to each term.
    Terms within `overlap` of each other are known to be correlated. The variance is the terms' mean power in the
    slowest cosines: the longer they stay correlated, the fewer of those are slow enough.
    """
    if len(residuals) < MIN_TERMS or overlap > 1 / (2 * MIN_COSINES):
        return SamplingError(np.nan)
    running, positions = np.append(0, residuals.cumsum()), np.append(0, positions)
    if not (scale := float(np.abs(running).max())):
        return SamplingError(0.0)
    bins = len(residuals) // math.ceil(len(residuals) / MAX_BINS)
    sums = np.diff(np.interp(np.arange(bins + 1) / bins, positions, running / scale))
    if not (spread := sums @ sums):
        return SamplingError(0.0)
    correlation = sums[1:] @ sums[:-1] / spread
    correlation += (1 + 3 * correlation) / bins  # a sample's autocorrelation is too low by about this
    longest = max(bins / 4, 1)  # a longer memory than this cannot be measured
    correlation = min(max(correlation, 0.0), (longest - 1) / (longest + 1))
    by_memory = max(int(bins * (1 - correlation) / (1 + correlation) / 2), MIN_COSINES + 1)
    by_overlap = int(1 / (2 * overlap)) if overlap else MAX_COSINES
    orders = np.arange(1, min(by_memory, by_overlap, MAX_COSINES) + 1)
    power = 2 * (np.cos(np.pi * np.outer(orders, (np.arange(bins) + 0.5) / bins)) @ sums) ** 2
    # An autoregression's power at frequency zero is so many times that in each cosine.
    falloff = 1 + 4 * correlation * (np.sin(np.pi * orders / (2 * bins)) / (1 - correlation)) ** 2
    return SamplingError(scale * math.sqrt(np.mean(power * falloff)), len(orders), float((sums**3).sum() / spread**1.5))
