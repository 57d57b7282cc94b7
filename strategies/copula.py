"""For z2 and z3 streams: a copula of the unfolded history, folded back along the Morton curve."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Literal

import numpy as np
from pydantic import Field

from strategies.compiled import Floats, Integers, kernel, vector_kernel
from strategies.contract import Series, Strategy, StrategyOptions
from strategies.distribution import Distribution, even_levels
from strategies.kde import KernelDensity
from strategies.morton import CELLS, SPREAD, unfold, z_at
from strategies.state import State, read_array, read_float, read_int, require
from strategies.z_score_model import (
    PRIOR_POINTS,
    TAILS,
    WINDOW,
    correlation_length,
    likeliest_tail,
    log_density,
    predict_score,
    t_quantiles,
    unit_quantiles,
)
from strategies.z_streams import z_dimension

MAX_POINTS_BETWEEN_FITS = 64
POINTS, KNOTS = 1024, 256
LATTICE = tuple(pow(131, power, POINTS) for power in range(4))
"""The generator of the Korobov lattice with the least worst-case error in four dimensions."""
MARGIN_HALF_LIFE = 400.0
HALF_LIVES = (25.0, 100.0, 400.0)
TABLE_SIZE, TABLE_LIMIT = 8192, 3.2
"""Scores are turned into cells by a table; beyond its limit lie only the two outermost."""

_LEVELS = np.concatenate([[0], even_levels(KNOTS), [1]])
_RANKS = np.minimum((_LEVELS * POINTS).astype(np.int64), POINTS - 1)
_POINT_LEVELS = even_levels(POINTS)

Fitted = tuple[float, float, tuple[float, ...]]
"""The correlation's half-life, the copula's degrees of freedom, and those of each margin."""


class Copula(Strategy):
    """A Gaussian or Student-t copula whose correlation drifts, for z2 and z3 streams.

    Any other stream holds nothing to unfold, and gets a kernel density.
    """

    class Options(StrategyOptions):
        """The options of `copula`."""

        family: Literal["auto", "gaussian", "student"] = Field("auto", description="By default the likelier one.")
        half_life: int | None = Field(
            None, ge=5, le=5000, description="Points over which the correlation forgets; by default what has worked."
        )

    def reset(self) -> None:
        self.scores = np.empty((0, 0))
        self.fitted: dict[int, Fitted] = {}
        self.next_review = 0

    @classmethod
    def load_kernels(cls) -> None:
        centres, deviations, errors = _margins(np.zeros((2, 2)), 1)
        correlation_length(errors[0])
        factor = _recent_correlation(errors, 1.0, 1)[0]
        _folded(np.zeros((2, 0)), factor, factor, centres, deviations, np.zeros(1, np.int64))

    def learn(self, series: Series, fresh: int) -> None:
        dim = max(z_dimension(series.name), 2)
        cells = (unfold(series.values[-min(fresh, WINDOW) :], dim) * CELLS).astype(np.int64)
        self.scores = np.hstack([self.scores.reshape(dim, -1), _cell_scores()[cells.T]])[:, -WINDOW:].copy()
        if series.count >= self.next_review:
            self.fitted, self.next_review = {}, series.count + min(MAX_POINTS_BETWEEN_FITS, 8 + series.count // 4)

    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution]:
        if z_dimension(series.name) < 2:
            return KernelDensity().forecast(series, steps)
        dim, forecasts = len(self.scores), []
        for step in steps:
            centres, deviations, errors = _margins(self.scores, step)
            if step not in self.fitted:
                self.fitted[step] = self._fit(errors, step)
            half_life, tail, margin_tails = self.fitted[step]
            factor = np.linalg.cholesky(_recent_correlation(errors, half_life, step)[0])
            shapes = _shapes(tail, margin_tails)
            positions = _folded(_points(dim, tail), factor, shapes, centres, deviations, _spread_table(dim))
            positions.sort()
            forecasts.append(Distribution(z_at(positions[_RANKS], dim), _LEVELS))
        return forecasts

    def to_arrays(self) -> State:
        fits = [
            {"step": step, "half_life": half_life, "tails": np.array([tail, *margin_tails])}
            for step, (half_life, tail, margin_tails) in self.fitted.items()
        ]
        return {"scores": self.scores, "fits": fits, "next_review": self.next_review}

    def load_arrays(self, state: State) -> None:
        self.scores, self.next_review = read_array(state, "scores", (None, None)), read_int(state, "next_review")
        require(len(self.scores) in (2, 3) and self.scores.size and np.abs(self.scores).max() < 10, "scores")
        for fit in state["fits"]:
            tail, *margin_tails = read_array(fit, "tails", (len(self.scores) + 1,)).tolist()
            require({tail, *margin_tails} <= set(TAILS) and read_float(fit, "half_life") >= 1, "fits")
            self.fitted[read_int(fit, "step")] = read_float(fit, "half_life"), tail, tuple(margin_tails)

    def _fit(self, errors: Floats, step: int) -> Fitted:
        """The half-life that has predicted best, and the likeliest tails. Near ties go to the Gaussian."""
        half_lives = [float(self.options.half_life)] if self.options.half_life else HALF_LIVES[::-1]
        half_life = max(half_lives, key=lambda life: _recent_correlation(errors, life, step)[1])
        tails = {"auto": TAILS, "gaussian": TAILS[:1], "student": TAILS[1:]}[self.options.family]
        bonus = 2 * correlation_length(errors[0])
        tail = max(tails, key=lambda tail: _likelihood(errors, tail) + bonus * (tail == np.inf))
        return float(half_life), tail, tuple(map(likeliest_tail, errors))


def _likelihood(errors: Floats, tail: float) -> float:
    """The log likelihood of the copula alone, with the errors replaced by their ranks."""
    dim, size = errors.shape
    if size < PRIOR_POINTS:
        return 0.0
    variates = _t_table(tail)[((errors.argsort().argsort() + 0.5) * POINTS / size).astype(np.int64)]
    correlation = 0.99 * np.corrcoef(variates) + 0.01 * np.eye(dim)
    distances = (variates * np.linalg.solve(correlation, variates)).sum(axis=0)
    joint = log_density(distances, tail, dim).sum() - size / 2 * np.linalg.slogdet(correlation)[1]
    return float(joint - log_density(variates**2, tail, 1).sum())


@kernel
def _margins(scores: Floats, step: int) -> tuple[Floats, Floats, Floats]:
    """`predict_score` for each coordinate."""
    dim = len(scores)
    centres, deviations, errors = np.empty(dim), np.empty(dim), np.empty((dim, max(scores.shape[1] - step, 0)))
    for axis in range(dim):
        centres[axis], deviations[axis], own = predict_score(scores[axis], step, MARGIN_HALF_LIFE)
        for index in range(len(own)):
            errors[axis, index] = own[index]
    return centres, deviations, errors


@vector_kernel
def _recent_correlation(errors: Floats, half_life: float, step: int) -> tuple[Floats, float]:
    """The errors' exponentially weighted correlation, and its skill in predicting their products `step` points on."""
    dim, size = errors.shape
    correlation, decay, skill = np.full((dim, dim), 1.0), 0.5 ** (1 / half_life), 0.0
    # Errors that overlap in time are correlated, so independence is given more weight.
    prior, predicted = PRIOR_POINTS / 6 * correlation_length(errors[0]), np.zeros(size)
    for first in range(dim):
        for second in range(first):
            product = squares = 0.0
            for index in range(size):
                one, other = min(max(errors[first, index], -3), 3), min(max(errors[second, index], -3), 3)
                skill -= (one * other - predicted[index] * (one**2 + other**2) / 2) ** 2
                product = decay * product + one * other
                squares = decay * squares + (one**2 + other**2) / 2
                if index + step < size:
                    predicted[index + step] = product / (squares + prior)
            correlation[first, second] = correlation[second, first] = product / (squares + prior)
    while dim == 3 and _determinant(correlation) < 1e-4:
        for first in range(dim):
            for second in range(dim):
                correlation[first, second] *= 1.0 if first == second else 0.97
    return correlation, skill


