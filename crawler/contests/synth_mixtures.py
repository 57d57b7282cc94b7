"""Mixtures of three normal distributions with one centre, fitted to symmetric quantiles."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from strategies.compiled import Floats
from strategies.distribution import LEVELS, NORMAL_QUANTILES

_MIDDLE = len(LEVELS) // 2
_UPPER = slice(_MIDDLE + 1, -1)
_IMPORTANCE = (np.gradient(LEVELS) * np.exp(-(NORMAL_QUANTILES**2) / 2))[_UPPER]
"""An error in a quantile adds to the CRPS as its square, times the probability and the density around it."""


class Mixtures(NamedTuple):
    """Each mixture's centre, and the weights and standard deviations [mixture, part] of its parts."""

    centres: Floats
    weights: Floats
    deviations: Floats


def nearest_mixtures(quantiles: Floats) -> Mixtures:
    """For each row of quantiles at LEVELS, the candidate mixture that fits it best once scaled."""
    weights, deviations, candidates = _candidates()
    centres = quantiles[:, _MIDDLE]
    overlaps = ((quantiles[:, _UPPER] - centres[:, None]) * _IMPORTANCE) @ candidates.T
    norms = candidates**2 @ _IMPORTANCE
    best = (overlaps / np.sqrt(norms)).argmax(axis=1)
    scales = overlaps[np.arange(len(best)), best] / norms[best]
    return Mixtures(centres, weights[best], deviations[best] * scales[:, None])


@cache
def _candidates() -> tuple[Floats, Floats, Floats]:
    """The weights, deviations and upper quantiles of mixtures from the normal to the sharply peaked and fat-tailed."""
    narrow_weights, wide_weights = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65), (0.03, 0.08, 0.15, 0.23, 0.33)
    narrow, wide = (0.02, 0.1, 0.2, 0.3, 0.4, 0.55, 1), (1, 1.5, 2, 2.7, 4)
    grid = np.array(list(product(narrow_weights, wide_weights, narrow, wide)))
    weights = np.column_stack([grid[:, 0], 1 - grid[:, 0] - grid[:, 1], grid[:, 1]])
    deviations = np.column_stack([grid[:, 2], np.ones(len(grid)), grid[:, 3]])
    values = np.geomspace(1e-3, 16, 200)
    cdfs = (weights[:, :, None] * ndtr(values / deviations[:, :, None])).sum(axis=1)
    return weights, deviations, np.array([np.interp(LEVELS[_UPPER], cdf, values) for cdf in cdfs])
