"""Pools the members' forecasts, and learns from matured ones their weights at each horizon.

The pool is a mixture, which keeps atoms where averaging quantiles would destroy them. Its weights follow
the gradient of its own CRPS, so a member gains by adding what the others lack, not by being best alone.
"""

import numpy as np

from crawler.forecasting.pending import SLOTS
from strategies.compiled import Floats, Integers, kernel, vector_kernel
from strategies.distribution import even_levels
from strategies.knots import is_valid, mix, quantiles_at

SUMMARY_LEVELS = even_levels(16)
LEARNING_RATE = 0.6
REGRET_DECAY = 0.995
SCORE_DECAY = 0.98
MAX_SPREADS = 25.0
"""Values are clipped at this many spreads from the pool's centre, so that one absurd value has little effect."""
MIN_WEIGHT = 0.06
"""A member with less than this share of the heaviest one's weight is left out of the pool, but still scored."""


class Ensemble:
    """The members' weights at each horizon, and their forecasts that have yet to be scored."""

    def __init__(self, horizons: int, priors: list[float]) -> None:
        members = len(priors)
        self.log_priors = np.log(priors)
        self.regrets = np.zeros((horizons, members))
        self.losses = np.zeros((horizons, 2, members))
        """Each member's decayed sum of CRPS, and its decayed count of scores."""
        self.summaries = np.zeros((horizons, SLOTS, members, len(SUMMARY_LEVELS)), np.float32)
        """Each member's quantiles in each pending forecast, standardised by its frame. NaN first if it gave none."""
        self.frames = np.zeros((horizons, SLOTS + 1, 2))
        """Each pending forecast's centre and unit. The extra slot holds the horizon's running mean of the spread."""

    def pool(self, horizon: int, slot: int, packed: tuple[Floats, Floats, Integers]) -> tuple[Floats, Floats]:
        """The knots of the mixture. Unless `slot` is -1, each member's forecast is summarised there for scoring."""
        return _pool(*packed, self.log_priors, self.regrets, self.summaries, self.frames, horizon, slot)

    def score(self, horizon: int, slot: int, truth: float, steps: int) -> None:
        """Update the weights and scores from the outcome of the forecast in `slot`."""
        _score(self.log_priors, self.regrets, self.losses, self.summaries, self.frames, horizon, slot, truth, steps)

    def discard(self, horizon: int, slot: int) -> None:
        """Score no member on the forecast in this slot."""
        self.summaries[horizon, slot] = np.nan

    def excluded(self) -> list[bool]:
        """For each member, whether it is left out of the pool at every horizon."""
        return _excluded(self.log_priors, self.regrets).tolist()

    def weights(self) -> Floats:
        """The weights [horizon, member], which sum to 1 at each horizon."""
        return np.array([_weights(self.log_priors, regrets) for regrets in self.regrets])

    def scores(self) -> Floats:
        """Each member's own recent CRPS at each horizon; NaN until one of its forecasts has matured."""
        totals, counts = self.losses[:, 0], self.losses[:, 1]
        return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)


@kernel
def first_invalid(values: Floats, levels: Floats, bounds: Integers) -> int:
    """The first member that gave knots which are no distribution, or -1. An absent member has no knots."""
    for member in range(len(bounds) - 1):
        start, end = bounds[member], bounds[member + 1]
        if end > start and not is_valid(values[start:end], levels[start:end]):
            return member
    return -1


@kernel
def _weights(log_priors: Floats, regrets: Floats) -> Floats:
    """The softmax of the log priors less the regrets."""
    weights = np.empty(len(regrets))
    best, total = -np.inf, 0.0
    for member in range(len(weights)):
        best = max(best, log_priors[member] - regrets[member])
    for member in range(len(weights)):
        weights[member] = np.exp(max(log_priors[member] - regrets[member] - best, -200))
        total += weights[member]
    for member in range(len(weights)):
        weights[member] /= total
    return weights