@kernel
def _determinant(correlation: Floats) -> float:
    a, b, c = correlation[0, 1], correlation[0, 2], correlation[1, 2]
    return 1 + 2 * a * b * c - a * a - b * b - c * c


@kernel
def _folded(
    points: Floats, factor: Floats, shapes: Floats, centres: Floats, deviations: Floats, spread: Integers
) -> Integers:
    """Each point's position along the curve, once it has the correlation and the margins."""
    positions = np.zeros(points.shape[1], np.int64)
    for axis in range(len(factor)):
        for index in range(len(positions)):
            variate = 0.0
            for other in range(axis + 1):
                variate += factor[axis, other] * points[other, index]
            shaped = shapes[axis, int((variate / (1 + abs(variate)) + 1) * (TABLE_SIZE / 2))]
            place = (centres[axis] + deviations[axis] * shaped + TABLE_LIMIT) * (TABLE_SIZE / (2 * TABLE_LIMIT))
            positions[index] |= spread[int(min(max(place, 0), TABLE_SIZE - 1))] << axis
    return positions


@cache
def _points(dim: int, tail: float) -> Floats:
    """Evenly spread draws of a spherical Student's t: a lattice, the same for every stream."""
    from scipy.special import chdtri, ndtri

    levels = _POINT_LEVELS[np.outer(LATTICE[: dim + 1], np.arange(POINTS)) % POINTS]
    radii = 1.0 if tail == np.inf else np.sqrt(tail / chdtri(tail, levels[dim]))
    return np.ascontiguousarray(ndtri(levels[:dim]) * radii)


@lru_cache(64)
def _shapes(tail: float, margin_tails: tuple[float, ...]) -> Floats:
    return np.array([_shape(tail, margin_tail) for margin_tail in margin_tails])


@cache
def _shape(tail: float, margin_tail: float) -> Floats:
    """A table from the copula's variate v, at v / (1 + |v|), to the margin's standardised error."""
    squashed = 2 * even_levels(TABLE_SIZE) - 1
    return np.interp(squashed / (1 - np.abs(squashed)), _t_table(tail), unit_quantiles(margin_tail, _POINT_LEVELS))


@cache
def _t_table(tail: float) -> Floats:
    return t_quantiles(tail, _POINT_LEVELS)


@cache
def _cell_scores() -> Floats:
    return t_quantiles(np.inf, even_levels(CELLS))


@cache
def _spread_table(dim: int) -> Integers:
    """A table from a score to its cell's number, with the bits spread for the Morton curve."""
    from scipy.special import ndtr

    return np.asarray(SPREAD[dim])[(ndtr(TABLE_LIMIT * (2 * even_levels(TABLE_SIZE) - 1)) * CELLS).astype(np.int64)]
