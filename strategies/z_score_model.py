"""A model of z-scores that are nearly standard normal, with bias, autocorrelation, volatility and fat tails."""

import math

import numpy as np

from strategies.compiled import Floats, vector_kernel

WINDOW = 1024
PRIOR_POINTS = 30.0
"""The standard normal counts for as much as this many independent points."""
RECENT_DECAY = 0.8
TAILS = (np.inf, 15.0, 8.0, 5.0, 3.0, 2.4)
"""Degrees of freedom to choose from; the first is the normal."""


@vector_kernel
def predict_score(scores: Floats, step: int, half_life: float) -> tuple[float, float, Floats]:
    """The centre and deviation of the score `step` points on, and the standardised errors of that rule so far.

    The centre is the bias plus a multiple of the latest score. The deviation follows recent errors as far as
    that has helped before. Each estimate shrinks to the standard normal's while the evidence is thin.
    """
    size, decay = len(scores), 0.5 ** (1 / half_life)
    weights = np.empty(size)
    weight, total, mean = 1.0, 0.0, 0.0
    for index in range(size - 1, -1, -1):
        weights[index] = weight
        total += weight
        mean += weight * scores[index]
        weight *= decay
    mean /= total
    square = neighbour = 1e-12
    for index in range(1, size):
        square += weights[index] * (scores[index] - mean) ** 2
        neighbour += weights[index] * (scores[index] - mean) * (scores[index - 1] - mean)
    autocorrelation = min(max(neighbour / square, 0.0), 0.98)
    # Autocorrelation reduces the effective sample size.
    evidence = total * (1 - autocorrelation) / (1 + autocorrelation)
    bias = mean * evidence / (evidence + 2 * PRIOR_POINTS)
    bias *= evidence * mean**2 / (evidence * mean**2 + 1)

    product, earlier, pairs = 0.0, 1e-12, 1e-12
    for index in range(step, size):
        product += weights[index] * (scores[index] - bias) * (scores[index - step] - bias)
        earlier += weights[index] * (scores[index - step] - bias) ** 2
        pairs += weights[index]
    slope = min(max(product / (earlier + 2), -0.99), 0.99)
    overlap = min(step, (1 + autocorrelation) / (1 - autocorrelation))
    slope_variance = (1 - slope**2) * overlap / pairs
    slope *= slope**2 / (slope**2 + 3 * slope_variance)

    errors = np.empty(max(size - step, 0))
    variance = typical = 0.0
    for index in range(len(errors)):
        errors[index] = scores[index + step] - bias - slope * (scores[index] - bias)
        variance += weights[index + step] * errors[index] ** 2
        typical += weights[index + step] * abs(errors[index])
    prior = PRIOR_POINTS / 3 * overlap * (1 - slope**2)
    deviation = np.sqrt((variance + prior * (1 - slope**2)) / (pairs + prior))

    typical = typical / pairs + 1e-12
    volatilities = np.empty(len(errors))
    volatility = covariance = volatility_variance = 0.0
    for index in range(len(errors)):
        excess = abs(errors[index]) / typical - 1
        volatilities[index] = volatility = RECENT_DECAY * volatility + (1 - RECENT_DECAY) * excess
        if index >= step:
            covariance += weights[index + step] * excess * volatilities[index - step]
            volatility_variance += weights[index + step] * volatilities[index - step] ** 2
    persistence = min(max(covariance / (volatility_variance + PRIOR_POINTS / 3 * overlap), 0.0), 0.8)
    for index in range(len(errors)):
        errors[index] /= deviation * (1 + persistence * volatilities[index - step] if index >= step else 1.0)
    # Part of the variance over time is due to the changing volatility.
    steady = deviation / np.sqrt(1 + persistence**2 * volatility_variance / pairs)
    return bias + slope * (scores[-1] - bias), steady * (1 + persistence * volatility), errors


@vector_kernel
def correlation_length(errors: Floats) -> float:
    """How many successive errors tell as much as one independent error would."""
    square = neighbour = 1e-12
    for index in range(1, len(errors)):
        square += errors[index] ** 2
        neighbour += errors[index] * errors[index - 1]
    autocorrelation = min(max(neighbour / square, 0.0), 0.98)
    return (1 + autocorrelation**2) / (1 - autocorrelation**2)


def likeliest_tail(errors: Floats) -> float:
    """The degrees of freedom of the Student's t, of unit variance, that fits best. Near ties go to the normal."""
    squares = errors**2 / max(float(np.mean(errors**2)), 1e-12) if len(errors) else errors
    scores = [
        log_density(squares if tail == np.inf else squares * tail / (tail - 2), tail, 1).sum()
        + (2 * correlation_length(errors) if tail == np.inf else len(squares) / 2 * np.log(tail / (tail - 2)))
        for tail in TAILS
    ]
    return TAILS[int(np.argmax(scores))]


def log_density(squares: Floats, tail: float, dim: int) -> Floats:
    """The log density of a spherical Student's t in `dim` dimensions, at these squared distances from its centre."""
    if tail == np.inf:
        return -(squares + dim * np.log(2 * np.pi)) / 2
    constant = math.lgamma((tail + dim) / 2) - math.lgamma(tail / 2) - dim / 2 * np.log(tail * np.pi)
    return constant - (tail + dim) / 2 * np.log1p(squares / tail)


def t_quantiles(tail: float, levels: Floats) -> Floats:
    """The quantiles of a Student's t with `tail` degrees of freedom; of the normal if that is infinite."""
    from scipy.special import ndtri, stdtrit

    return ndtri(levels) if tail == np.inf else stdtrit(tail, levels)


def unit_quantiles(tail: float, levels: Floats) -> Floats:
    """The quantiles of a Student's t that is scaled to a variance of 1."""
    return t_quantiles(tail, levels) * np.sqrt(1 - 2 / tail)