@kernel
def _excluded(log_priors: Floats, regrets: Floats) -> Integers:
    excluded = np.ones(len(log_priors), np.int64)
    for horizon in range(len(regrets)):
        weights = _weights(log_priors, regrets[horizon])
        for member in range(len(weights)):
            excluded[member] *= weights[member] < MIN_WEIGHT * weights.max()
    return excluded


@kernel
def _pool(
    values: Floats,
    levels: Floats,
    bounds: Integers,
    log_priors: Floats,
    regrets: Floats,
    summaries: Floats,
    frames: Floats,
    horizon: int,
    slot: int,
) -> tuple[Floats, Floats]:
    weights = _weights(log_priors, regrets[horizon])
    heaviest = 0.0
    for member in range(len(weights)):
        weights[member] *= bounds[member + 1] > bounds[member]
        heaviest = max(heaviest, weights[member])
    for member in range(len(weights)):
        weights[member] *= weights[member] >= MIN_WEIGHT * heaviest
    pooled_values, pooled_levels = mix(values, levels, bounds, weights)
    if slot < 0:
        return pooled_values, pooled_levels

    pooled = quantiles_at(pooled_values, pooled_levels, SUMMARY_LEVELS)
    centre, spread = pooled[len(pooled) // 2], (pooled[-2] - pooled[1]) / 2.6
    usual = frames[horizon, SLOTS, 1]
    usual = spread if usual == 0 else 0.95 * usual + 0.05 * min(spread, 10 * usual)
    unit = (spread + usual) / 2
    frames[horizon, SLOTS, 1] = usual
    frames[horizon, slot, 0], frames[horizon, slot, 1] = centre, unit
    for member in range(len(weights)):
        start, end = bounds[member], bounds[member + 1]
        summary = summaries[horizon, slot, member]
        summary[0] = np.nan
        if end > start and unit > 0:
            own = quantiles_at(values[start:end], levels[start:end], SUMMARY_LEVELS)
            for index in range(len(own)):
                summary[index] = min(max((own[index] - centre) / unit, -MAX_SPREADS), MAX_SPREADS)
    return pooled_values, pooled_levels


@vector_kernel
def _mean_distance(first: Floats, second: Floats) -> float:
    """The mean absolute difference over all pairs, from which the CRPS is computed."""
    total = np.float32(0)
    for left in range(len(first)):
        for right in range(len(second)):
            total += abs(first[left] - second[right])
    return float(total) / (len(first) * len(second))


@kernel
def _score(
    log_priors: Floats,
    regrets: Floats,
    losses: Floats,
    summaries: Floats,
    frames: Floats,
    horizon: int,
    slot: int,
    truth: float,
    steps: int,
) -> None:
    centre, unit = frames[horizon, slot, 0], frames[horizon, slot, 1]
    summary, weights = summaries[horizon, slot], _weights(log_priors, regrets[horizon])
    present = 0.0
    for member in range(len(weights)):
        weights[member] *= not np.isnan(summary[member, 0])
        present += weights[member]
    if present == 0:
        return
    outcome = np.empty(1, np.float32)
    outcome[0] = min(max((truth - centre) / unit, -MAX_SPREADS), MAX_SPREADS)
    gradients, average = np.zeros(len(weights)), 0.0
    for member in range(len(weights)):
        if weights[member] == 0:
            continue
        gradients[member] = error = _mean_distance(outcome, summary[member])
        for other in range(len(weights)):
            if weights[other] > 0:
                distance = _mean_distance(summary[member], summary[other])
                gradients[member] -= weights[other] / present * distance
                if other == member:
                    loss = unit * (error - distance / 2)
                    losses[horizon, 0, member] = SCORE_DECAY * losses[horizon, 0, member] + loss
                    losses[horizon, 1, member] = SCORE_DECAY * losses[horizon, 1, member] + 1
        average += weights[member] / present * gradients[member]
    # Forecasts that overlap in time are correlated, so each counts for less.
    rate = LEARNING_RATE / np.sqrt(min(steps, SLOTS))
    for member in range(len(weights)):
        if weights[member] > 0:
            regret = min(max(gradients[member] - average, -2.0), 2.0)
            regrets[horizon, member] = min(REGRET_DECAY * regrets[horizon, member] + rate * regret, 12.0)
