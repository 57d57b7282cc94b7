"""Pools the members' forecasts, and learns from matured ones their weights at each horizon.

The pool is a mixture, which keeps atoms where averaging quantiles would destroy them. Its weights follow
the gradient of its own CRPS, so a member gains by adding what the others lack, not by being best alone.
"""

from collections.abc import Sequence

import numpy as np

from crawler.forecasting.pending import SLOTS
from strategies.compiled import Floats, Integers, kernel, vector_kernel
from strategies.distribution import even_levels
from strategies.knots import mix, quantiles_at
from strategies.numerics import copy_into

SUMMARY_LEVELS = even_levels(16)
SPARE_ROWS = 8
LEARNING_RATE = 0.6
REGRET_DECAY = 0.995
SCORE_DECAY = 0.98
MAX_SPREADS = 25.0
"""Values are clipped at this many spreads from the pool's centre, so that one absurd value has little effect."""
LEFT_OUT, POOLED, STAND_IN = range(3)
"""The roles of a part: scored but not pooled, both, or the fallback's, which is pooled but not scored."""


class Ensemble:
    """The members' weights at each tracked target, and their forecasts that have yet to be scored."""

    def __init__(self, tracks: int, priors: Sequence[float]) -> None:
        members = len(priors)
        self.log_priors = np.log(priors)
        self.regrets = np.zeros((tracks, members))
        self.losses = np.zeros((tracks, 2, members))
        """Each member's decayed sum of CRPS, and its decayed count of scores."""
        self.summaries = np.full((1, len(SUMMARY_LEVELS)), np.nan, np.float32)
        """Members' quantiles in pending forecasts, standardised by their frames. The first row stands for none."""
        self.rows = np.zeros((tracks, SLOTS, members), np.int32)
        """Where each member's summary of each pending forecast is. Most have none, which spares their memory."""
        self.frames = np.zeros((tracks, SLOTS + 1, 2))
        """Each pending forecast's centre and unit. The extra slot holds the track's running mean of the spread."""

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.log_priors, self.regrets, self.losses, self.summaries, self.rows, self.frames

    def weights(self) -> Floats:
        """The weights [track, member], which sum to 1 on each track."""
        return _all_weights(self.log_priors, self.regrets)

    def scores(self) -> Floats:
        """Each member's own recent CRPS on each track; NaN until one of its forecasts has matured."""
        totals, counts = self.losses[:, 0], self.losses[:, 1]
        return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)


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
def _all_weights(log_priors: Floats, regrets: Floats) -> Floats:
    weights = np.empty(regrets.shape)
    for track in range(len(regrets)):
        copy_into(_weights(log_priors, regrets[track]), weights[track])
    return weights


@kernel
def with_room(summaries: Floats, rows: Integers, wanted: int) -> tuple[Floats, int]:
    """Summaries that end in `wanted` free rows or more, and the first of those. If they move, `rows` follows."""
    places, free, live = rows.ravel(), 1, 1
    for index in range(len(places)):
        free, live = max(free, places[index] + 1), live + (places[index] > 0)
    if free + wanted <= len(summaries):
        return summaries, free
    moved, free = np.full((live + wanted + SPARE_ROWS, len(SUMMARY_LEVELS)), np.nan, np.float32), 1
    for index in range(len(places)):
        if places[index]:
            for level in range(len(SUMMARY_LEVELS)):
                moved[free, level] = summaries[places[index], level]
            places[index], free = free, free + 1
    return moved, free


@kernel
def pool(
    values: Floats,
    levels: Floats,
    edges: Integers,
    roles: Integers,
    log_priors: Floats,
    regrets: Floats,
) -> tuple[Floats, Floats]:
    """The knots of one target's mixture."""
    weights = _weights(log_priors, regrets)
    has_pooled, parts, last = False, 0, 0
    for member in range(len(weights)):
        has_pooled |= edges[member + 1] > edges[member] and roles[member] != LEFT_OUT
    for member in range(len(weights)):
        if edges[member + 1] > edges[member] and (roles[member] != LEFT_OUT or not has_pooled):
            parts, last = parts + 1, member
        else:
            weights[member] = 0
    if parts == 1:
        return values[edges[last] : edges[last + 1]], levels[edges[last] : edges[last + 1]]
    return mix(values, levels, edges, weights)


@kernel
def summarise(
    values: Floats,
    levels: Floats,
    edges: Integers,
    roles: Integers,
    pooled: Floats,
    summaries: Floats,
    free: int,
    rows: Integers,
    frames: Floats,
    slot: int,
) -> int:
    """Keep each member's part for scoring, from the row `free` on, and return the next free row.

    `pooled` holds the pool's quantiles at SUMMARY_LEVELS.
    """
    centre, spread = pooled[len(pooled) // 2], (pooled[-2] - pooled[1]) / 2.6
    usual = frames[SLOTS, 1]
    usual = spread if usual == 0 else 0.95 * usual + 0.05 * min(spread, 10 * usual)
    unit = (spread + usual) / 2
    frames[SLOTS, 1] = usual
    frames[slot, 0], frames[slot, 1] = centre, unit
    for member in range(len(roles)):
        start, end = edges[member], edges[member + 1]
        rows[slot, member] = 0
        if end > start and unit > 0 and roles[member] != STAND_IN:
            own = quantiles_at(values[start:end], levels[start:end], SUMMARY_LEVELS)
            for index in range(len(own)):
                summaries[free, index] = min(max((own[index] - centre) / unit, -MAX_SPREADS), MAX_SPREADS)
            rows[slot, member], free = free, free + 1
    return free


@vector_kernel
def _mean_distance(first: Floats, second: Floats) -> float:
    """The mean absolute difference over all pairs, from which the CRPS is computed."""
    total = np.float32(0)
    for left in range(len(first)):
        for right in range(len(second)):
            total += abs(first[left] - second[right])
    return float(total) / (len(first) * len(second))


@kernel
def score(
    log_priors: Floats,
    regrets: Floats,
    losses: Floats,
    summaries: Floats,
    rows: Integers,
    frame: Floats,
    truth: float,
    steps: int,
) -> None:
    """Update one track's weights and scores from the outcome of a pending forecast."""
    centre, unit = frame[0], frame[1]
    weights = _weights(log_priors, regrets)
    present = 0.0
    for member in range(len(weights)):
        weights[member] *= not np.isnan(summaries[rows[member], 0])
        present += weights[member]
    if present == 0:
        return
    outcome = np.empty(1, np.float32)
    outcome[0] = min(max((truth - centre) / unit, -MAX_SPREADS), MAX_SPREADS)
    gradients, average = np.zeros(len(weights)), 0.0
    for member in range(len(weights)):
        if weights[member] == 0:
            continue
        gradients[member] = error = _mean_distance(outcome, summaries[rows[member]])
        for other in range(len(weights)):
            if weights[other] > 0:
                distance = _mean_distance(summaries[rows[member]], summaries[rows[other]])
                gradients[member] -= weights[other] / present * distance
                if other == member:
                    loss = unit * (error - distance / 2)
                    losses[0, member] = SCORE_DECAY * losses[0, member] + loss
                    losses[1, member] = SCORE_DECAY * losses[1, member] + 1
        average += weights[member] / present * gradients[member]
    # Forecasts that overlap in time are correlated, so each counts for less.
    rate = LEARNING_RATE / np.sqrt(min(steps, SLOTS))
    for member in range(len(weights)):
        if weights[member] > 0:
            regret = min(max(gradients[member] - average, -2.0), 2.0)
            regrets[member] = min(REGRET_DECAY * regrets[member] + rate * regret, 12.0)
