"""Scores for one era's predictions and for a run of eras, as Numerai defines them."""

import numpy as np

from strategies.compiled import Floats
from strategies.exposure import centred_columns, neutralized, uniform_ranks


def rank_correlation(first: Floats, second: Floats) -> float:
    """Spearman's rank correlation, or 0 if either array is constant."""
    return _correlation(uniform_ranks(first), uniform_ranks(second))


def numerai_corr(predictions: Floats, targets: Floats, are_returns: bool = False) -> float:
    """The correlation of the predictions' Gaussianised ranks with the centred targets, each to the power of 1.5.

    Returns have long tails already, and keep their own size.
    """
    centred = targets - targets.mean()
    return _correlation(_accentuated(_gaussianized(predictions)), centred if are_returns else _accentuated(centred))


def feature_neutral(predictions: Floats, features: Floats) -> Floats:
    """The predictions' Gaussianised ranks, less all linear exposure to the features."""
    ranks = _gaussianized(predictions)
    # Rounding removes the floating-point residue of predictions which the features explain wholly.
    return (neutralized(ranks, features) - ranks.mean()).round(9)


def feature_exposure(predictions: Floats, features: Floats) -> float:
    """The size of the predictions' greatest correlation with any one feature."""
    return float(np.abs(centred_columns(predictions[:, None]).T @ centred_columns(features)).max(initial=0))


def sharpe_ratio(scores: Floats) -> float:
    """The eras' mean score over its standard deviation, not annualised. NaN if the scores are all equal."""
    return float(scores.mean() / scores.std()) if np.ptp(scores) else np.nan


def max_drawdown(scores: Floats) -> float:
    """The greatest fall of the eras' cumulative score from an earlier peak."""
    running = scores.cumsum()
    return float((np.maximum.accumulate(running) - running).max())


def _gaussianized(scores: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri(uniform_ranks(scores))


def _accentuated(scores: Floats) -> Floats:
    return scores * np.sqrt(np.abs(scores))


def _correlation(first: Floats, second: Floats) -> float:
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    left, right = first - first.mean(), second - second.mean()
    return float(left @ right / np.linalg.norm(left) / np.linalg.norm(right))
